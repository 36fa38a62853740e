package agent

// This file decides whether a tool call may run, and asks the user when no rule decides.

import (
	"cmp"
	"context"
	"strings"

	"convoy/lib/agent/chat"
	"convoy/lib/agent/tool"
	"convoy/lib/execution/permission"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/workflow"
)

// newApprovalRequest describes call for permission rules and for the user.
func newApprovalRequest(call chat.Call) record.Event {
	action, target := tool.DescribeCall(call.Function.Name, call.Function.Arguments)
	return record.Event{
		Type:       record.RequestTool,
		ToolCallID: call.ID,
		ToolName:   call.Function.Name,
		InputJSON:  call.Function.Arguments,
		Action:     action,
		Target:     cmp.Or(target, call.Function.Name),
	}
}

// decidePermission returns the verdict on call, or false if a user must decide.
func (t *turn) decidePermission(call chat.Call) (record.Verdict, bool) {
	allow := record.Verdict{Decision: record.DecisionAllow}
	resolved, err := t.resolveTool(call)
	if err != nil {
		return allow, true // The call fails without running anything, so it needs no approval.
	}
	restrictedMode := t.Mode == record.ModeAsk || t.Mode == record.ModePlan
	if t.definition.NeedsApproval(resolved.Name) || (restrictedMode && !resolved.ReadOnly) {
		return permission.Decide(t.Settings, t.Grants, newApprovalRequest(call))
	}
	return allow, true
}

// requestApprovals opens an approval request for each call and stores the answers in calls.
// It returns errSuspended while any request is unanswered.
func (t *turn) requestApprovals(ctx context.Context, calls []toolCall) error {
	steps := make([]*store.Step, len(calls))
	for i, call := range calls {
		step, err := t.run.BeginStep(ctx, store.StepCall{
			Type:    record.StepApproval,
			Name:    "approve " + call.Function.Name,
			Digest:  workflow.HashCommand(t.conversation.lastStepID(), call.ID),
			Request: new(newApprovalRequest(call.Call)),
		})
		if err != nil {
			return err
		}
		steps[i] = step
	}
	for i, step := range steps {
		call := &calls[i]
		waitStatus, err := t.run.DB.AwaitStep(ctx, t.run.ID, step, store.StepWait{ExitsOnSuspend: true})
		if err != nil {
			return err
		}
		if waitStatus == store.WaitSuspended {
			return errSuspended
		}
		call.approval, err = workflow.DecodeAnswer(step)
		if err != nil {
			return err
		}
		if step.State == record.StepExpired && !t.IgnoreDenials {
			// The denial is emitted but not recorded, so that a retry can still execute the call.
			t.emitToolCall(call.Call)
			t.emitToolResult(call.Call, newDeniedResult(call.approval))
			return errApprovalExpired
		}
		if call.approval.Decision == record.DecisionAlways {
			request := newApprovalRequest(call.Call)
			t.Grants = append(t.Grants, record.Grant{Action: request.Action, Target: request.Target})
		}
	}
	return nil
}

// newDeniedResult returns the tool result that tells the model why its call was denied.
func newDeniedResult(approval record.Event) *entry {
	reason := "no user approved this call"
	switch approval.By {
	case record.ByUser:
		reason = "the user denied this call"
	case record.ByMode:
		reason = "this mode allows no changes"
	}
	return &entry{
		Message:  chat.Message{Content: strings.TrimSuffix(reason+": "+approval.Text, ": ")},
		Failed:   true,
		DeniedBy: approval.By,
	}
}
