// Package sandbox confines a command with bubblewrap. The host's files are read-only inside, and
// a list of mounts hides some paths and makes others writable. It uses no overlays, so it works
// with every version that distributions ship.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// FindBubblewrap returns the path of bwrap, or an error with the remedy.
func FindBubblewrap() (string, error) {
	if runtime.GOOS != "linux" {
		return "", exitcode.CannotRun.Errorf("--sandbox needs Linux, and this is %s", runtime.GOOS).
			Hintf("run the worker in a Linux virtual machine, or send the work without --sandbox")
	}
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", exitcode.NotFound.Errorf("--sandbox needs bubblewrap: bwrap is not on the PATH").
			Hintf("install it, as with apt install bubblewrap")
	}
	return path, nil
}

// TranslateError adds the remedy to err if it says that bubblewrap failed, and otherwise returns err.
func TranslateError(err error) error {
	output, ok := errors.AsType[supervise.WrapperError](err)
	if !ok {
		return err
	}
	failure := exitcode.CannotRun.Errorf("the sandbox cannot start: %s", textutil.FormatOneLine(string(output), 300))
	if strings.Contains(string(output), "Unknown option") {
		return failure.Hintf("install bubblewrap 0.4 or later")
	}
	return failure.Hintf("bubblewrap needs user namespaces, which Ubuntu allows only with an AppArmor profile, " +
		"and a container only if it is privileged: see convoy-sandbox(7)")
}

// buildArguments returns the command line of bwrap, up to the options for the command.
func (l *Layout) buildArguments() ([]string, error) {
	path, err := FindBubblewrap()
	args := []string{
		path, "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL",
		"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--ro-bind", "/proc/sys", "/proc/sys")
	}
	return append(args, l.arguments...), err
}

// ConfineCommand returns a command that runs command in the sandbox.
func (l *Layout) ConfineCommand(command supervise.Command) (supervise.Command, error) {
	bubblewrap, err := l.buildArguments()
	if err != nil {
		return supervise.Command{}, err
	}
	executable, err := os.Executable()
	if err != nil {
		return supervise.Command{}, fmt.Errorf("the path of this program: %w", err)
	}
	spec := record.Marshal(initSpec{Copies: l.copies, HasTerminal: command.PTY})
	command.Args = slices.Concat(
		// bwrap would die of the signals that are meant for the command, and so end its grace period.
		[]string{"sh", "-c", `trap '' HUP INT QUIT TERM; exec "$@"`, "sh"},
		bubblewrap,
		[]string{"--ro-bind", executable, initPath, "--as-pid-1", "--chdir", command.Dir, "--"},
		[]string{initPath, string(spec), command.Path},
		command.Args,
	)
	// The variables are renamed, so that one such as LD_PRELOAD has no effect outside the sandbox.
	env := []string{command.MarkerVariable}
	for index, pair := range command.Env {
		env = append(env, variablePrefix+strconv.Itoa(index)+"="+pair)
	}
	command.Path, command.Dir, command.Env, command.HasWrapper = "/bin/sh", "/", env, true
	return command, nil
}

// FormatShellPrefix returns the shell words that run the words after them in the sandbox, without
// a supervisor and without the credentials in this process's environment.
func (l *Layout) FormatShellPrefix() (string, error) {
	args, err := l.buildArguments()
	args = append(args, "--new-session")
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); isWithheld(pair, nil) {
			args = append(args, "--unsetenv", name)
		}
	}
	for index, arg := range args {
		args[index] = QuoteShellWord(arg)
	}
	return strings.Join(args, " ") + " --", err
}

// QuoteShellWord returns text as one word of a shell command.
func QuoteShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Probe starts a sandbox, and returns why that is impossible on this machine, if it is.
func Probe() error {
	layout, err := NewLayout([]Mount{{Path: "/run", Access: Private}, {Path: "/bin/sh", Access: Visible}})
	if err != nil {
		return err
	}
	marker := "CONVOY_TREE=" + record.NewID()
	command, err := layout.ConfineCommand(supervise.Command{Path: "/bin/sh", Args: []string{"sh", "-c", ":"}, Dir: "/", MarkerVariable: marker})
	if err != nil {
		return err
	}
	var pool supervise.Pool
	defer pool.Close()
	process, err := pool.Start(command)
	if err != nil {
		return err
	}
	for {
		if event := <-process.Events; event.Exit != nil {
			return TranslateError(event.Exit.Err)
		}
	}
}
