package store

// This file maps the messages table.

import (
	"cmp"
	"maps"
	"math"
	"reflect"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// noLimit makes loadMessages return all messages.
const noLimit = math.MaxInt32

// A message is a row of the messages table, without its prompt, files and feedback.
type message struct {
	id               string
	run              string // the id of the last run that processed it
	reason           string // why it waits until due
	due              record.Time
	phase            record.Phase // of its active or next run
	seq              int64        // of its user-message event
	isScript         bool
	isFresh          bool // its first run starts a new session
	hasPrerequisites bool // it needs a thread that has not succeeded
	settings         record.Settings
	env              map[string]string
}

func (m *message) getFields() []any {
	return []any{&m.id, &m.run, &m.reason, &m.phase, &m.seq, &m.due, &m.isScript, &m.isFresh, jsonColumn{&m.settings}, jsonColumn{&m.env}, &m.hasPrerequisites}
}

// getRuntime returns the runtime of the message's next run.
func (m *message) getRuntime() string { return policy.SelectRuntime(m.phase, m.settings) }

// hasSameConfig reports whether one process could serve both messages.
func (m *message) hasSameConfig(other *message) bool {
	return reflect.DeepEqual(m.settings, other.settings) && maps.Equal(m.env, other.env)
}

// loadMessages returns the first limit messages of t that are in state.
func (tx *tx) loadMessages(t *thread, state string, limit int) []*message {
	rows := tx.queryRows(`SELECT id, run, reason, phase, seq, due, is_script, is_fresh, settings, env,
			EXISTS (SELECT 1 FROM needs WHERE needs.thread = m.thread AND needs.message = m.id)
		FROM messages m WHERE thread = $1 AND state = $2 ORDER BY seq LIMIT $3`, t.id, state, limit)
	return collectRows(rows, (*message).getFields)
}

// findFirstMessage returns the first message of t that is in state, or nil.
func (tx *tx) findFirstMessage(t *thread, state string) *message {
	return cmp.Or(tx.loadMessages(t, state, 1)...)
}

// changeMessageStates moves all messages of t from one state to another, and returns their number.
func (tx *tx) changeMessageStates(t *thread, from, to string) int64 {
	return tx.execSQL(`UPDATE messages SET state = $3 WHERE thread = $1 AND state = $2`, t.id, from, to)
}

// delayStreamingMessages sets the wait that applies when the messages become pending again. An until of 0 clears it.
func (tx *tx) delayStreamingMessages(t *thread, reason string, until record.Time) {
	tx.execSQL(`UPDATE messages SET reason = $2, due = $3 WHERE thread = $1 AND state = 'streaming'`, t.id, reason, until)
}
