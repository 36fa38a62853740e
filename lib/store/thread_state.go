package store

// The first pending message determines the state of a thread that has no active run.
// Every change to that message is followed by scheduleThread, and so is every claim.

import (
	"time"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// deadThreadRetention is how long a thread stays dead before it is purged.
const deadThreadRetention = 7 * 24 * time.Hour

// scheduleThread sets the state of t, which has no active run. If t is ready to run, it returns
// the first pending message, and t keeps its worker if it has one. Otherwise it returns nil.
func (tx *tx) scheduleThread(t *thread) *message {
	m := tx.findFirstMessage(t, record.StatePending)
	tx.closeObsoleteChangesRequest(t, m)
	if m == nil {
		tx.releaseThread(t, record.StateIdle, "", 0)
		tx.handleThreadFinished(t)
		return nil
	}
	if t.isFinished() {
		t.queued = tx.getTime()
	}
	tx.pinToPrerequisiteHost(t, m)
	t.runtime = m.getRuntime()
	t.canSkipQuotaWait = policy.CanSkipQuotaWait(m.settings)
	budgetFailure := tx.loadSharedBudget(t).CheckBeforeRun(m.phase)
	switch {
	case t.paused && t.isPausable(m) && !m.awaitsAnswer(tx.getTime()):
		tx.releaseThread(t, record.StateWaiting, record.WaitPaused, 0)
	case m.hasPrerequisites:
		tx.releaseThread(t, record.StateWaiting, record.WaitDependency, 0)
	case m.due > tx.getTime():
		tx.releaseThread(t, record.StateWaiting, m.reason, m.due)
	case m.phase == record.PhaseMerge && !t.isInternal:
		tx.waitForMerge(t, m)
	case t.isPausable(m) && !tx.hasMergeRequest(t) && tx.lockQueuePause(t.queue):
		tx.releaseThread(t, record.StateWaiting, record.WaitPaused, 0)
	case budgetFailure != nil:
		tx.failWithoutRun(t, m, budgetFailure)
	case tx.applyQuotaBlock(t, m):
		// The thread is now waiting or dead.
	case tx.isReserved(t):
		tx.releaseThread(t, record.StateWaiting, record.WaitNativeSession, tx.getTime().Add(workerTimeout))
	case tx.applyOutage(t):
		// The thread is now waiting.
	case t.worker != "":
		t.state = record.StateClaimed
		t.reason = ""
		t.run = ""
		tx.notifyOnCommit(QueueTopic)
		return m
	default:
		tx.releaseThread(t, record.StatePending, "", 0)
		return m
	}
	return nil
}

// rescheduleAndSave saves t after its messages have changed. It schedules t first, unless t has an active run or is dead.
func (tx *tx) rescheduleAndSave(t *thread) {
	if t.run == "" && t.state != record.StateDead {
		tx.scheduleThread(t)
	}
	tx.saveThread(t)
}

// failWithoutRun fails m, which cannot be run, and makes its thread dead.
func (tx *tx) failWithoutRun(t *thread, m *message, failure *record.Failure) {
	tx.execSQL(`UPDATE messages SET state = 'failed' WHERE id = $1`, m.id)
	tx.logEvent(t, "", &record.Event{Head: record.Head{Kind: record.KindWarning}, Code: "not-run", Message: failure.Message})
	tx.markThreadDead(t, failure)
}

func (tx *tx) markThreadDead(t *thread, failure *record.Failure) {
	t.outcome = record.Failed
	t.failure = failure
	tx.releaseThread(t, record.StateDead, "", tx.getTime().Add(deadThreadRetention))
	tx.handleThreadFinished(t)
}

// handleThreadFinished updates the scripts and threads that wait for t, which has become idle or dead.
func (tx *tx) handleThreadFinished(t *thread) {
	t.mergeQueue = ""
	tx.finalizeWaits(t)
	if t.hasSucceeded() {
		tx.releaseDependents(t)
	}
}
