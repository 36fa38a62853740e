package spawn

// This file executes a single run that a command line describes.

import (
	"context"
	"io"
	"os"
	"slices"

	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime"
)

// A RunRequest is an order, with the options that only a command line can set.
type RunRequest struct {
	record.Order
	Runtime runtime.Definition
	Command []string // the arguments of a plain command

	IfBusy    supervise.IfBusy
	Stdin     *os.File // as in supervise.Command
	OpenStdin bool
	resizes   <-chan record.Control
}

// ForwardWindowSize gives the run's terminal the size of Stdin's window, now and at each change.
func (r *RunRequest) ForwardWindowSize() {
	r.resizes = supervise.WatchWindowSize(r.Stdin)
	window := supervise.GetWindowSize(r.Stdin)
	r.Cols = window.Cols
	r.Rows = window.Rows
}

// RunOnce executes request. Its error has the exit status that timeout(1) would return.
func RunOnce(ctx context.Context, request RunRequest, out io.Writer, opts Options) error {
	s := newStage(out, opts)
	r := s.startRun(request, nil)
	s.beginClosing("", func(*run) bool { return false })
	go func() {
		for {
			select {
			case resize := <-request.resizes:
				r.controls.putItem(resize)
			case <-s.done:
				return
			}
		}
	}()
	if err := s.waitUntilDone(ctx); err != nil {
		return err
	}
	if r.end.Why == record.WhyShutdown && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return r.getExitError()
}

// getExitError returns nil if the run succeeded, and otherwise an error with its exit status.
func (r *run) getExitError() error {
	var exitCode *int
	if r.end.Reason == record.ReasonExit {
		exitCode = r.end.ExitCode
	}
	succeeded := exitCode != nil && *exitCode == 0
	if r.parser != nil {
		r.parser.Close(exitCode, false)
		succeeded = r.hasTurnSucceeded()
	}
	switch {
	case r.spawnErr != nil:
		return r.spawnErr
	case succeeded:
		return nil
	case r.end.Watchdog != "":
		return exitcode.Timeout
	case r.Command != nil && exitCode != nil:
		return exitcode.Status(*exitCode)
	case r.Command != nil && r.end.Reason == record.ReasonSignal:
		return 128 + exitcode.Status(r.agentExit.Status.Signal())
	}
	return exitcode.Failed
}

// hasTurnSucceeded reports whether the agent's result is a success. A request that was denied
// because no user could answer makes it a failure, unless IgnoreDenials is set.
func (r *run) hasTurnSucceeded() bool {
	turn := r.parser.Turn
	if r.end.Error != nil || turn.Result == nil || turn.Result.Outcome != record.Succeeded {
		return false
	}
	if answer, _ := turn.GetFinalAnswer(); policy.FindBlockedFailure(&turn.Start, answer) != nil {
		return false
	}
	isUnanswered := func(denial record.Denial) bool { return denial.By == record.ByNobody }
	return r.IgnoreDenials || !slices.ContainsFunc(turn.Denials, isUnanswered)
}
