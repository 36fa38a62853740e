package web

import (
	"convoy/lib/record"
	"convoy/lib/store"
)

// An approvalCard is the data of the template "approval": an open request that a user can answer.
type approvalCard struct {
	*store.Approval
	Admin          bool
	ShowThreadName bool
}

// ListQuestions returns the request's questions, whether it has one or several.
func (c approvalCard) ListQuestions() []record.Question {
	if len(c.Questions) > 0 {
		return c.Questions
	}
	return []record.Question{{Question: c.Question, Options: c.Options}}
}

// loadApprovalCards returns the open requests of threadID, or of all threads if it is "", up to the row limit.
func (r *pageRequest) loadApprovalCards(threadID string) ([]approvalCard, error) {
	approvals, err := r.db.ListApprovals(r.ctx, store.Filter{Thread: threadID})
	if err != nil {
		return nil, err
	}
	var cards []approvalCard
	for _, approval := range approvals[:min(len(approvals), r.getRowLimit())] {
		cards = append(cards, approvalCard{Approval: approval, Admin: r.Admin, ShowThreadName: threadID == ""})
	}
	return cards, nil
}
