package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/exitcode"
)

// duplicateSignalWindow is the interval in which a second signal counts as a duplicate of the
// first. For example, timeout(1) signals its command and then the whole process group.
const duplicateSignalWindow = 50 * time.Millisecond

// NotifyOnShutdown returns a context that is cancelled by the first SIGINT, SIGTERM or SIGHUP.
// A second signal exits the process immediately, and its supervisors then terminate their commands.
func NotifyOnShutdown(ctx context.Context) context.Context {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		first := <-signals
		receivedAt := time.Now()
		cancel(getSignalExitStatus(first))
		for next := range signals {
			if time.Since(receivedAt) > duplicateSignalWindow {
				Exit(getSignalExitStatus(next))
			}
		}
	}()
	return ctx
}

func getSignalExitStatus(s os.Signal) exitcode.Status {
	return 128 + exitcode.Status(s.(syscall.Signal))
}

// NotifyOnStdoutClose returns a context that is cancelled when the reader of stdout closes it, even
// if nothing is being written. It also makes a write to a closed pipe fail with EPIPE instead of
// killing the process, so that a pipeline stage can clean up.
func NotifyOnStdoutClose(ctx context.Context) context.Context {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		fds := []unix.PollFd{{Fd: 1, Events: unix.POLLHUP}}
		for {
			_, err := unix.Poll(fds, -1)
			if err == nil && fds[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
				cancel(exitcode.BrokenPipe)
			}
			if !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}()
	return ctx
}

// SetUpFilterSignals makes a pipeline stage ignore the first shutdown signal and read until EOF,
// so that signalling the whole pipeline loses no records. The stage exits on a second signal,
// or when its stdout is closed. If stdin is a terminal, it exits on the first signal.
func SetUpFilterSignals(ctx context.Context) {
	if !IsTerminal(os.Stdin) {
		NotifyOnShutdown(ctx)
	}
	stdoutClosed := NotifyOnStdoutClose(ctx)
	context.AfterFunc(stdoutClosed, func() { Exit(context.Cause(stdoutClosed)) })
}
