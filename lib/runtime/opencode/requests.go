package opencode

// This file converts OpenCode's permission requests and questions to approval-request events. An
// event's action and target must cover everything that approval would permit. A request that cannot
// be described that way gets the action "other".

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/record"
)

// A pendingRequest is a permission request or a question that the server is waiting on.
type pendingRequest struct {
	id, approvalID, session string
	call                    *toolCall
	properties              *properties // nil once the approval-request has been emitted
	allowlistEntry          *string     // the line to add to the shell's allowlist on approval
	questionCount           int         // 0 for a permission request
	sentReply               string      // Convoy's reply, once it is queued
	denialMessage           string      // the message to send to the agent, if the request was denied
}

func (q *pendingRequest) getReplyPath() string {
	if q.questionCount > 0 {
		return "/question/" + q.id + "/reply"
	}
	return "/permission/" + q.id + "/reply"
}

// handleRecordedRequest handles a line of stdin, which records an HTTP request of the driver.
func (r *reader) handleRecordedRequest(line []byte) {
	var n recordedRequest[reply]
	if record.Unmarshal(line, &n) != nil {
		return
	}
	if path, ok := strings.CutSuffix(n.Path, "/prompt_async"); ok {
		r.hasDriver = true
		r.setMainSession(strings.TrimPrefix(path, "/session/"))
	}
	for _, q := range r.requests {
		if q.getReplyPath() == n.Path {
			q.sentReply = cmp.Or(n.Body.Reply, replyOnce)
		}
	}
}

func (r *reader) findRequestIndex(id string) int {
	return slices.IndexFunc(r.requests, func(q *pendingRequest) bool { return q.id == id })
}

// maxPendingRequests limits the number of pending requests. A model normally makes only a few.
const maxPendingRequests = 1000

func (r *reader) handleRequest(p *properties, isQuestion bool) {
	if r.findRequestIndex(p.ID) >= 0 || len(r.requests) == maxPendingRequests {
		return
	}
	q := &pendingRequest{id: p.ID, session: p.SessionID, call: &toolCall{}, properties: p}
	if p.Tool.CallID != "" {
		q.call = r.getToolCall(p.Tool)
	}
	if isQuestion {
		q.questionCount = max(1, len(p.Questions))
	}
	q.call.approvalRequested = true
	r.requests = append(r.requests, q)
	// A request often arrives before the input of a pending tool call, and then waits for it.
	if q.call.input.ToolName == "" || q.call.input.Action != "" {
		r.emitApprovalRequest(q)
	}
}

// emitApprovalRequest emits the approval-request for q, unless it has been emitted already.
func (r *reader) emitApprovalRequest(q *pendingRequest) {
	p := q.properties
	c := q.call
	if p == nil {
		return
	}
	e := record.Event{Type: record.RequestQuestion, ToolName: "question"}
	for _, question := range p.Questions {
		e.Questions = append(e.Questions, question.ToRecord())
	}
	if q.questionCount == 0 {
		e = newPermissionEvent(p, c.input)
	}
	if e.Action == record.ActionCommand {
		q.allowlistEntry = &e.Target
	} else if p.Permission == "task" {
		// Starting a sub-agent needs approval only if its commands will not.
		q.allowlistEntry = new(anyLine)
	}
	e.ToolCallID = c.input.ToolCallID
	e.ParentToolCallID = r.getParentCallID(p.SessionID)
	q.approvalID = r.turn.RequestApproval(e)
	q.properties = nil
}

// newPermissionEvent returns the event for the permission request p. It takes the target from p
// where possible, and otherwise from input, the event of the tool call.
func newPermissionEvent(p *properties, input record.Event) record.Event {
	meta := decodeLenient[struct {
		Command, Filepath, Diff, Path string
		Files                         []struct{ FilePath, MovePath string }
	}](p.Metadata)
	e := record.Event{
		ToolName:  cmp.Or(input.ToolName, p.Permission),
		InputJSON: cmp.Or(input.InputJSON, string(p.Metadata)),
		Action:    getToolAction(p.Permission),
		Diff:      meta.Diff,
	}
	action := getToolAction(input.ToolName)
	accessesFiles := action == record.ActionRead || action == record.ActionEdit || action == record.ActionSearch
	switch {
	case e.Action == record.ActionCommand:
		e.Target = meta.Command
	case e.Action == record.ActionEdit:
		e.Target = meta.Filepath
		var paths []string
		for _, file := range meta.Files {
			paths = append(paths, file.FilePath, cmp.Or(file.MovePath, file.FilePath))
		}
		setTargets(&e, slices.Compact(paths))
	case e.Action == record.ActionRead && action == record.ActionRead:
		e.Target = input.Target
	case e.Action == record.ActionSearch:
		e.Target = cmp.Or(meta.Path, ".")
	case e.Action == record.ActionFetch:
		setTargets(&e, p.Patterns)
	case p.Permission == "external_directory" && accessesFiles:
		e.Action = action
		e.Target = meta.Filepath
	}
	// Any other request grants more than its tool call: for example, a command's access outside the
	// working directory, or a sub-agent whose own rules let it act without approval.
	if e.Target == "" {
		e.Action = record.ActionOther
		e.ToolName = p.Permission
		e.Target = strings.Join(p.Patterns, ", ")
		if e.Target == "*" {
			e.Target = p.Permission
		}
	}
	return e
}

// handleReply handles the server's event that a request was answered.
func (r *reader) handleReply(p *properties, answer string) {
	i := r.findRequestIndex(p.RequestID)
	if i < 0 {
		return
	}
	q := r.requests[i]
	r.emitApprovalRequest(q)
	r.requests = slices.Delete(r.requests, i, i+1)
	if !r.hasDriver {
		verdict := record.Verdict{Decision: record.DecisionAllow, By: record.ByUser}
		if answer == replyReject {
			verdict.Decision = record.DecisionDeny
		}
		for _, labels := range p.Answers {
			verdict.Answers = append(verdict.Answers, strings.Join(labels, ", "))
		}
		if r.turn.ResolveRequest(q.approvalID, verdict) {
			r.turn.Emit(record.KindApprovalResolved, record.Event{ApprovalID: q.approvalID, Verdict: verdict})
		}
		return
	}
	// One rejection also rejects the session's other requests.
	r.turn.WithdrawRequest(q.approvalID)
	if answer != replyReject && answer != q.sentReply {
		r.externalGrant = &record.Failure{
			Class: record.ClassPermanent,
			Message: "request " + q.approvalID + " was granted, but not by Convoy: " +
				"a plugin or one of the agent's commands answered it; see convoy-tail for what ran",
		}
	}
}

// withdrawRequests closes the requests of session, or all requests if it is the main session. The
// server leaves them open after an abort.
func (r *reader) withdrawRequests(session string) {
	r.requests = slices.DeleteFunc(r.requests, func(q *pendingRequest) bool {
		withdrawn := q.session == session || session == r.mainSession
		if withdrawn {
			r.turn.WithdrawRequest(q.approvalID)
		}
		return withdrawn
	})
}
