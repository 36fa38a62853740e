package store

import (
	"context"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// RecheckThread is like RetryThread, but the messages that last failed or were cancelled
// continue with their check, and get no further turn if that fails.
func (db *DB) RecheckThread(ctx context.Context, name string, configure func(*ThreadConfig) error) (*Thread, error) {
	return db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		switch {
		case !t.isFinished():
			tx.setError(exitcode.Conflict.Errorf("thread %s is %s, and has not failed", t.name, t.state))
		case t.hasSucceeded() || !tx.requeueFailedMessages(t):
			tx.setError(exitcode.NoResult.Errorf("thread %s has nothing to retry", t.name).Hintf("convoy-send -t gives it a new message"))
		}
		tx.reconfigurePendingMessages(t, configure)
		_, err := t.applyConfig(false, configure)
		tx.setError(err)
		m := tx.findFirstMessage(t, record.StatePending)
		if m == nil {
			return
		}
		tx.setError(tx.validateRecheck(t, m))
		phase, counters := policy.DecideRecheck(m.settings)
		tx.execSQL(`UPDATE messages SET phase = $3 WHERE thread = $1 AND state = 'pending' AND run = $2`, t.id, m.run, phase)
		t.counters = counters
		t.failure = nil
		t.state = record.StateIdle
		tx.saveThreadConfig(t)
		tx.rescheduleAndSave(t)
	})
}

// validateRecheck returns an error unless a check alone may complete m, the next message of t.
func (tx *tx) validateRecheck(t *thread, m *message) error {
	if m.settings.Check == "" {
		return exitcode.Usage.Errorf("--check-only: thread %s has no check", t.name).Hintf("give one with --check")
	}
	r := tx.findRun(m.run)
	if r == nil || !policy.HasWorkToCheck(policy.RecheckFacts{LastPhase: r.phase, Failure: t.failure, Branch: t.branchState}) {
		return exitcode.Conflict.Errorf("--check-only: thread %s has no finished work to check", t.name).Hintf("omit --check-only to give it a turn")
	}
	return nil
}
