package claim

// This file keeps convoy-spawn's view of the leases consistent with the database.

import (
	"context"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// renewalsPerLease is the maximum number of lease records that a run gets within one lease duration.
const renewalsPerLease = 12

// A leaseState is a leased thread, and what the worker has printed about its current run.
type leaseState struct {
	store.LeasedThread
	renewedN   int64     // the N of the last lease record
	renewedAt  time.Time // when the last lease record, or else the order, was printed
	cancelSent bool
	warnedAt   time.Time // when the worker warned that the run's records do not reach the database
}

func (c *Claimer) getRenewalInterval() time.Duration { return c.Worker.Lease / renewalsPerLease }

// reconcileLeases updates c.threads from poll, and prints the resulting controls.
// It reports whether the pipeline is broken, in which case the worker must exit.
func (c *Claimer) reconcileLeases(ctx context.Context, poll *store.WorkerPollResult) (pipelineBroken bool) {
	for _, control := range c.filterPrintedControls(poll.Controls) {
		c.out.Write(&control)
	}
	current := make(map[string]*leaseState, len(poll.LeasedThreads))
	for _, leased := range poll.LeasedThreads {
		thread := c.threads[leased.ID]
		if thread == nil || thread.Run != leased.Run {
			thread = &leaseState{renewedAt: time.Now()}
		}
		thread.LeasedThread = *leased
		current[leased.ID] = thread
	}
	for id, previous := range c.threads {
		if current[id] == previous {
			continue
		}
		switch {
		case previous.Run == "":
		case previous.LeaseDeadline <= poll.Now:
			// A reaper may have ended the run in the database while its process is still running.
			c.printControl(previous, record.KindCancel, record.Control{Why: record.WhyLeaseLost})
		default:
			// The run ended within its lease, so its run-end has reached the database.
			c.pipelineVerified = true
		}
		if current[id] == nil {
			c.printControl(previous, record.KindRelease, record.Control{})
		}
	}
	c.threads = current
	for _, thread := range current {
		if thread.Run == "" {
			continue
		}
		if err := c.renewOrCancelLease(ctx, thread); err != nil {
			c.exitErr = err
			pipelineBroken = true
		}
	}
	return pipelineBroken
}

// renewOrCancelLease prints a lease record for the run of thread if one is due, and a cancel record
// if the worker is stopping. If none of the run's records has reached the database for half a lease,
// it warns. It returns an error if no record of any run has arrived a quarter of a lease after that.
func (c *Claimer) renewOrCancelLease(ctx context.Context, thread *leaseState) error {
	lease := c.Worker.Lease
	sinceRenewal := time.Since(thread.renewedAt)
	if c.stopping && !thread.cancelSent {
		thread.cancelSent = true
		c.printControl(thread, record.KindCancel, record.Control{Why: record.WhyShutdown})
	}
	if thread.N > 0 {
		c.pipelineVerified = true
	}
	switch {
	case thread.N > thread.renewedN:
		if sinceRenewal >= c.getRenewalInterval() {
			thread.renewedN = thread.N
			thread.renewedAt = time.Now()
			thread.warnedAt = time.Time{}
			c.printControl(thread, record.KindLease, record.Control{N: thread.N, TTLMs: lease.Milliseconds()})
		}
	case !thread.warnedAt.IsZero():
		if !c.pipelineVerified && !c.diskFull && time.Since(thread.warnedAt) > lease/4 {
			// If the worker continued, every order would run, lose its lease and run again.
			// Exiting closes the pipe, which may still flush the records of the first run.
			elapsed := sinceRenewal.Round(10 * time.Millisecond)
			return exitcode.Conflict.Errorf("no run record has reached the database after %v (--lease=%v)", elapsed, lease).
				Hintf("%s", c.getStallHint())
		}
	case sinceRenewal > lease/2:
		c.warnAboutMissingRecords(ctx, thread)
	}
	return nil
}

// warnAboutMissingRecords warns that the lease of thread will expire. If the database is
// blocking all writers, the pipeline is not at fault, so it restarts every thread's timer instead.
func (c *Claimer) warnAboutMissingRecords(ctx context.Context, thread *leaseState) {
	if c.diskFull || c.isDatabaseStalled(ctx) {
		for _, leased := range c.threads {
			leased.renewedAt = time.Now()
		}
		return
	}
	thread.warnedAt = time.Now()
	warning := exitcode.Conflict.Errorf("thread %s: its records are not reaching the database, so its lease will expire", thread.Thread)
	c.reportErrorOnce(warning.Hintf("%s", c.getStallHint()))
}

// isDatabaseStalled writes a heartbeat, and reports whether that failed or took more than a quarter of a lease.
func (c *Claimer) isDatabaseStalled(ctx context.Context) bool {
	startedAt := time.Now()
	if err := c.db.RecordHeartbeat(ctx, c.Worker); err != nil {
		c.reportErrorOnce(err)
		return true
	}
	return time.Since(startedAt) > c.Worker.Lease/4
}

// getStallHint returns the likely reason why records do not reach the database.
func (c *Claimer) getStallHint() string {
	if c.Unfiltered {
		return "a later stage is stopped, or cannot write the database"
	}
	return "the pipeline must end in convoy-append on the same database; a filter in it may be buffering: try jq --unbuffered"
}

func (c *Claimer) printControl(thread *leaseState, kind string, control record.Control) {
	control.Kind = kind
	control.Run = thread.Run
	control.Thread = thread.Thread
	c.out.Write(&control)
}
