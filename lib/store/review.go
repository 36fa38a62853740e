package store

// This file gathers what a review needs to know, and stores its verdict.

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

// reviewStepPrefix begins the message column of the steps that the built-in agent records as a reviewer.
const reviewStepPrefix = "review:"

// addReviewFacts completes task, whose messages are streaming in a review.
func (tx *tx) addReviewFacts(t *thread, task *policy.Task) {
	task.ThreadPrompts = tx.queryRows(`SELECT prompt FROM messages WHERE thread = $1 AND run <> '' AND state <> 'pending' ORDER BY seq`, t.id).
		collectStrings()
	task.LastCheck = tx.findLastCheckEnd(t, task.Settings)
	task.LastFailure = t.failure
}

// findLastCheckEnd returns the run-end of the last check or base-check of t, or nil if settings have no check.
func (tx *tx) findLastCheckEnd(t *thread, settings record.Settings) (end *record.RunEnd) {
	if settings.Check != "" {
		tx.queryRows(`SELECT run_end FROM runs WHERE thread = $1 AND phase IN `+checkPhasesSQL+`
			ORDER BY created DESC, after_seq DESC LIMIT 1`, t.id).scanOne(jsonColumn{&end})
	}
	return end
}

// updateReview stores the verdict of end, or clears an approval if the branch has changed since.
// It must be called before the branch state of t is updated.
func (t *thread) updateReview(end *record.RunEnd) {
	switch {
	case end.Verdict != "":
		t.review = sanitizeText(end.Verdict)
	case t.review == record.ReviewApproved && end.Commit != "" && end.Commit != t.branchState.Commit:
		t.review = ""
	}
}

// findReviewStepKey returns the message column for the steps of the active run of t, or "" unless
// that is a review. Each review has its own conversation, which only a suspended run passes on.
func (tx *tx) findReviewStepKey(t *thread) (key string) {
	if t.runtime == record.ShellRuntime || !tx.hasRows(`SELECT 1 FROM runs WHERE id = $1 AND phase = $2`, t.run, record.PhaseReview) {
		return ""
	}
	var runID string
	var end *record.RunEnd
	tx.queryRows(`SELECT id, run_end FROM runs WHERE thread = $1 AND id <> $2 ORDER BY created DESC, after_seq DESC`, t.id, t.run).
		scanEach([]any{&runID, jsonColumn{&end}}, func() bool { return end != nil && end.Outcome == record.Suspended })
	return reviewStepPrefix + runID
}
