package tail

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/store"
)

const (
	minRetryDelay = time.Second
	maxRetryDelay = time.Minute
	gracePeriod   = 2 * time.Second // between SIGTERM and SIGKILL
)

// deliverEvent runs the --exec command for entry. With --follow, it retries
// with exponential backoff until the command succeeds or ctx is canceled.
func (c *command) deliverEvent(ctx context.Context, entry *store.LogEntry) error {
	for delay := minRetryDelay; ctx.Err() == nil; delay = min(2*delay, maxRetryDelay) {
		err := c.runExecCommand(ctx, entry)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		if !c.Follow {
			return exitcode.Failed.Errorf("--exec, for the %s of thread %s: %w", entry.Kind, entry.Thread, err)
		}
		cli.PrintDiagnostic("--exec, for the %s of thread %s: %v; trying again in %v", entry.Kind, entry.Thread, err, delay)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// runExecCommand runs the --exec command once, with entry on its stdin, and terminates it if ctx is canceled.
// The command gets its own process group, so that its children are terminated too. The exception is
// a terminal, which only the foreground process group may read.
func (c *command) runExecCommand(ctx context.Context, entry *store.LogEntry) error {
	useProcessGroup := !slices.ContainsFunc([]*os.File{os.Stdin, os.Stdout, os.Stderr}, cli.IsTerminal)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.Exec)
	cmd.Stdin = bytes.NewReader(slices.Concat(entry.JSON, []byte("\n")))
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: useProcessGroup}
	cmd.WaitDelay = gracePeriod
	cmd.Cancel = func() error {
		if useProcessGroup {
			return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		}
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	err := cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil // The command succeeded, but one of its children still has stdin open.
	}
	return err
}
