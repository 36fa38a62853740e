package store

// This file holds a user's operations on an existing thread: cancel, retry, purge and delete.

import (
	"context"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// modifyThread locks the named thread, calls modify, and returns the resulting listing record.
func (db *DB) modifyThread(ctx context.Context, name string, modify func(*tx, *thread)) (view *Thread, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		if t := tx.lockExistingThread(name); t != nil {
			modify(tx, t)
			view = tx.describeThreads(t)[0]
		}
	})
	return view, err
}

// CancelThread cancels a thread's pending messages and its active run. A run without a worker
// cannot receive the cancel, so it is finalized immediately. In that case scope is the scope
// in which its processes may still exist.
func (db *DB) CancelThread(ctx context.Context, name string) (view *Thread, scope string, err error) {
	view, err = db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		scope = ""
		if t.state == record.StateIdle {
			return
		}
		r := tx.findRun(t.run)
		if r == nil {
			tx.purgeThread(t)
			return
		}
		tx.cancelPendingMessages(t)
		tx.requestCancel(t, r, record.WhyUser)
		if r.worker == "" {
			scope = r.scope
			tx.abandonRun(t, r, newCancelledRunEnd(record.WhyUser))
		}
		tx.saveRun(r)
		tx.saveThread(t)
	})
	return view, scope, err
}

func newCancelledRunEnd(cancelReason string) record.RunEnd {
	return record.RunEnd{Reason: record.ReasonManualCancel, Why: cancelReason, Outcome: record.Cancelled}
}

// CancelMessage cancels one message of the named thread, or the run that is processing it.
func (db *DB) CancelMessage(ctx context.Context, name, messageID string) error {
	_, err := db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		wasPending := tx.execSQL(`UPDATE messages SET state = 'cancelled' WHERE id = $1 AND state = 'pending'`, messageID) > 0
		if wasPending {
			if t.state != record.StateDead {
				t.outcome = record.Cancelled
			}
			tx.rescheduleAndSave(t)
			tx.notifyOnCommit(LogTopic)
			return
		}
		r := tx.findRun(t.run)
		if r != nil && tx.hasRows(`SELECT 1 FROM messages WHERE id = $1 AND state = 'streaming'`, messageID) {
			tx.requestCancel(t, r, record.WhyUser)
			tx.saveRun(r)
		}
	})
	return err
}

// cancelPendingMessages keeps the messages' prerequisites, in case they are retried.
func (tx *tx) cancelPendingMessages(t *thread) {
	if tx.changeMessageStates(t, record.StatePending, record.StateCancelled) > 0 {
		t.outcome = record.Cancelled
	}
}

// purgeThread cancels the pending and failed messages of t, which has no active run, and saves t.
func (tx *tx) purgeThread(t *thread) {
	tx.cancelPendingMessages(t)
	tx.execSQL(`UPDATE messages SET state = 'cancelled' WHERE thread = $1 AND state = 'failed' AND seq >= $2`, t.id, t.retryFrom)
	t.outcome = record.Cancelled
	tx.scheduleThread(t)
	tx.saveThread(t)
}

// PurgeThread cancels the remaining work of a dead thread, and keeps its history.
func (db *DB) PurgeThread(ctx context.Context, name string) (*Thread, error) {
	return db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		if t.state == record.StateDead {
			tx.purgeThread(t)
		} else if t.state != record.StateIdle {
			tx.setError(exitcode.Conflict.Errorf("thread %s is %s, not dead", t.name, t.state).Hintf("convoy-cancel stops its work"))
		}
	})
}

// RetryThread requeues the messages that last failed or were cancelled in a thread, or ends its
// wait for a back-off, a usage limit or a runtime. It applies configure, as in Draft, to the
// thread and its pending messages. For a pending thread, that is all that it does.
func (db *DB) RetryThread(ctx context.Context, name string, configure func(*ThreadConfig) error) (*Thread, error) {
	return db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		awaitsRetry := t.reason == record.WaitBackoff || t.reason == record.WaitQuota || t.reason == record.WaitRuntime
		switch {
		case t.isWaitingForMerge():
			tx.execSQL(`UPDATE messages SET reason = '', due = 0 WHERE thread = $1 AND state = 'pending' AND reason = 'merge'`, t.id)
		case awaitsRetry || t.state == record.StatePending || t.reason == record.WaitPaused:
			// A pending thread is no error, because retrying one thread unblocks the others of its runtime.
		case t.reason == record.WaitApproval:
			tx.setError(exitcode.Conflict.Errorf("thread %s waits for an approval, and has not failed", t.name).Hintf("convoy-answer allows or denies it"))
		case !t.isFinished():
			tx.setError(exitcode.Conflict.Errorf("thread %s is %s, and has not failed", t.name, t.state))
		case t.hasSucceeded() || !tx.requeueFailedMessages(t):
			tx.setError(exitcode.NoResult.Errorf("thread %s has nothing to retry", t.name).Hintf("convoy-send -t gives it a new message"))
		}
		tx.execSQL(`UPDATE messages SET reason = '', due = 0 WHERE thread = $1 AND state = 'pending' AND reason = 'back-off'`, t.id)
		tx.reconfigurePendingMessages(t, configure)
		if m := tx.findFirstMessage(t, record.StatePending); awaitsRetry && m != nil && m.getRuntime() == t.runtime {
			tx.unblockRuntime(t.runtime)
		}
		_, err := t.applyConfig(false, configure)
		tx.setError(err)
		tx.saveThreadConfig(t)
		t.resetFailures()
		if t.state == record.StateDead {
			t.state = record.StateIdle
		}
		tx.rescheduleAndSave(t)
	})
}

// reconfigurePendingMessages applies configure to the settings and environment of each pending message of t.
func (tx *tx) reconfigurePendingMessages(t *thread, configure func(*ThreadConfig) error) {
	for _, m := range tx.loadMessages(t, record.StatePending, noLimit) {
		configured := *t
		configured.settings = m.settings
		configured.env = m.env
		isScript, err := configured.applyConfig(false, configure)
		tx.setError(err)
		phase := policy.SelectRetryPhase(m.phase, m.settings, configured.settings)
		tx.execSQL(`UPDATE messages SET settings = $2, env = $3, is_script = $4, phase = $5 WHERE id = $1`,
			m.id, jsonColumn{&configured.settings}, jsonColumn{&configured.env}, isScript, phase)
	}
}

// requeueFailedMessages makes the failed and cancelled messages of t pending, and retracts their
// unsuccessful agent runs. It reports whether t then has a pending message.
func (tx *tx) requeueFailedMessages(t *thread) bool {
	const whereFailed = ` WHERE thread = $1 AND state IN ('failed', 'cancelled') AND seq >= $2`
	for _, id := range tx.queryRows(`SELECT DISTINCT run FROM messages`+whereFailed+` ORDER BY run`, t.id, t.retryFrom).collectStrings() {
		r := tx.findRun(id)
		if r == nil || r.end == nil || r.retractionRow != 0 || !policy.IsAgent(r.phase) {
			continue
		}
		if r.end.Outcome == record.Failed || r.end.Outcome == record.Cancelled {
			tx.retractRun(t, r)
			tx.saveRun(r)
		}
	}
	// If a wait had suspended the messages, it was closed when they ended.
	tx.execSQL(`UPDATE messages SET reason = '', due = 0`+whereFailed+` AND run <> ''`, t.id, t.retryFrom)
	tx.execSQL(`UPDATE messages SET state = 'pending'`+whereFailed, t.id, t.retryFrom)
	return tx.findFirstMessage(t, record.StatePending) != nil
}

// threadTables are the tables whose rows are deleted with their thread.
var threadTables = []string{"messages", "needs", "runs", "log", "sessions", "approvals", "steps", "patches"}

// DeleteThread deletes a finished thread and its history, except for its usage and the hashes of its keys.
// It fails if the thread has changed within unchangedFor.
func (db *DB) DeleteThread(ctx context.Context, name string, unchangedFor time.Duration) (*Thread, error) {
	return db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		changedRecently := unchangedFor > 0 && t.updated > tx.getTime().Add(-unchangedFor)
		if !t.isFinished() || tx.isReserved(t) || changedRecently {
			tx.setError(exitcode.Conflict.Errorf("thread %s is in use", t.name).Hintf("convoy-cancel stops its work"))
		}
		tx.retainUsageAndKeys(t)
		tx.requestErasure()
		for _, table := range threadTables {
			tx.execSQL(`DELETE FROM `+table+` WHERE thread = $1`, t.id)
		}
		tx.execSQL(`DELETE FROM threads WHERE id = $1`, t.id)
		tx.notifyOnCommit(QueueTopic)
	})
}

// Vacuum returns the space of deleted threads to the file system, and erases their data from its files.
func (db *DB) Vacuum(ctx context.Context) error { return db.runQueries(ctx, db.engine.reclaimSpace) }

// SendControl sends a control, such as keystrokes or a terminal size, to an active run that has a worker.
func (db *DB) SendControl(ctx context.Context, runID, kind string, control record.Control) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		t, _ := tx.lockRun(runID)
		if t == nil || t.run != runID || t.worker == "" {
			tx.setError(exitcode.Conflict.Errorf("run %s has ended, or has no worker to reach it", runID))
			return
		}
		tx.enqueueControl(t, kind, control)
	})
}
