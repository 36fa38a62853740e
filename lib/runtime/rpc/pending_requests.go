package rpc

import (
	"slices"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// PendingRequests tracks the unanswered requests in both directions, for a reader.
// T is the data that a driver needs to answer one of the agent's requests.
type PendingRequests[T any] struct {
	Turn          *adapter.Turn
	StdinRecorded bool         // a stdin line has been seen; bare output has none
	Open          []Request[T] // the agent's requests

	clientMethods map[string]string // the method of each of the client's requests, by ID
}

// A Request is a request from the agent that is waiting for a verdict.
type Request[T any] struct {
	ID         record.RawJSON
	ApprovalID string
	ToolCallID string
	Detail     T
}

// RecordSentLine updates the pending requests from a line that was written to the agent's stdin.
func (p *PendingRequests[T]) RecordSentLine(line []byte) {
	p.StdinRecorded = true
	var head Head
	if record.Unmarshal(line, &head) != nil {
		return
	}
	switch {
	case head.IsRequest():
		if p.clientMethods == nil {
			p.clientMethods = map[string]string{}
		}
		p.clientMethods[string(head.ID)] = head.Method
	case head.IsResponse():
		p.Withdraw(head.ID)
	}
}

// MatchResponse removes the client's request with the given id and returns its method.
// It returns "" if no such request was recorded.
func (p *PendingRequests[T]) MatchResponse(id record.RawJSON) string {
	method := p.clientMethods[string(id)]
	delete(p.clientMethods, string(id))
	return method
}

// RequestApproval emits event as an approval-request for the agent's request id.
func (p *PendingRequests[T]) RequestApproval(id record.RawJSON, event record.Event, detail T) {
	approvalID := p.Turn.RequestApproval(event)
	p.Open = append(p.Open, Request[T]{ID: id, ApprovalID: approvalID, ToolCallID: event.ToolCallID, Detail: detail})
}

// Find returns the open request that has approvalID.
func (p *PendingRequests[T]) Find(approvalID string) (Request[T], bool) {
	for _, request := range p.Open {
		if request.ApprovalID == approvalID {
			return request, true
		}
	}
	return Request[T]{}, false
}

// Withdraw closes the agent's request id. A request that already has a verdict keeps it.
func (p *PendingRequests[T]) Withdraw(id record.RawJSON) {
	p.Open = slices.DeleteFunc(p.Open, func(request Request[T]) bool {
		if string(request.ID) != string(id) {
			return false
		}
		p.Turn.WithdrawRequest(request.ApprovalID)
		return true
	})
}

// WithdrawAll closes all of the agent's requests. It is called when a turn has ended.
func (p *PendingRequests[T]) WithdrawAll() {
	for _, request := range p.Open {
		p.Turn.WithdrawRequest(request.ApprovalID)
	}
	p.Open = nil
}

// InferVerdicts resolves the requests of a tool call according to whether the call was
// denied. It applies only to bare output, which does not include the client's answers.
func (p *PendingRequests[T]) InferVerdicts(toolCallID string, denied bool) {
	if p.StdinRecorded {
		return
	}
	verdict := record.Verdict{Decision: record.DecisionAllow, By: record.ByUser}
	if denied {
		verdict.Decision = record.DecisionDeny
	}
	p.Open = slices.DeleteFunc(p.Open, func(request Request[T]) bool {
		if request.ToolCallID != toolCallID {
			return false
		}
		if p.Turn.ResolveRequest(request.ApprovalID, verdict) {
			p.Turn.Emit(record.KindApprovalResolved, record.Event{ApprovalID: request.ApprovalID, Verdict: verdict})
		}
		return true
	})
}
