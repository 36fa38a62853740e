package store

// A block prevents a runtime from being started, so that a usage limit or a missing login
// does not use up the attempts of every queued thread.

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

// blockRuntime prevents a worker from starting runtime until the given time. A worker of "" means all workers.
func (tx *tx) blockRuntime(runtime, worker, reason string, until record.Time, message string) {
	tx.execSQL(`INSERT INTO runtime_blocks VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (runtime, worker) DO UPDATE SET reason = $3, due = $4, message = $5`,
		runtime, worker, reason, until, sanitizeText(message))
}

// unblockRuntime removes the temporary blocks of runtime, and makes the threads that wait for it pending.
func (tx *tx) unblockRuntime(runtime string) {
	tx.execSQL(`DELETE FROM runtime_blocks WHERE runtime = $1 AND due < $2`, runtime, Forever)
	tx.execSQL(`DELETE FROM quotas WHERE runtime = $1`, runtime)
	tx.updateUnlockedThreads(setPending, `state = 'waiting' AND reason IN ('quota', 'runtime') AND runtime = $1`, runtime)
	if i := tx.findIncident(runtime); i != nil && i.due != 0 && i.probe == "" {
		tx.scheduleProbe(runtime, tx.getTime(), i.message)
	}
}

// blockRuntimeForQuota makes the work for runtime wait until its usage limit resets.
func (tx *tx) blockRuntimeForQuota(runtime string, until record.Time, message string) {
	tx.blockRuntime(runtime, "", record.WaitQuota, until, message)
	tx.updateUnlockedThreads(`state = 'waiting', reason = 'quota', due = $2`,
		`state = 'pending' AND runtime = $1 AND NOT can_skip_quota_wait`, runtime, until)
}

// blockRuntimeOnWorker blocks the runtime of r on the worker where it failed to run. If no other
// worker can run it, t and the queue's other threads for that runtime wait, except that those
// which use it as a fallback return to their primary runtime.
func (tx *tx) blockRuntimeOnWorker(t *thread, r *run, until record.Time) {
	cause := r.end.Error.Message
	reason := record.WaitRuntime
	if r.end.Error.Code == record.CodeResources {
		reason = record.CodeResources
	}
	if r.worker != "" {
		tx.blockRuntime(r.runtime, r.worker, reason, until, cause)
	}
	if tx.hasUnblockedWorker(t, r.runtime) {
		return
	}
	const affected = `state = 'pending' AND reason = '' AND queue = $1 AND runtime = $2`
	others := tx.queryThreads(`SELECT `+threadColumns+` FROM threads
		WHERE `+affected+` AND can_skip_quota_wait AND id <> $3 FOR UPDATE SKIP LOCKED`, t.queue, r.runtime, t.id)
	for _, other := range others {
		if tx.restorePrimaryRuntime(other, r.runtime, cause) {
			tx.saveThread(other)
		}
	}
	tx.updateUnlockedThreads(`state = 'waiting', reason = 'runtime', due = $3, error = $4`,
		affected, t.queue, r.runtime, until, jsonColumn{t.failure})
	if !tx.restorePrimaryRuntime(t, r.runtime, cause) {
		tx.releaseThread(t, record.StateWaiting, record.WaitRuntime, until)
	}
}

// unblockResources removes the blocks that a lack of resources caused on the worker of r,
// because the end of r has freed some.
func (tx *tx) unblockResources(r *run) {
	if r.end.Reason == record.ReasonSpawnError {
		return
	}
	for _, runtime := range tx.queryRows(`SELECT runtime FROM runtime_blocks WHERE worker = $1 AND reason = 'resources'`, r.worker).collectStrings() {
		tx.execSQL(`DELETE FROM runtime_blocks WHERE runtime = $1 AND worker = $2`, runtime, r.worker)
		tx.updateUnlockedThreads(setPending, `state = 'waiting' AND reason = 'runtime' AND runtime = $1`, runtime)
		tx.notifyOnCommit(QueueTopic)
	}
}

// isWaitingForResources reports whether threads wait until a time before limit because w lacked resources.
func (tx *tx) isWaitingForResources(w *Worker, limit record.Time) bool {
	return tx.hasRows(`SELECT 1 FROM runtime_blocks b WHERE worker = $1 AND reason = 'resources' AND due < $3
		AND EXISTS (SELECT 1 FROM threads t WHERE t.state = 'waiting' AND t.reason = 'runtime' AND t.queue = $2 AND t.runtime = b.runtime)`,
		w.ID, w.Queue, limit)
}

// hasUnblockedWorker reports whether an online worker could lease t and start runtime.
func (tx *tx) hasUnblockedWorker(t *thread, runtime string) bool {
	return tx.hasRows(`SELECT 1 FROM workers w WHERE queue = $1 AND thread = '' AND seen > $2 AND NOT stopping AND (NOT $5 OR host = $6)
		AND NOT EXISTS (SELECT 1 FROM runtime_blocks WHERE runtime = $3 AND worker = w.id AND due > $4)`,
		t.queue, tx.getHeartbeatCutoff(), runtime, tx.getTime(), t.pinned, t.host)
}

// restorePrimaryRuntime switches t back to its primary runtime and schedules it, if failedRuntime
// is the fallback that t is on. It reports whether it did.
func (tx *tx) restorePrimaryRuntime(t *thread, failedRuntime, cause string) bool {
	m := tx.findFirstMessage(t, record.StatePending)
	if m == nil || m.getRuntime() != failedRuntime || !policy.IsOnFallback(m.settings) || policy.IsReview(m.phase) {
		return false
	}
	tx.swapRuntimes(t, m, policy.ExplainRuntimeSwitch(m.settings, cause))
	tx.scheduleThread(t)
	return true
}

// findQuotaBlock returns when the usage limit of runtime resets, or 0 if it has not been reached.
func (tx *tx) findQuotaBlock(runtime string) (resetAt record.Time, message string) {
	tx.queryRows(`SELECT due, message FROM runtime_blocks WHERE runtime = $1 AND worker = '' AND due > $2`, runtime, tx.getTime()).
		scanOne(&resetAt, &message)
	return resetAt, message
}

// applyQuotaBlock applies policy.DecideQuotaAction if the runtime of t, whose next message is m,
// has reached its usage limit. It reports whether that prevents t from running now.
func (tx *tx) applyQuotaBlock(t *thread, m *message) bool {
	resetAt, text := tx.findQuotaBlock(t.runtime)
	if resetAt == 0 {
		return false
	}
	input := policy.QuotaInput{Phase: m.phase, Settings: m.settings, ResetAt: resetAt}
	if fallback := m.settings.Fallback; fallback != "" {
		input.FallbackResetAt, _ = tx.findQuotaBlock(fallback)
		hasWorkerBlock := tx.hasRows(`SELECT 1 FROM runtime_blocks WHERE runtime = $1 AND worker <> '' AND due > $2`, fallback, tx.getTime())
		input.FallbackRunnable = !hasWorkerBlock || tx.hasUnblockedWorker(t, fallback)
	}
	failure := &record.Failure{Class: record.ClassQuota, Message: text, RetryAt: resetAt}
	switch policy.DecideQuotaAction(input) {
	case policy.QuotaSwitch:
		tx.swapRuntimes(t, m, policy.ExplainQuotaSwitch(m.settings))
		return tx.applyQuotaBlock(t, m)
	case policy.QuotaFail:
		tx.failWithoutRun(t, m, failure)
	case policy.QuotaWait:
		t.failure = failure
		tx.releaseThread(t, record.StateWaiting, record.WaitQuota, resetAt)
	}
	return true
}

// swapRuntimes exchanges the runtime and the fallback of m, and logs warning. It does the same
// for t and for each of its pending messages that has the same two runtimes as m.
func (tx *tx) swapRuntimes(t *thread, m *message, warning string) {
	runtime, fallback := m.settings.Runtime, m.settings.Fallback
	swapIfSame := func(settings *record.Settings) {
		if settings.Runtime == runtime && settings.Fallback == fallback {
			*settings = policy.SwapRuntimes(*settings)
		}
	}
	for _, pending := range tx.loadMessages(t, record.StatePending, noLimit) {
		swapIfSame(&pending.settings)
		tx.execSQL(`UPDATE messages SET settings = $2 WHERE id = $1`, pending.id, jsonColumn{&pending.settings})
	}
	swapIfSame(&m.settings)
	swapIfSame(&t.settings)
	tx.saveThreadConfig(t)
	t.runtime = fallback
	tx.logEvent(t, "", &record.Event{Head: record.Head{Kind: record.KindWarning}, Code: "fallback", Message: warning})
}

// recordQuotaUtilization stores the utilization in a usage-limit event, for workers that have --max-quota.
func (tx *tx) recordQuotaUtilization(r *run, event *record.Event) {
	if event.ResetsAt > tx.getTime() {
		tx.execSQL(`INSERT INTO quotas VALUES ($1, $2, $3) ON CONFLICT (runtime, due) DO UPDATE SET utilization = $3`,
			r.runtime, event.ResetsAt, event.Utilization)
	}
}
