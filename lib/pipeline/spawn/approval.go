package spawn

// This file answers an agent's approval requests, by rule or with a user's answer.

import (
	"slices"

	"convoy/lib/config/rule"
	"convoy/lib/execution/permission"
	"convoy/lib/record"
)

// decideRequest returns the verdict on request if a rule decides it or no user can answer.
// Otherwise it stores request in openRequests.
func (r *run) decideRequest(request record.Event) (verdict record.Verdict, decided bool) {
	if verdict, decided := permission.Decide(r.Settings, r.Grants, request); decided {
		return verdict, true
	}
	if !r.Follow || r.AskTimeoutMs < 0 {
		return record.Verdict{Decision: record.DecisionDeny, By: record.ByNobody}, true
	}
	if r.openRequests == nil {
		r.openRequests = map[string]record.Event{}
	}
	r.openRequests[request.ApprovalID] = request
	return record.Verdict{}, false
}

// handleUserAnswer emits answer and passes it to the driver, if its request is still open.
func (r *run) handleUserAnswer(answer record.Control) {
	request := r.openRequests[answer.ApprovalID]
	delete(r.openRequests, answer.ApprovalID)
	if !r.parser.Turn.ResolveRequest(answer.ApprovalID, answer.Verdict) {
		return
	}
	if answer.Decision == record.DecisionAlways && request.Type == record.RequestTool && !request.Truncated {
		for _, target := range rule.ListTargets(request) {
			r.Grants = append(slices.Clip(r.Grants), record.Grant{Action: request.Action, Target: target})
		}
	}
	r.emitAnswer(&answer)
	r.sendAnswerToDriver(answer)
}

func (r *run) emitAnswer(answer *record.Control) {
	answer.Head = r.allocateHead(record.KindAnswer)
	r.emitRecord(answer)
}

func (r *run) sendAnswerToDriver(answer record.Control) {
	if driver := r.agent.launch.Driver; driver != nil {
		driver.Answer(answer)
	}
}
