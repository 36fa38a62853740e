package workflow

// This file implements the step that runs a program.

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// A Command is a step that runs a program with this process's stdin and stderr.
type Command struct {
	Name    string
	Args    []string
	Retries int
	Delay   time.Duration // before the first retry; it doubles for each further retry
}

const (
	// maxRetryDelay limits the doubling of Command.Delay.
	maxRetryDelay = time.Minute
	// outputGracePeriod is how long a program's stdout is read after the program has exited.
	// A background process that it started may keep stdout open.
	outputGracePeriod = 2 * time.Second
)

// RunCommand returns the recorded output of command, or runs it if it is not recorded yet. If every
// attempt fails, it returns the output of the last attempt, and its exit status as the error.
func (r *Run) RunCommand(ctx context.Context, command Command) ([]byte, error) {
	initialStdin := getStdinState()
	delay := command.Delay
	for retryCount := 0; ; retryCount++ {
		step, err := r.BeginStep(ctx, store.StepCall{
			Type:      record.StepCommand,
			Name:      command.Name,
			Digest:    HashCommand(command.Args...),
			IfChanged: store.IfChangedReject,
		})
		if err != nil {
			return nil, err
		}
		if step.IsRecorded() {
			if step.Drained {
				// The command read all of stdin. Do the same, or the pipe's writer would get SIGPIPE.
				_, _ = io.Copy(io.Discard, os.Stdin)
			}
			return step.Output, nil
		}

		output, failure := r.executeProgram(command.Args, step.Path())
		if failure == nil {
			step.Drained = !initialStdin.isAtEOF() && getStdinState().isAtEOF()
			if err := r.DB.RecordStep(ctx, r.ID, step, output); err != nil {
				return nil, err
			}
			return output, nil
		}
		if err := r.FailStep(ctx, step, failure.Error()); err != nil {
			return nil, err
		}
		_, isExitStatus := failure.(exitcode.Status) //nolint:errorlint // Only the program's own status is unwrapped.
		if !isExitStatus || retryCount >= command.Retries {
			return output, failure
		}
		if !initialStdin.rewindStdin() {
			r.ReportError("step %s: %v; not retried, because it may have read part of a pipe; "+
				"redirect its stdin from a file or /dev/null", step.Path(), failure)
			return output, failure
		}
		r.ReportError("step %s: %v; trying again in %v", step.Path(), failure, delay)
		time.Sleep(delay)
		delay = max(command.Delay, min(2*delay, maxRetryDelay))
	}
}

// executeProgram runs args once and returns its stdout. If the program ran and failed, the error
// is a bare exitcode.Status.
func (r *Run) executeProgram(args []string, stepPath string) ([]byte, error) {
	var output limitedBuffer
	cmd := exec.Command(args[0], args[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // The script's own PATH includes the current directory.
		cmd.Err = nil
	}
	cmd.Env = append(os.Environ(), ParentVariable+"="+stepPath)
	cmd.Stdin = os.Stdin
	cmd.Stdout = &output
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = outputGracePeriod
	err := cmd.Run()
	exitErr, isExitError := errors.AsType[*exec.ExitError](err)
	switch {
	case output.overflowed:
		return nil, exitcode.Usage.Errorf("the output of step %s exceeds %d MiB", stepPath, store.MaxStepOutputBytes>>20).
			Hintf("write the output to a file, and print the file's name")
	case errors.Is(err, exec.ErrWaitDelay):
		r.ReportError("step %s has left a process running; its further output is lost, so redirect its stdout", stepPath)
		return output.data.Bytes(), nil
	case err == nil:
		return output.data.Bytes(), nil
	case errors.Is(err, syscall.ENOEXEC): // Run a script that has no #! line with sh, as a shell would.
		return r.executeProgram(append([]string{"/bin/sh", "--", cmd.Path}, args[1:]...), stepPath)
	case isExitError && exitErr.Exited():
		return output.data.Bytes(), exitcode.Status(exitErr.ExitCode())
	case isExitError:
		signal := exitErr.Sys().(syscall.WaitStatus).Signal()
		return output.data.Bytes(), 128 + exitcode.Status(signal)
	case errors.Is(err, fs.ErrNotExist) && fileExists(cmd.Path):
		return nil, exitcode.NotFound.Errorf("%s: its interpreter is not found", args[0]).Hintf("check its #! line")
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return nil, exitcode.NotFound.Errorf("%s: command not found", args[0]).
			Hintf("a step runs a program; for shell code, use sh -c")
	}
	return nil, exitcode.CannotRun.Errorf("%w", err)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A limitedBuffer fails a write that would exceed store.MaxStepOutputBytes, which closes the program's stdout.
type limitedBuffer struct {
	data       bytes.Buffer
	overflowed bool
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	b.overflowed = b.data.Len()+len(data) > store.MaxStepOutputBytes
	if b.overflowed {
		return 0, syscall.EFBIG
	}
	return b.data.Write(data)
}
