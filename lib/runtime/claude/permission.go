package claude

// This file converts Claude's permission requests and denials to events.

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxDenialTargetBytes limits the target of a recorded denial.
const maxDenialTargetBytes = 16 << 10

// A permissionRequest is a request from Claude that is waiting for an answer.
type permissionRequest struct {
	toolCall
	approvalID string
}

// describePermissionRequest is like describeToolCall, except that the target of a search is
// its directory, because the permission depends on that. A glob that can match outside its
// directory has no target.
func describePermissionRequest(call toolCall) (record.Event, toolArguments) {
	event, args := describeToolCall(call)
	if event.Action == record.ActionSearch {
		event.Target = cmp.Or(args.Path, ".")
		if call.ToolName == "Glob" && canEscapeDirectory(args.Pattern) {
			event.Target = ""
		}
	}
	return event, args
}

// canEscapeDirectory reports whether a glob pattern contains ".." or "~", or whether the
// pattern or one of its {a,b} alternatives is an absolute path.
func canEscapeDirectory(pattern string) bool {
	for _, substring := range []string{"..", "~", "{/", ",/"} {
		if strings.Contains(pattern, substring) {
			return true
		}
	}
	return strings.HasPrefix(pattern, "/")
}

// handleControlRequest reports whether line is a can_use_tool request, which is the only
// subtype that Convoy supports. The driver responds to any other request with an error.
func (r *reader) handleControlRequest(line *outputLine) bool {
	if line.Request.Subtype != "can_use_tool" {
		if r.driver != nil {
			r.driver.sendResponse(controlResponse{Subtype: "error", RequestID: line.RequestID, Error: "not supported by this host"})
		}
		return false
	}
	call := line.Request.toolCall
	event, args := describePermissionRequest(call)
	switch {
	case call.ToolName == "ExitPlanMode":
		event.Type = record.RequestPlan
		event.Text = args.Plan
	case call.ToolName == "AskUserQuestion" && len(args.Questions) > 0:
		event.Type = record.RequestQuestion
		for _, question := range args.Questions {
			event.Questions = append(event.Questions, question.ToRecord())
		}
	}
	approvalID := r.turn.RequestApproval(event)
	r.openRequests[line.RequestID] = permissionRequest{toolCall: call, approvalID: approvalID}
	r.deniedBy[call.ToolUseID] = record.ByUser
	return true
}

func (r *reader) withdrawRequest(requestID string) {
	if request, ok := r.openRequests[requestID]; ok {
		delete(r.openRequests, requestID)
		r.deniedBy[request.ToolUseID] = record.ByRunEnd
		r.turn.WithdrawRequest(request.approvalID)
	}
}

// handlePermissionDenied records a call that Claude denied without a request.
func (r *reader) handlePermissionDenied(line *outputLine) {
	isRule := line.DecisionReason == "rule" || line.DecisionReason == "subcommandResults"
	hasRuleText := slices.ContainsFunc(line.Message.Content, func(block contentBlock) bool {
		return strings.HasPrefix(block.Text, "Permission to use ") && strings.HasSuffix(block.Text, " has been denied.")
	})
	// Without a host, Claude also denies a call that matches an "ask" rule, with another text.
	if line.DecisionReason == "hook" || isRule && (hasRuleText || r.promptSent) {
		r.deniedBy[line.ToolUseID] = record.ByRule
	}
	r.recordDenial(toolCall{ToolName: line.ToolName, ToolUseID: line.ToolUseID})
}

// recordDenial records that call was denied. If spawn answered the request, the Turn already
// has a denial with the exact "by" value, and keeps that one.
func (r *reader) recordDenial(call toolCall) {
	deniedBy := r.deniedBy[call.ToolUseID]
	if deniedBy == record.ByRunEnd {
		return
	}
	event, _ := describePermissionRequest(call)
	if r.inPlanMode && event.Action == record.ActionEdit {
		deniedBy = record.ByMode
	}
	r.turn.RecordDenial(record.Denial{
		ToolCallID: call.ToolUseID,
		ToolName:   call.ToolName,
		Action:     event.Action,
		Target:     textutil.TruncateUTF8(event.Target, maxDenialTargetBytes),
		By:         cmp.Or(deniedBy, record.ByNobody),
	})
}
