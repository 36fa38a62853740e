package store

import (
	"context"
	"slices"
	"strings"

	"convoy/lib/record"
)

// A Conversation is what the built-in agent has recorded in a thread.
type Conversation struct {
	Session string  // the thread's id
	Message string  // the id of the message that the run's steps belong to
	Steps   []*Step // oldest first; Replayed marks those whose events this run must emit again
}

// GetConversation returns all prompts, model responses and tool results of the run's message.
// It adds the newest ones of earlier messages while the total size is at most maxBytes, back to the last --fresh.
func (db *DB) GetConversation(ctx context.Context, runID string, maxBytes int) (conversation Conversation, err error) {
	err = db.withActiveRun(ctx, asyncCommit, runID, func(tx *tx, t *thread, r *run) {
		conversation = Conversation{Session: t.id, Message: tx.findStepMessageID(t)}
		remainingBytes := maxBytes
		var step Step
		var isRetracted bool
		tx.queryRows(`SELECT `+stepColumns+`, output, EXISTS (SELECT 1 FROM runs WHERE id = steps.run AND retracted <> 0) FROM steps
			WHERE thread = $1 AND state = 'completed' AND type IN ('prompt', 'model', 'tool') AND message IN (SELECT id FROM messages WHERE thread = $1
				AND seq >= (SELECT COALESCE(MAX(seq), 0) FROM messages WHERE thread = $1 AND is_fresh AND run <> ''))
			ORDER BY seq DESC`, t.id).
			scanEach(append(step.getFieldsWithOutput(), &isRetracted), func() bool {
				isCurrentMessage := step.Message == conversation.Message
				if !isCurrentMessage && (r.phase == record.PhaseReview || strings.HasPrefix(step.Message, reviewStepPrefix)) {
					return true // a reviewer shares no conversation
				}
				remainingBytes -= step.Bytes
				if remainingBytes < 0 && !isCurrentMessage {
					return false
				}
				step.Replayed = isRetracted && isCurrentMessage
				conversation.Steps = append(conversation.Steps, new(step))
				return true
			})
		slices.Reverse(conversation.Steps)
		for _, step := range conversation.Steps {
			if step.Replayed {
				tx.execSQL(`UPDATE steps SET run = $2 WHERE id = $1`, step.ID, r.id)
			}
		}
	})
	return conversation, err
}
