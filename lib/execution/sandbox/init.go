package sandbox

// This file is the first process inside a sandbox. It is a wrapper as package supervise defines
// one: bwrap itself would report a signal as an exit status, and kill background processes
// without a grace period.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

const (
	// initPath is where this program is mounted. Its arguments are an initSpec, the command's path and its arguments.
	initPath = "/run/convoy-sandbox"
	// variablePrefix begins the name of each variable whose value is a NAME=VALUE of the command.
	variablePrefix = "_CONVOY_VARIABLE_"
	// syncInterval is the interval between two comparisons of a Synced file with its original.
	syncInterval = 200 * time.Millisecond
)

type initSpec struct {
	Copies      []*fileCopy
	HasTerminal bool
}

func init() {
	if len(os.Args) < 4 || os.Args[0] != initPath {
		return
	}
	err := runInit(os.Args[1], os.Args[2], os.Args[3:])
	if errno, ok := err.(syscall.Errno); ok { //nolint:errorlint // only the errno of exec is unwrapped
		fmt.Fprintf(os.Stderr, supervise.WrapperExecFailed, int(errno))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	syscall.Exit(0)
}

// runInit starts the command, and returns when the sandbox has no other process.
func runInit(encodedSpec, path string, args []string) error {
	var spec initSpec
	if err := record.Unmarshal([]byte(encodedSpec), &spec); err != nil {
		return err
	}
	for _, file := range spec.Copies {
		if err := file.createCopy(); err != nil {
			return err
		}
	}
	// These signals are ignored so far. With a handler here, the command gets their default actions.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	childSignals := make(chan os.Signal, 1)
	signal.Notify(childSignals, syscall.SIGCHLD)
	commandPID, err := startCommand(path, args, spec.HasTerminal)
	if err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, supervise.WrapperStarted)

	var ticks <-chan time.Time
	if len(spec.Copies) > 0 {
		ticks = time.Tick(syncInterval)
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		for _, file := range spec.Copies {
			file.syncCopy()
		}
		switch {
		case errors.Is(err, syscall.ECHILD):
			return nil
		case pid == commandPID:
			fmt.Fprintf(os.Stderr, supervise.WrapperExited, status)
		case pid == 0:
			select {
			case <-childSignals:
			case <-ticks:
			}
		}
	}
}

func startCommand(path string, args []string, hasTerminal bool) (pid int, err error) {
	var env []string
	for _, entry := range os.Environ() {
		if name, pair, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variablePrefix) {
			env = append(env, pair)
		}
	}
	syscall.CloseOnExec(supervise.WrappedStderrFD)
	return syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{0, 1, supervise.WrappedStderrFD},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: hasTerminal},
	})
}

// A fileCopy is a file with the access Copied or Synced.
type fileCopy struct {
	Original string // where the host's file is mounted
	Path     string
	IsSynced bool
	content  []byte // what both files last had
}

func (f *fileCopy) createCopy() (err error) {
	if f.content, err = os.ReadFile(f.Original); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(f.Path), 0o700), os.WriteFile(f.Path, f.content, 0o600))
}

// syncCopy writes a change of the copy to the original, or else the reverse. A file that is not
// valid JSON is still being written. After an error, the next call tries again.
func (f *fileCopy) syncCopy() {
	if !f.IsSynced {
		return
	}
	for _, paths := range [][2]string{{f.Path, f.Original}, {f.Original, f.Path}} {
		source, destination := paths[0], paths[1]
		content, _ := os.ReadFile(source)
		if !bytes.Equal(content, f.content) && record.Unmarshal(content, new(any)) == nil && os.WriteFile(destination, content, 0o600) == nil {
			f.content = content
		}
	}
}
