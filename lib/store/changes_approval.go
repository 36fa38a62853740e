package store

// This file stores the wait for a user's approval of changes to protected files. The messages
// stay pending without a deadline, so only an answer or a cancel ends the wait.

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

// getChangesRequestID returns the id of the request that follows the run runID.
func getChangesRequestID(runID string) string { return runID + ".changes" }

// openChangesRequest stores request, which follows the ended run r, and makes the streaming messages wait for it.
func (tx *tx) openChangesRequest(t *thread, r *run, request *record.Event) {
	request.Head = record.Head{Kind: record.KindApprovalRequest, Run: r.id}
	request.ApprovalID = getChangesRequestID(r.id)
	request.Durable = true
	tx.execSQL(`INSERT INTO approvals VALUES ($1, $2, '', $3, $4, '', '', $5)`,
		request.ApprovalID, t.id, tx.getTime(), Forever, jsonColumn{request})
	tx.logEvent(t, r.id, request)
	tx.delayStreamingMessages(t, record.WaitApproval, Forever)
}

// answerChangesRequest completes the messages that wait for answer, or moves them to their next phase.
func (tx *tx) answerChangesRequest(t *thread, request, answer *record.Event) {
	rowCount := tx.execSQL(`UPDATE messages SET state = 'streaming', reason = '', due = 0 WHERE thread = $1 AND state = 'pending' AND run = $2`,
		t.id, request.Run)
	if r := tx.findRun(request.Run); r != nil && rowCount > 0 {
		tx.applyDecision(t, r, policy.DecideAnswer(tx.gatherDecisionInput(t, r, false), answer.Verdict, answer.Text))
	}
}

// closeObsoleteChangesRequest closes the request of t if its messages were cancelled. first is
// the first pending message of t, or nil.
func (tx *tx) closeObsoleteChangesRequest(t *thread, first *message) {
	if t.reason != record.WaitApproval || first != nil && first.reason == record.WaitApproval {
		return
	}
	if request := tx.findOldestOpenRequest(t); request != nil {
		tx.resolveApproval(t, "", request.ApprovalID, record.Verdict{Decision: record.DecisionDeny, By: record.ByRunEnd}, "")
	}
}
