package claim

// This file schedules a worker's periodic tasks: its heartbeat, the erasure of secrets and the lease reaper's pass.

import (
	"context"
	"time"

	"convoy/lib/store"
)

const (
	// peerPollInterval is how often the lock files of other workers on this host are checked.
	peerPollInterval = 400 * time.Millisecond

	// processExitPollInterval is how often a process tree that is being terminated is checked.
	processExitPollInterval = 25 * time.Millisecond

	// erasureInterval limits how often keystrokes cause a checkpoint of the WAL.
	erasureInterval = 500 * time.Millisecond
)

// checkFreeSpace sets c.diskFull, and reports when the disk becomes full.
func (c *Claimer) checkFreeSpace() {
	err := c.db.CheckFreeSpace()
	if err != nil && !c.diskFull {
		c.ReportError(err)
	}
	c.diskFull = err != nil
}

// runMaintenance records the worker's heartbeat, erases deleted secrets and runs the reaper, each if it is due.
func (c *Claimer) runMaintenance(ctx context.Context) error {
	c.checkFreeSpace()
	// Round(0) selects the wall clock, which unlike the monotonic clock advances during system sleep.
	if time.Now().Round(0).Sub(c.lastHeartbeatAt) >= store.WorkerHeartbeatInterval {
		if err := c.db.RecordHeartbeat(ctx, c.Worker); err != nil {
			return err
		}
		c.lastHeartbeatAt = time.Now()
	}
	if time.Since(c.lastErasureAt) >= erasureInterval {
		c.lastErasureAt = time.Now()
		if err := c.db.EraseDeletedSecrets(ctx); err != nil {
			c.reportErrorOnce(err)
		}
	}
	if time.Since(c.lastReapAt) < c.getReapInterval() {
		return nil
	}
	c.lastReapAt = time.Now()
	if c.diskFull { // Leases expire because their records cannot be stored, and those records may still arrive.
		return nil
	}
	var err error
	c.lastReap, err = c.db.Reap(ctx, c.Worker.ID)
	return err
}

func (c *Claimer) getReapInterval() time.Duration {
	switch {
	case c.lastReap.AwaitingProcessExit:
		return processExitPollInterval
	case c.lastReap.HasLocalPeers:
		return peerPollInterval
	}
	return store.FallbackPollInterval
}

// scheduleNextPoll returns the delay until the next reaper pass or lease renewal.
// If poll.NextReapAt is earlier than the next regular pass, it moves that pass forward.
func (c *Claimer) scheduleNextPoll(poll *store.WorkerPollResult) time.Duration {
	delay := c.getReapInterval() - time.Since(c.lastReapAt)
	untilDue := max(poll.NextReapAt.Sub(poll.Now), processExitPollInterval)
	if poll.NextReapAt != 0 && untilDue < delay && !c.diskFull {
		c.lastReapAt = c.lastReapAt.Add(untilDue - delay)
		delay = untilDue
	}
	if len(c.threads) > 0 {
		delay = min(delay, c.getRenewalInterval())
	}
	return delay
}
