package codex

import (
	"cmp"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// The methods of the requests that need a verdict.
const (
	methodCommandApproval     = "item/commandExecution/requestApproval"
	methodPatchApproval       = "item/fileChange/requestApproval"
	methodPermissionsApproval = "item/permissions/requestApproval"
	methodUserInput           = "item/tool/requestUserInput"
	methodMCPElicitation      = "mcpServer/elicitation/request"
)

// An approvalParams holds the parameters of a request that needs a verdict.
type approvalParams struct {
	method string

	ThreadID    string         `json:"threadId"`
	ItemID      string         `json:"itemId"`
	Reason      string         `json:"reason"`
	Kind        string         `json:"kind"`
	Command     string         `json:"command"`
	Cwd         string         `json:"cwd"`
	GrantRoot   string         `json:"grantRoot"`
	Permissions record.RawJSON `json:"permissions"`
	Additional  *struct{}      `json:"additionalPermissions"`
	Network     *struct {
		Host string `json:"host"`
	} `json:"networkApprovalContext"`
	Questions []struct {
		ID string `json:"id"`
		adapter.Question
	} `json:"questions"`
	Server  string `json:"serverName"`
	Message string `json:"message"`
}

// handleRequest emits an approval-request for m, and reports whether m needs a verdict. A request
// that grants more than one command or one patch gets the action "other" and its own tool name, so
// that a rule for the command or patch alone does not match it.
func (r *reader) handleRequest(m *message, line []byte) bool {
	var typed struct {
		Params approvalParams `json:"params"`
	}
	var raw struct {
		Params record.RawJSON `json:"params"`
	}
	if record.Unmarshal(line, &typed) != nil || record.Unmarshal(line, &raw) != nil {
		return false
	}
	q := typed.Params
	q.method = m.Method
	c := cmp.Or(r.toolCalls[q.ItemID], &toolCall{})
	newBroadEvent := func(name, target string) record.Event {
		return record.Event{
			ToolName:  name,
			Action:    record.ActionOther,
			Target:    target,
			InputJSON: string(raw.Params),
			Diff:      c.input.Diff,
		}
	}
	var e record.Event
	switch {
	case q.method == methodCommandApproval && q.Network != nil:
		e = newBroadEvent("network_access", q.Network.Host)
	case q.method == methodCommandApproval && q.Additional != nil:
		e = newBroadEvent("additional_permissions", stripShellWrapper(q.Command))
	case q.method == methodCommandApproval && (q.Command == "" || q.Kind != "" && q.Kind != "command"):
		e = newBroadEvent(cmp.Or(q.Kind, "exec_command"), q.Command)
	case q.method == methodCommandApproval:
		e = NewCommandEvent(q.Command, q.Cwd)
		e.Target = adapter.FormatCommandTarget(r.turn.Start.Cwd, q.Cwd, e.Target)
	case q.method == methodPatchApproval && (q.GrantRoot != "" || c.input.Target == ""):
		e = newBroadEvent("write_access", q.GrantRoot)
	case q.method == methodPatchApproval:
		e = c.input
	case q.method == methodPermissionsApproval:
		e = newBroadEvent("request_permissions", string(q.Permissions))
	case q.method == methodMCPElicitation:
		e = newBroadEvent(q.Server, q.Message)
	case q.method == methodUserInput:
		e.Type = record.RequestQuestion
		for _, question := range q.Questions {
			e.Questions = append(e.Questions, question.ToRecord())
		}
	default:
		return false
	}
	e.ToolCallID = q.ItemID
	e.ParentToolCallID = r.getParentCallID(q.ThreadID)
	e.Text = q.Reason
	c.approvalRequested = true
	r.pendingRequests.RequestApproval(m.ID, e, q)
	return true
}

// handleRequestResolved handles Codex's notification that request id is no longer pending. Bare
// output does not include the reply, so the verdict is inferred when the tool call ends, or assumed
// to be "allow" if no tool call is open.
func (r *reader) handleRequestResolved(id record.RawJSON) {
	if r.pendingRequests.StdinRecorded {
		r.pendingRequests.Withdraw(id)
		return
	}
	for _, pending := range r.pendingRequests.Open {
		if string(pending.ID) == string(id) && r.toolCalls[pending.ToolCallID] == nil {
			r.pendingRequests.InferVerdicts(pending.ToolCallID, false)
			return
		}
	}
}

// The results with which Convoy replies to these requests.
type (
	decisionResult struct {
		Decision string `json:"decision"`
	}
	permissionsResult struct {
		Permissions record.RawJSON `json:"permissions"`
		Scope       string         `json:"scope"`
	}
	elicitationResult struct {
		Action  string   `json:"action"`
		Content struct{} `json:"content"`
	}
	userInputResult struct {
		Answers map[string]questionAnswer `json:"answers"`
	}
	questionAnswer struct {
		Answers []string `json:"answers"`
	}
)

// buildReply converts v to the result that Codex expects. No grant outlasts the turn.
func (q approvalParams) buildReply(v record.Verdict) any {
	decision := "decline"
	if v.IsAllowed() {
		decision = "accept"
	}
	switch q.method {
	case methodPermissionsApproval:
		if !v.IsAllowed() || len(q.Permissions) == 0 {
			q.Permissions = record.RawJSON("{}")
		}
		return &permissionsResult{Permissions: q.Permissions, Scope: "turn"}
	case methodMCPElicitation:
		return &elicitationResult{Action: decision}
	case methodUserInput:
		result := &userInputResult{Answers: map[string]questionAnswer{}}
		for i, question := range q.Questions {
			if v.IsAllowed() && i < len(v.Answers) {
				result.Answers[question.ID] = questionAnswer{Answers: v.Answers[i : i+1]}
			}
		}
		return result
	}
	return &decisionResult{Decision: decision}
}
