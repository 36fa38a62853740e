package store

// This file applies a sender's choice of session: --session and --fresh.

import "convoy/lib/exitcode"

// checkSessionUnused returns an error if a thread other than t has the session with this id.
// Two threads in one session would each see the other's turns, and could run at the same time.
func (tx *tx) checkSessionUnused(t *thread, id string) error {
	var owner string
	if id == "" || !tx.queryRows(`SELECT t.name FROM sessions s JOIN threads t ON t.id = s.thread WHERE s.id = $1 AND t.id <> $2`, toBlob(id), t.id).
		scanOne(&owner) {
		return nil
	}
	return exitcode.Conflict.Errorf("--session %s: thread %s uses this session", sanitizeText(id), owner).
		Hintf("-t %s continues it, and --fork %s begins a new thread from it", owner, owner)
}

// applyFreshSession deletes the sessions of t if m was sent with --fresh, and is starting its first run.
func (tx *tx) applyFreshSession(t *thread, m *message) {
	if m.isFresh && m.run == "" {
		tx.execSQL(`DELETE FROM sessions WHERE thread = $1`, t.id)
	}
}
