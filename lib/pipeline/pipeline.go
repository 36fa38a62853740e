// Package pipeline starts Convoy's own commands as the stages of a pipeline, and waits for them.
package pipeline

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
)

// NewStageCommand returns a command for the Convoy executable called name. The process gets its own
// session, so that Ctrl-C reaches only the calling process, which then stops the stages in order.
func NewStageCommand(name string, args ...string) *exec.Cmd {
	path, err := cli.FindSiblingCommand(name)
	return &exec.Cmd{
		Path:        path,
		Args:        append([]string{name}, args...),
		Err:         err,
		Stderr:      os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

// StartStages connects stages with pipes, the last one to out, and returns the first stage's stdin.
// It starts the last stage first. If a stage cannot start, the stages after it read EOF and exit.
func StartStages(out *os.File, stages ...*exec.Cmd) (*os.File, error) {
	downstream := out
	for _, stage := range slices.Backward(stages) {
		readEnd, writeEnd, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		stage.Stdin = readEnd
		stage.Stdout = downstream
		err = stage.Start()
		_ = readEnd.Close()
		if downstream != out {
			_ = downstream.Close()
		}
		if err != nil {
			_ = writeEnd.Close()
			return nil, exitcode.NotFound.Errorf("%w", err).Hintf("install all of Convoy's commands in one directory")
		}
		downstream = writeEnd
	}
	return downstream, nil
}

// WaitForStage waits for cmd to exit. A nonzero exit status is returned as a bare exitcode.Status,
// because the stage has printed its own message. Termination by a signal is an error that names the stage.
func WaitForStage(cmd *exec.Cmd) error {
	err := cmd.Wait()
	exitErr, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if exitErr.Exited() {
		return exitcode.Status(exitErr.ExitCode())
	}
	return exitcode.IO.Errorf("%s: %w", cmd.Args[0], err)
}
