package adapter

// This file tracks a turn's approval requests and denials.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

type approvalRequest struct {
	record.Denial // the denial to record if the request is denied
	approvalID    string
	resolved      bool
	ruleFields    record.Event // the fields that permission rules need and that Denial lacks
}

func newDenial(event record.Event) record.Denial {
	target := textutil.TruncateUTF8(cmp.Or(event.Target, event.Question), maxRawDataBytes)
	return record.Denial{
		ToolCallID: event.ToolCallID,
		ToolName:   event.ToolName,
		Action:     event.Action,
		Target:     strings.Clone(target), // The copy lets the untruncated string be freed.
	}
}

// HasOpenRequest reports whether a request is waiting for its answer.
func (t *Turn) HasOpenRequest() bool { return t.openRequestCount > 0 }

// RequestApproval emits an approval-request, and returns the approval ID that its answer
// will have. For a question, set event.Questions. For a plan, set event.Text.
func (t *Turn) RequestApproval(event record.Event) string {
	t.totalRequestCount++
	t.openRequestCount++
	event.Kind = record.KindApprovalRequest
	event.Type = cmp.Or(event.Type, record.RequestTool)
	event.ApprovalID = fmt.Sprintf("%s.%d", t.Start.Run, t.totalRequestCount)
	if len(event.Questions) > 0 {
		event.Question = event.Questions[0].Question
		event.Options = event.Questions[0].Options
	}
	if len(event.Questions) == 1 {
		event.Questions = nil
	}
	t.appendEvent(event)
	truncated := t.events[len(t.events)-1].Truncated
	t.requests = append(t.requests, &approvalRequest{
		Denial:     newDenial(event),
		approvalID: event.ApprovalID,
		ruleFields: record.Event{Type: event.Type, Targets: event.Targets, Truncated: truncated},
	})
	return event.ApprovalID
}

// ResolveRequest records the verdict on a request, and reports whether the request was open.
// Spawn and normalize call it for each answer, so a Reader does not need to.
func (t *Turn) ResolveRequest(approvalID string, verdict record.Verdict) bool {
	index := slices.IndexFunc(t.requests, func(request *approvalRequest) bool {
		return request.approvalID == approvalID && !request.resolved
	})
	if index < 0 {
		return false
	}
	request := t.requests[index]
	request.resolved = true
	t.openRequestCount--
	if verdict.Decision == record.DecisionDeny && verdict.By != record.ByRunEnd {
		request.By = verdict.By
		t.Denials = append(t.Denials, request.Denial)
		t.deniedRequests = append(t.deniedRequests, request)
	}
	return true
}

// GetDeniedRequest returns the fields of the request that led to denial, which is an
// element of t.Denials.
func (t *Turn) GetDeniedRequest(denial record.Denial) record.Event {
	var event record.Event
	for _, request := range t.deniedRequests {
		if request.Denial == denial {
			event = request.ruleFields
			break
		}
	}
	event.ToolName = denial.ToolName
	event.Action = denial.Action
	event.Target = denial.Target
	return event
}

// WithdrawRequest closes a request that the agent is no longer waiting for.
func (t *Turn) WithdrawRequest(approvalID string) {
	verdict := record.Verdict{Decision: record.DecisionDeny, By: record.ByRunEnd}
	if t.ResolveRequest(approvalID, verdict) {
		t.Emit(record.KindApprovalResolved, record.Event{ApprovalID: approvalID, Verdict: verdict})
	}
}

// RecordDenial records a tool call that the runtime reports as denied, unless a denial of
// that call is already recorded, for example by ResolveRequest. denial.By defaults to
// record.ByNobody, and the other empty fields are copied from the tool call.
func (t *Turn) RecordDenial(denial record.Denial) {
	isSameCall := func(other record.Denial) bool { return other.ToolCallID == denial.ToolCallID }
	if denial.ToolCallID != "" && slices.ContainsFunc(t.Denials, isSameCall) {
		return
	}
	if call := t.toolCalls[denial.ToolCallID]; call != nil {
		denial.ToolName = cmp.Or(denial.ToolName, call.ToolName)
		denial.Action = cmp.Or(denial.Action, call.Action)
		denial.Target = cmp.Or(denial.Target, call.Target)
	}
	denial.By = cmp.Or(denial.By, record.ByNobody)
	t.Denials = append(t.Denials, denial)
}
