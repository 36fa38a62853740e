package attach

// This file attaches to a run that has a pseudo-terminal. Output is read from the log, and keys
// are sent through the run's worker. Any number of users can therefore attach, from any host
// that can open the database, and detaching does not affect the run.

import (
	"context"
	"os"

	"convoy/lib/cli"
	"convoy/lib/cli/output"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/store"
)

// JoinTerminal displays a thread's terminal and forwards keys to it, until the run ends or the user detaches.
func JoinTerminal(ctx context.Context, db *store.DB, thread string) error {
	run, hasWorker, err := waitForTerminalRun(ctx, db, thread)
	if err != nil {
		return err
	}
	if !hasWorker {
		cli.PrintDiagnostic("this run has no worker to forward keys, so you can only watch")
	}
	if cli.IsTerminal(os.Stdin) {
		cli.PrintDiagnostic("joined %s; Ctrl-] detaches", run.Thread)
	}
	end, err := relayTerminal(ctx, db, run, hasWorker)
	if cli.IsTerminal(os.Stdout) {
		_, _ = os.Stdout.WriteString("\n")
	}
	if err != nil {
		return err
	}
	if end == nil {
		cli.PrintDiagnostic("detached; %s is still running", run.Thread)
		return nil
	}
	cli.PrintDiagnostic("%s", output.FormatRunEnd(end))
	if end.Outcome != record.Succeeded {
		return exitcode.Failed
	}
	return nil
}

// waitForTerminalRun waits until the thread has a run with a terminal. It returns that run and
// whether the run has a worker.
func waitForTerminalRun(ctx context.Context, db *store.DB, threadName string) (run *store.Run, hasWorker bool, err error) {
	isWaiting := false
	previousRunID := "" // the thread's last run when the wait began
	err = db.WatchTopic(ctx, store.QueueTopic, func() (bool, error) {
		thread, err := db.GetThread(ctx, threadName)
		if err != nil {
			return false, err
		}
		runs, err := db.ListRuns(ctx, store.Filter{Thread: thread.ID, Last: 1})
		if err != nil {
			return false, err
		}
		run = &store.Run{}
		if len(runs) > 0 {
			run = runs[0]
		}
		isActive := thread.Run != "" && run.Run == thread.Run
		willHaveTerminal := run.State == record.RunStarting && thread.Settings.PTY && !policy.IsCheck(run.GetPhase())
		switch {
		case isActive && (run.PTY || willHaveTerminal):
			hasWorker = thread.Worker != ""
			return true, nil
		case isWaiting && run.Run != previousRunID && run.PTY: // The run started and ended between two polls.
			hasWorker = true
			return true, nil
		case !thread.Settings.PTY:
			return false, exitcode.Usage.Errorf("thread %s has no terminal", thread.Thread).
				Hintf("convoy-tail -f follows it, --native opens an agent's own interface, and convoy-send --pty gives a script a terminal")
		case thread.IsFinished():
			return false, exitcode.NoResult.Errorf("thread %s is %s, so there is no run to join", thread.Thread, thread.State).
				Hintf("convoy-tail shows what it did")
		case !isWaiting:
			isWaiting = true
			previousRunID = run.Run
			cli.PrintDiagnostic("waiting for %s to start: %s", thread.Thread, thread.Why)
		}
		return false, nil
	})
	return run, hasWorker, err
}

// relayTerminal copies the run's output to stdout, and stdin to the run. It returns the run's
// end, or nil if the user detached.
func relayTerminal(ctx context.Context, db *store.DB, run *store.Run, hasWorker bool) (*record.RunEnd, error) {
	log, truncated, err := db.NewRecentOutputReader(ctx, run, maxReplayBytes)
	if err != nil {
		return nil, err
	}
	ctx, restoreTerminal, err := enterRawMode(ctx)
	if err != nil {
		return nil, err
	}
	defer restoreTerminal()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	sendControl := func(control record.Control) error {
		if !hasWorker || (len(control.Keys) == 0 && control.Rows == 0) {
			return nil
		}
		err := db.SendControl(ctx, run.Run, control.Kind, control)
		if cli.GetExitStatus(err) == exitcode.Conflict {
			return nil // The run has ended, which the log will report.
		}
		return err
	}
	printer := &outputPrinter{runID: run.Run, out: os.Stdout, truncated: truncated}
	outputResult := make(chan error, 1)
	inputResult := make(chan error, 1)
	go func() { outputResult <- printer.followLog(ctx, log) }()
	go func() { inputResult <- forwardInput(sendControl, truncated) }()
	select {
	case err := <-outputResult:
		return printer.end, err
	case err := <-inputResult:
		return nil, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
