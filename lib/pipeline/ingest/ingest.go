// Package ingest implements convoy-append, the last stage of the pipeline. It stores all available
// input in one transaction, and never waits to fill a batch. Every run in its input is ended in
// the database, even if the input stops before the run's run-end record.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"convoy/lib/cli/database"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// Options configure Run.
type Options struct {
	Thread      string               // the thread for runs that no worker claimed
	OnRunEnd    func(*record.RunEnd) // called with each run's end, including its thread, after it is stored
	CheckOutput func() error         // called after each transaction, and ends Run if it fails; may be nil
	ReportError func(error)
	// AuthorizeRun, if not nil, can reject a run by its ID. Its records are then reported as invalid lines.
	AuthorizeRun func(runID string) error
	// PartialInput means that the input is one part of a longer stream, so runs stay open when it ends.
	PartialInput bool
}

const (
	// leaseRenewalInterval applies to unclaimed runs, whose output may contain no heartbeats.
	leaseRenewalInterval = store.DefaultLease / 6
	maxAppendRetryDelay  = 250 * time.Millisecond
)

// An appender stores batches and tracks their results.
type appender struct {
	Options
	db                *store.DB
	lease             time.Duration              // the lease duration of the run that was stored last
	unclaimedRuns     map[string]bool            // the open runs whose leases the appender renews
	reportedConflicts map[string]bool            // the open runs for which a conflict has been reported
	statusByThread    map[string]exitcode.Status // only for threads whose last run did not succeed
	hadConflict       bool
	hasLostRuns       bool // a lost run's thread stays leased until its processes are known to have exited
}

// Run stores the records that it reads from in. It returns a bare exitcode.Status if there was a
// conflict, or if the last run of any thread did not succeed.
func Run(ctx context.Context, db *store.DB, in io.Reader, options Options) error {
	if err := store.ValidateName("thread", options.Thread); err != nil {
		return err
	}
	a := &appender{
		Options:           options,
		db:                db,
		lease:             store.DefaultLease,
		unclaimedRuns:     map[string]bool{},
		reportedConflicts: map[string]bool{},
		statusByThread:    map[string]exitcode.Status{},
	}
	b := newBatcher(options)
	defer b.abortReading()
	readResult := make(chan error, 1)
	go func() { readResult <- b.readRecords(in) }()
	renewalTicker := time.NewTicker(leaseRenewalInterval)
	defer renewalTicker.Stop()
	for {
		var batches []*store.RunBatch
		select {
		case <-b.ready:
			batches = b.takeBatches()
		case <-renewalTicker.C:
			for runID := range a.unclaimedRuns {
				batches = append(batches, &store.RunBatch{Run: runID}) // An empty batch renews the lease.
			}
		case readErr := <-readResult:
			if err := a.storeBatches(ctx, b.takeBatches()); err != nil {
				return err
			}
			return cmp.Or(a.requeueLostRuns(ctx), readErr, a.getExitStatus())
		}
		if err := a.storeBatches(ctx, batches); err != nil {
			return err
		}
	}
}

func (a *appender) storeBatches(ctx context.Context, batches []*store.RunBatch) error {
	if len(batches) == 0 {
		return nil
	}
	results, err := a.appendWithRetry(ctx, batches)
	if err != nil {
		return err
	}
	for i, result := range results {
		a.handleResult(batches[i].Run, result)
	}
	if a.CheckOutput == nil {
		return nil
	}
	return a.CheckOutput()
}

// appendWithRetry retries a failed append for one lease duration, because a database outage may be
// temporary. It retries without limit while the disk is full or another process holds the lock.
func (a *appender) appendWithRetry(ctx context.Context, batches []*store.RunBatch) ([]store.AppendResult, error) {
	var deadline time.Time
	for {
		results, err := a.db.Append(ctx, batches)
		if err == nil || errors.Is(err, store.ErrReplaced) {
			return results, err
		}
		isFirstFailure := deadline.IsZero()
		if isFirstFailure {
			a.ReportError(exitcode.IO.Errorf("%w; trying again", err))
		}
		if isFirstFailure || errors.Is(err, store.ErrBusy) || store.IsDiskFull(err) {
			deadline = time.Now().Add(a.lease)
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return nil, exitcode.IO.Errorf("%w", err).Hintf("the interrupted runs are retried once this is fixed")
		}
		time.Sleep(min(a.lease/10, maxAppendRetryDelay))
	}
}

func (a *appender) handleResult(runID string, result store.AppendResult) {
	a.lease = result.Lease
	if result.Late || result.Redirected {
		a.reportConflict(runID, result)
	}
	if result.Unclaimed {
		a.unclaimedRuns[runID] = true
	}
	if result.End == nil {
		return
	}
	delete(a.unclaimedRuns, runID)
	delete(a.reportedConflicts, runID)
	a.hasLostRuns = a.hasLostRuns || result.AwaitingProcessExit
	switch result.End.Outcome {
	case record.Succeeded:
		delete(a.statusByThread, result.Thread)
	case record.Suspended:
		a.statusByThread[result.Thread] = exitcode.TempFail
	default:
		a.statusByThread[result.Thread] = exitcode.Failed
	}
	result.End.Thread = result.Thread
	a.OnRunEnd(result.End)
}

// reportConflict reports, once per run, that its output was late or was stored in another thread.
func (a *appender) reportConflict(runID string, result store.AppendResult) {
	if a.reportedConflicts[runID] {
		return
	}
	a.reportedConflicts[runID] = true
	a.hadConflict = true
	if result.Late {
		err := exitcode.Conflict.Errorf("thread %s: run %s had already been ended; its output was kept, and changes nothing",
			result.Thread, runID)
		a.ReportError(err.Hintf("convoy-tail --all shows it"))
		return
	}
	a.ReportError(exitcode.Conflict.Errorf("thread %s is running, so this run has a new thread: %s", a.Thread, result.Thread))
}

// requeueLostRuns requeues the threads of lost runs on this host. Any worker would do the same,
// but there may be none.
func (a *appender) requeueLostRuns(ctx context.Context) error {
	if !a.hasLostRuns {
		return nil
	}
	_, err := database.Reap(ctx, a.db)
	return err
}

// getExitStatus returns the most severe result: a conflict, a failure, a suspension, or nil.
func (a *appender) getExitStatus() error {
	if a.hadConflict {
		return exitcode.Conflict
	}
	var result error
	for _, status := range a.statusByThread {
		if status == exitcode.Failed {
			return status
		}
		result = status
	}
	return result
}
