package cmd_test

// This file runs commands on a pseudo-terminal.

import (
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/term"

	"convoy/lib/testutil"
)

// A terminalFixture is a pseudo-terminal that runs one command and collects its output.
type terminalFixture struct {
	*testEnvironment
	cmd         *exec.Cmd
	master, tty *os.File
	initialMode *term.State

	mu   sync.Mutex
	text []byte
}

func (env *testEnvironment) openTerminal(cols, rows uint16, args ...string) *terminalFixture {
	master, tty, err := pty.Open()
	env.requireNoError(err)
	w := &terminalFixture{testEnvironment: env, cmd: env.newCommand(args...), master: master, tty: tty}
	w.setSize(cols, rows)
	w.initialMode = w.getMode()
	// It is not the controlling terminal, which macOS would take away when the command exits.
	w.cmd.Stdin, w.cmd.Stdout, w.cmd.Stderr = tty, tty, tty
	env.requireNoError(w.cmd.Start())
	env.t.Cleanup(func() {
		_ = w.cmd.Process.Kill()
		_ = w.cmd.Wait()
		_ = tty.Close()
		_ = master.Close()
	})
	go master.WriteTo(w) //nolint:errcheck // it ends with the terminal
	return w
}

func (w *terminalFixture) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, data...)
	return len(data), nil
}

func (w *terminalFixture) getOutput() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.text)
}

func (w *terminalFixture) getMode() *term.State {
	state, err := term.GetState(int(w.tty.Fd()))
	w.requireNoError(err)
	return state
}

func (w *terminalFixture) setSize(cols, rows uint16) {
	w.requireNoError(pty.Setsize(w.master, &pty.Winsize{Cols: cols, Rows: rows}))
	if w.cmd.Process != nil {
		w.requireNoError(w.cmd.Process.Signal(syscall.SIGWINCH))
	}
}

func (w *terminalFixture) sendKeys(keys string) {
	_, err := w.master.WriteString(keys)
	w.requireNoError(err)
}

func (w *terminalFixture) waitForText(pattern string) {
	w.t.Helper()
	if !testutil.WaitUntil(func() bool { return regexp.MustCompile(pattern).MatchString(w.getOutput()) }) {
		w.t.Fatalf("timed out waiting for %q on the terminal, actual output:\n%.3000q", pattern, w.getOutput())
	}
}

// requireExit waits for the command, which must exit with status and restore the terminal's mode.
func (w *terminalFixture) requireExit(status int) {
	w.t.Helper()
	w.waitForText(`\x1b\[\?1049l`)
	_ = w.cmd.Wait() // the exit status is checked below
	if w.cmd.ProcessState.ExitCode() != status || !reflect.DeepEqual(w.getMode(), w.initialMode) {
		w.t.Fatalf("expected status %d and terminal mode %v, actual %v and %v; output:\n%s",
			status, w.initialMode, w.cmd.ProcessState, w.getMode(), w.getOutput())
	}
}
