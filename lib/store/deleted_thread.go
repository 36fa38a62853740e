package store

// This file holds what remains of a deleted thread: the usage of its runs, so that totals never
// decrease, and the hashes of its idempotency keys, so that its messages are not queued again.

import (
	"crypto/sha256"
	"encoding/hex"

	"convoy/lib/record"
)

// runUsageColumns are the columns that the tables runs and deleted_runs share.
const runUsageColumns = `created, runtime, input_tokens, cached_tokens, output_tokens, cost, cost_incomplete`

func hashIdempotencyKey(key string) string {
	hash := sha256.Sum256([]byte(key))
	return hex.EncodeToString(hash[:])
}

// retainUsageAndKeys must precede the deletion of t. Its unfinished messages count as cancelled.
func (tx *tx) retainUsageAndKeys(t *thread) {
	tx.execSQL(`INSERT INTO deleted_runs (`+runUsageColumns+`) SELECT `+runUsageColumns+` FROM runs WHERE thread = $1`, t.id)
	rows := tx.queryRows(`SELECT id, key, created, CASE WHEN state = 'pending' THEN 'cancelled' ELSE state END
		FROM messages WHERE thread = $1 AND key <> ''`, t.id)
	for _, m := range collectRows(rows, func(m *Message) []any { return []any{&m.Message, &m.Key, &m.At, &m.State} }) {
		tx.execSQL(`INSERT INTO deleted_keys (hash, message, thread_name, queue, created, state) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (hash) DO NOTHING`, hashIdempotencyKey(m.Key), m.Message, t.name, t.queue, m.At, m.State)
	}
}

// findMessageByKey returns the message that has used the key of draft, or nil.
// The prompt of a deleted message is unknown, so it gets that of draft.
func (tx *tx) findMessageByKey(draft *Draft) *Message {
	if existing := tx.queryMessages(`WHERE m.key = $1 AND m.key <> ''`, draft.Key); len(existing) > 0 {
		return existing[0]
	}
	m := &Message{Head: record.Head{Kind: KindMessage}, Key: draft.Key, Prompt: draft.Prompt, Deleted: true}
	found := tx.queryRows(`SELECT message, thread_name, queue, created, state FROM deleted_keys WHERE hash = $1`, hashIdempotencyKey(draft.Key)).
		scanOne(&m.Message, &m.Thread, &m.Queue, &m.At, &m.State)
	if !found {
		return nil
	}
	return m
}

// findDeletedMessageState returns the final state of a deleted message that had a key, or "".
func (tx *tx) findDeletedMessageState(messageID string) (state string) {
	tx.queryRows(`SELECT state FROM deleted_keys WHERE message = $1`, sanitizeText(messageID)).scanOne(&state)
	return state
}

// DescribeDeletion explains why nothing was queued for the key of the deleted message m.
func (m *Message) DescribeDeletion() string {
	return "key " + m.Key + " was used by a " + m.State + " message of the deleted thread " + m.Thread + ", so nothing is queued"
}
