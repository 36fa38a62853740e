package store

import (
	"cmp"
	"context"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A MessageResult is the status of a message, for callers that wait for it.
type MessageResult struct {
	Done      bool // the message has a final state, or its thread is dead
	Succeeded bool
	Deleted   bool // its thread has been deleted, so it has no run-end

	// End is the run-end of its last turn or fix, with the outcome and the error of the message as a
	// whole. LastEnd is that of its last run in any phase, as stored. Both are nil if it has no run.
	End, LastEnd *record.RunEnd
}

// GetMessageResult returns the current status of a message.
func (db *DB) GetMessageResult(ctx context.Context, messageID string) (result MessageResult, err error) {
	err = db.runQueries(ctx, func(tx *tx) { result = tx.loadMessageResult(messageID) })
	return result, err
}

func (tx *tx) loadMessageResult(messageID string) MessageResult {
	var state, threadState, threadName, runID string
	var threadFailure *record.Failure
	found := tx.queryRows(`SELECT m.state, t.state, t.name, t.error, m.run FROM messages m JOIN threads t ON t.id = m.thread WHERE m.id = $1`,
		sanitizeText(messageID)).scanOne(&state, &threadState, &threadName, jsonColumn{&threadFailure}, &runID)
	if !found {
		state = tx.findDeletedMessageState(messageID)
	}
	if state == "" {
		tx.setError(exitcode.NoResult.Errorf("no message %q", textutil.TruncateUTF8(messageID, maxNameBytes)))
	}
	isActive := state == record.StatePending || state == record.StateStreaming
	result := MessageResult{
		Done:      !isActive || threadState == record.StateDead,
		Succeeded: state == record.StateCompleted,
		Deleted:   !found,
	}
	if !result.Done {
		return result
	}
	lastRun := tx.findRun(runID)
	if lastRun == nil || lastRun.end == nil {
		return result
	}
	if threadState != record.StateDead {
		threadFailure = nil // it belongs to a later message, if any
	}
	result.LastEnd = lastRun.end
	result.End = new(*cmp.Or(tx.findAnswerEnd(lastRun), lastRun.end))
	result.End.Thread = threadName
	applyMessageOutcome(result.End, lastRun.end, state, threadFailure)
	return result
}

// findAnswerEnd returns the run-end of the last turn or fix up to r, or nil.
func (tx *tx) findAnswerEnd(r *run) (end *record.RunEnd) {
	if policy.IsAgent(r.phase) {
		return r.end
	}
	tx.queryRows(`SELECT run_end FROM runs WHERE thread = $1 AND created <= $2 AND phase IN `+agentPhasesSQL+`
		ORDER BY created DESC, id DESC LIMIT 1`, r.thread, r.created).scanOne(jsonColumn{&end})
	return end
}

// applyMessageOutcome gives end the outcome of a finished message that is in state, and whose last run ended with lastEnd.
func applyMessageOutcome(end, lastEnd *record.RunEnd, state string, threadFailure *record.Failure) {
	end.Unchecked, end.Unreviewed, end.Unmerged = false, false, false
	switch {
	case state == record.StateCompleted:
		end.Outcome = record.Succeeded
		end.Error = nil
	case end.Run == lastEnd.Run && (end.Outcome == record.Failed || end.Outcome == record.Cancelled):
		// The run's own end says why.
	case state == record.StateCancelled:
		end.Outcome = record.Cancelled
		end.Why = lastEnd.Why
		end.Error = nil
	default:
		end.Outcome = record.Failed
		end.Error = cmp.Or(threadFailure, lastEnd.Error)
	}
}

// WaitForMessage blocks until the message's result is Done.
func (db *DB) WaitForMessage(ctx context.Context, messageID string) (result MessageResult, err error) {
	err = db.WatchTopic(ctx, QueueTopic, func() (bool, error) {
		result, err = db.GetMessageResult(ctx, messageID)
		return result.Done, err
	})
	return result, err
}
