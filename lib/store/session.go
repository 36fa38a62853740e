package store

// A thread has at most one session with each runtime.

import (
	"context"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// saveSession stores the session that t has with runtime. If its id has changed, its usage total is reset.
func (tx *tx) saveSession(t *thread, runtime, id, host string) {
	tx.execSQL(`INSERT INTO sessions VALUES ($1, $2, $3, $4, $5) ON CONFLICT (thread, runtime) DO UPDATE
		SET usage = CASE WHEN sessions.id = $3 THEN sessions.usage ELSE $5 END, id = $3, host = $4`,
		t.id, runtime, toBlob(id), host, toBlob("null"))
	t.lastRuntime = runtime
	if !t.pinned {
		t.host = host
	}
}

// finalizeSession stores the session of r, which has ended. If r could not resume the session,
// or the session is to be replaced, it deletes the session instead, and reports whether there was one.
func (tx *tx) finalizeSession(t *thread, r *run) (dropped bool) {
	end := r.end
	switch {
	case policy.IsReview(r.phase): // its session is never resumed
	case end.Error != nil && end.Error.Code == record.CodeSessionLost:
		return tx.execSQL(`DELETE FROM sessions WHERE thread = $1 AND runtime = $2`, t.id, r.runtime) > 0 || t.abandonSourceSession(r)
	case r.claimed && r.cancelReason == "" && policy.ShouldReplaceSession(end.Error, t.counters) && tx.discardSession(t, r):
		return true
	case end.SessionID != "" && end.Reason != record.ReasonSpawnError:
		tx.saveSession(t, r.runtime, end.SessionID, r.host)
		if end.UsageTotal != nil {
			tx.execSQL(`UPDATE sessions SET usage = $3 WHERE thread = $1 AND runtime = $2`, t.id, r.runtime, jsonColumn{end.UsageTotal})
		}
	case end.Outcome == record.Succeeded && policy.IsAgent(r.phase):
		t.lastRuntime = r.runtime
	}
	return false
}

// discardSession deletes the session in which r failed, so that the next run gets a summary,
// and logs a warning. It reports whether there was a session.
func (tx *tx) discardSession(t *thread, r *run) bool {
	if tx.execSQL(`DELETE FROM sessions WHERE thread = $1 AND runtime = $2`, t.id, r.runtime) == 0 && r.end.SessionID == "" {
		return false
	}
	t.lastRuntime = r.runtime
	warning := policy.ExplainSessionReplacement(r.end.Error)
	tx.logEvent(t, "", &record.Event{Head: record.Head{Kind: record.KindWarning}, Code: "session-replaced", Message: warning})
	return true
}

// A Session identifies a thread's conversation in an agent's own storage.
type Session struct{ ID, Host string }

// GetSession returns the session that the named thread has with runtime. Its ID is "" if there is none.
func (db *DB) GetSession(ctx context.Context, threadName, runtime string) (session Session, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		threadID := tx.resolveThreadID(threadName)
		tx.queryRows(`SELECT id, host FROM sessions WHERE thread = $1 AND runtime = $2`, threadID, runtime).scanOne(&session.ID, &session.Host)
	})
	return session, err
}
