package store

import "convoy/lib/record"

// suspendRun stops the active run r. Its messages wait until resumeThread is called or until
// the given time, which may be Forever. The caller saves r and t.
func (tx *tx) suspendRun(t *thread, r *run, reason string, until record.Time) {
	tx.delayStreamingMessages(t, reason, until)
	tx.requestCancel(t, r, record.WhySuspend)
}

// resumeThread ends the wait of the thread's suspended messages, even if their run has not ended yet, and saves t.
func (tx *tx) resumeThread(t *thread) {
	tx.execSQL(`UPDATE messages SET reason = '', due = 0
		WHERE thread = $1 AND state IN ('pending', 'streaming') AND run <> '' AND reason <> 'back-off'`, t.id)
	tx.rescheduleAndSave(t)
}
