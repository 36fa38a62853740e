package store

// During an outage of a runtime's provider, one thread at a time runs as a probe, and the others wait.

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

// An incident is a row of the incidents table.
type incident struct {
	since      record.Time
	due        record.Time // when the next probe may start, or 0 if the incident is not an outage
	probe      string      // the id of the thread that is the current probe, or ""
	probeCount int
	message    string
}

const (
	// whereHasWork selects the threads that will run with runtime $1 without any action by a user.
	whereHasWork = `runtime = $1 AND (state IN ('pending', 'claimed', 'streaming') OR state = 'waiting' AND reason = 'back-off')`
	// whereHeld selects the threads that wait for the outage of runtime $1, but not for a back-off of their own.
	whereHeld = `runtime = $1 AND state = 'waiting' AND reason = 'back-off'
		AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.thread = threads.id AND m.state = 'pending' AND m.due = threads.due)`
)

// findIncident returns the incident of runtime, or nil.
func (tx *tx) findIncident(runtime string) *incident {
	if runtime == record.ShellRuntime {
		return nil
	}
	var i incident
	if !tx.queryRows(`SELECT since, due, probe, probe_count, message FROM incidents WHERE runtime = $1`, runtime).
		scanOne(&i.since, &i.due, &i.probe, &i.probeCount, &i.message) {
		return nil
	}
	return &i
}

// recordIncident begins or joins the incident in which r has failed, and returns its facts.
// It locks the incident, so that each of two concurrent failures is counted by the later one.
func (tx *tx) recordIncident(t *thread, r *run) (facts policy.IncidentFacts) {
	tx.queryRows(`INSERT INTO incidents VALUES ($1, $2, 0, '', 0, $3) ON CONFLICT (runtime) DO UPDATE SET message = $3
		RETURNING since, probe_count`, r.runtime, tx.getTime(), sanitizeText(r.end.Error.Message)).scanOne(&facts.Since, &facts.ProbeCount)
	tx.queryRows(`SELECT COUNT(*) FILTER (WHERE last_failed_at >= $3), COUNT(*) FILTER (WHERE last_failed_at >= $3 AND failing_since < $3),
			COUNT(*) FILTER (WHERE last_failed_at < $3 AND queue = $4)
		FROM threads WHERE `+whereHasWork+` AND id <> $2`, r.runtime, t.id, facts.Since, t.queue).
		scanOne(&facts.FailedCount, &facts.RepeaterCount, &facts.UntriedCount)
	return facts
}

// updateIncident applies the end of r to the incident of its runtime. outage is from the decision for r.
func (tx *tx) updateIncident(t *thread, r *run, outage *policy.OutageDecision) {
	i := tx.findIncident(r.runtime)
	switch {
	case i == nil:
	case policy.HasProviderResponded(r.end):
		tx.endIncident(r.runtime)
	case outage != nil && i.due == 0:
		// The failures that revealed the outage do not count either.
		tx.updateUnlockedThreads(`failures = 0`, whereHasWork+` AND last_failed_at >= $2 AND failing_since > $3`,
			r.runtime, i.since, outage.ExemptAfter)
		tx.scheduleProbe(r.runtime, outage.ProbeAt, i.message)
	case i.probe != t.id: // A run that began before the outage does not change the schedule of probes.
	case outage != nil:
		tx.scheduleProbe(r.runtime, outage.ProbeAt, i.message)
	default:
		tx.scheduleProbe(r.runtime, tx.getTime(), i.message)
	}
}

// endIncidentAtOutput ends an outage as soon as its probe r has output from the model, because r may run for hours.
func (tx *tx) endIncidentAtOutput(t *thread, r *run) {
	if i := tx.findIncident(r.runtime); i != nil && i.probe == t.id {
		tx.endIncident(r.runtime)
	}
}

// endIncident deletes the incident of runtime, if it has one, and makes the threads that it held pending.
func (tx *tx) endIncident(runtime string) {
	if tx.execSQL(`DELETE FROM incidents WHERE runtime = $1`, runtime) > 0 {
		tx.updateUnlockedThreads(setPending, whereHeld, runtime)
		tx.notifyOnCommit(QueueTopic)
	}
}

// scheduleProbe makes the work for runtime wait until due, when the next probe may start.
func (tx *tx) scheduleProbe(runtime string, due record.Time, cause string) {
	tx.execSQL(`UPDATE incidents SET due = $2, probe = '' WHERE runtime = $1`, runtime, due)
	tx.holdThreads(runtime, due, cause)
}

func (tx *tx) holdThreads(runtime string, until record.Time, cause string) {
	tx.updateUnlockedThreads(`state = 'waiting', reason = 'back-off', due = $2, error = $3`,
		`runtime = $1 AND state = 'pending' AND reason = '' OR `+whereHeld, runtime, until, jsonColumn{policy.NewOutageFailure(cause)})
	tx.notifyOnCommit(QueueTopic)
}

// applyOutage makes t wait if its runtime has an outage and t is not the probe, and reports whether it did.
// If a probe is due and a worker is claiming t, t may become that probe.
func (tx *tx) applyOutage(t *thread) bool {
	i := tx.findIncident(t.runtime)
	if i == nil || i.due == 0 || i.probe == t.id {
		return false
	}
	until := i.due
	if until <= tx.getTime() {
		if t.worker == "" || tx.acquireProbe(t, i) {
			return false
		}
		until = tx.getTime().Add(policy.ProbePreferencePeriod)
	}
	t.failure = policy.NewOutageFailure(i.message)
	tx.releaseThread(t, record.StateWaiting, record.WaitBackoff, until)
	return true
}

// acquireProbe makes t the probe that is due, and reports whether it did. The threads
// take turns, so that one that fails for its own reasons cannot prolong an outage.
func (tx *tx) acquireProbe(t *thread, i *incident) bool {
	now := tx.getTime()
	if now < i.due.Add(policy.ProbePreferencePeriod) && tx.hasRows(`SELECT 1 FROM threads
		WHERE state = 'pending' AND reason = '' AND queue = $1 AND runtime = $2 AND last_failed_at < $3`, t.queue, t.runtime, t.counters.LastFailedAt) {
		return false
	}
	timeoutAt := now.Add(policy.ProbeTimeout)
	if tx.execSQL(`UPDATE incidents SET due = $3, probe = $4, probe_count = probe_count + 1 WHERE runtime = $1 AND due = $2`,
		t.runtime, i.due, timeoutAt, t.id) == 0 {
		return false
	}
	tx.holdThreads(t.runtime, timeoutAt, i.message)
	return true
}
