// Package worker runs the whole pipeline: the claim stage in this process, and convoy-spawn,
// convoy-normalize and convoy-append as child processes.
package worker

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline"
	"convoy/lib/pipeline/claim"
)

// Run returns when all four stages have ended. The result is convoy-append's exit status unless a
// stage failed. convoy-append writes to out. Canceling ctx shuts the pipeline down cleanly.
func Run(ctx context.Context, claimer *claim.Claimer, flags config.DBFlags, out *os.File) error {
	claimer.Unfiltered = true
	configArgs := flags.FormatArgs()
	spawnCmd := pipeline.NewStageCommand("convoy-spawn", configArgs...)
	normalizeCmd := pipeline.NewStageCommand("convoy-normalize")
	appendCmd := pipeline.NewStageCommand("convoy-append", configArgs...)
	if flags.DB != "" {
		// A database URL may contain a password, so it must not appear in a command line.
		env := append(os.Environ(), "CONVOY_DB="+flags.DB)
		spawnCmd.Env = env
		appendCmd.Env = env
	}
	orders, err := pipeline.StartStages(out, spawnCmd, normalizeCmd, appendCmd)
	if err != nil {
		return err
	}

	var results stageResults
	spawnExited := make(chan struct{})
	go func() {
		results.spawnErr = pipeline.WaitForStage(spawnCmd)
		close(spawnExited)
	}()
	results.claimErr = claimer.Run(ctx, orders, spawnExited)
	_ = orders.Close()
	<-spawnExited
	results.normalizeErr = pipeline.WaitForStage(normalizeCmd)
	results.appendErr = pipeline.WaitForStage(appendCmd)
	return results.selectError(ctx.Err() != nil)
}

// stageResults holds the result of each stage.
type stageResults struct {
	claimErr, spawnErr, normalizeErr, appendErr error
}

// selectError returns the result that best explains why the pipeline ended.
func (r stageResults) selectError(shutdownRequested bool) error {
	claimErr := r.claimErr
	if errors.Is(claimErr, claim.ErrHangup) || errors.Is(claimErr, syscall.EPIPE) {
		claimErr = nil // A later stage exited first, so its result has the cause.
	}
	// With these statuses, convoy-append reports how the runs ended, and not a failure of its own.
	isRunStatus := errors.Is(r.appendErr, exitcode.Failed) ||
		errors.Is(r.appendErr, exitcode.TempFail) ||
		errors.Is(r.appendErr, exitcode.Conflict)
	switch {
	case !isRunStatus:
		return cmp.Or(claimErr, r.appendErr, r.normalizeErr, r.spawnErr)
	case shutdownRequested:
		return cmp.Or(claimErr, r.normalizeErr, r.spawnErr)
	}
	return cmp.Or(claimErr, r.normalizeErr, r.spawnErr, r.appendErr)
}
