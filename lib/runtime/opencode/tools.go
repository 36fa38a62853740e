package opencode

import (
	"cmp"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A callKey identifies a tool call. Some providers reuse a call ID in a later message.
type callKey struct {
	MessageID string `json:"messageID"`
	CallID    string `json:"callID"`
}

type toolCall struct {
	input             record.Event // has only the ID and the tool name until the call runs
	output            string       // the last snapshot of a command's output
	approvalRequested bool
}

func (r *reader) getToolCall(key callKey) *toolCall {
	c := r.toolCalls[key]
	if c == nil {
		c = &toolCall{input: record.Event{ToolCallID: key.CallID}}
		if r.callIDs[key.CallID] {
			c.input.ToolCallID += "@" + key.MessageID
		}
		r.toolCalls[key] = c
		r.callIDs[key.CallID] = true
	}
	return c
}

// decodeLenient decodes data whose structure a model or a plugin chose. It ignores errors, so
// fields that cannot be decoded stay empty.
func decodeLenient[T any](data record.RawJSON) (v T) {
	if len(data) > 0 {
		_ = record.Unmarshal(data, &v)
	}
	return v
}

func (r *reader) handleToolPart(session string, p *part) {
	c := r.getToolCall(callKey{p.MessageID, p.CallID})
	state := &p.State
	c.input.ToolName = p.Tool
	if state.Status == "pending" {
		return
	}
	if c.input.Action == "" {
		c.input.InputJSON = string(state.Input)
		setActionAndTarget(&c.input, state.Input)
		r.emitEvent(session, record.KindToolInput, c.input)
		for _, q := range r.requests {
			if q.call == c {
				r.emitApprovalRequest(q)
			}
		}
	}
	meta := decodeLenient[struct {
		Output    string         `json:"output"`
		Diff      string         `json:"diff"`
		Exit      record.RawJSON `json:"exit"`
		SessionID string         `json:"sessionId"`
	}](state.Metadata)
	if p.Tool == "task" && meta.SessionID != "" {
		r.parentCalls[meta.SessionID] = c.input.ToolCallID
	}
	e := record.Event{ToolCallID: c.input.ToolCallID}
	switch {
	case state.Status == "running":
		e.Text = extractNewOutput(c.output, meta.Output)
		c.output = meta.Output
		if e.Text != "" {
			r.emitEvent(session, record.KindToolProgress, e)
		}
		return
	case state.Status == "error":
		e.ErrorText = cmp.Or(state.Error, "the call failed")
		r.recordDenial(session, c, state.Error)
	case p.Tool == "invalid", string(meta.Exit) == "null": // null means aborted or timed out
		e.ErrorText = cmp.Or(decodeLenient[string](state.Output), "the call failed")
	case p.Tool == "bash" && len(meta.Exit) > 0 && string(meta.Exit) != "0":
		e.ErrorText = "exit status " + string(meta.Exit) + "\n" + decodeLenient[string](state.Output)
	}
	if p.Tool == "bash" && state.Status == "completed" && r.isUnapprovedRedirection(c, e.ErrorText) {
		r.emitEvent(session, record.KindWarning, record.Event{
			Code:    "not-asked",
			Message: "OpenCode ran a redirection without asking: " + textutil.FormatOneLine(c.input.Target, 500),
		})
	}
	if e.ErrorText != "" {
		r.emitEvent(session, record.KindToolError, e)
	} else {
		e.OutputJSON = string(state.Output)
		e.Diff = meta.Diff
		r.emitEvent(session, record.KindToolOutput, e)
	}
	c.input.InputJSON = ""
	c.output = ""
}

// isUnapprovedRedirection reports whether the command c ran a redirection that the wrapper
// shell should have rejected. That can happen because an administrator's config overrides
// Convoy's, and may select another shell.
func (r *reader) isUnapprovedRedirection(c *toolCall, errorText string) bool {
	if !r.hasDriver || c.approvalRequested || r.turn.Start.Mode == record.ModeAuto {
		return false
	}
	return strings.Contains(c.input.Target, ">") && !strings.Contains(errorText, redirectionDeniedMessage)
}

// extractNewOutput returns the text that current adds to previous. Both are snapshots of the end of
// a command's output.
func extractNewOutput(previous, current string) string {
	if added, ok := strings.CutPrefix(current, previous); ok {
		return added
	}
	if _, added, ok := strings.Cut(current, textutil.TailUTF8(previous, 1024)); ok {
		return added
	}
	return current
}

// recordDenial records a denial of c if errorText says that the call was not permitted.
func (r *reader) recordDenial(session string, c *toolCall, errorText string) {
	denial := record.Denial{ToolCallID: c.input.ToolCallID}
	switch {
	case strings.HasPrefix(errorText, "The user rejected permission"), strings.HasPrefix(errorText, "The user dismissed this question"):
		r.callDenied = r.callDenied || r.isMainSession(session)
		if c.approvalRequested {
			return
		}
	case strings.HasPrefix(errorText, "The user has specified a rule"):
		denial.By = record.ByRule
	default:
		return
	}
	if r.turn.Start.Mode == record.ModePlan {
		denial.By = record.ByMode
	}
	r.turn.RecordDenial(denial)
}

func getToolAction(tool string) string {
	switch tool {
	case "bash":
		return record.ActionCommand
	case "read":
		return record.ActionRead
	case "edit", "write", "apply_patch":
		return record.ActionEdit
	case "glob", "grep", "list":
		return record.ActionSearch
	case "webfetch", "websearch":
		return record.ActionFetch
	case "task":
		return record.ActionAgent
	}
	return record.ActionOther
}

// setActionAndTarget sets the action and the targets of e from its tool name and input.
func setActionAndTarget(e *record.Event, input record.RawJSON) {
	in := decodeLenient[struct {
		Command, FilePath, PatchText, Pattern, Path, URL, Query, Description string
	}](input)
	e.Action = getToolAction(e.ToolName)
	switch e.Action {
	case record.ActionCommand:
		e.Target = in.Command
	case record.ActionRead, record.ActionEdit:
		e.Target = in.FilePath
		var paths []string
		for line := range strings.Lines(in.PatchText) {
			if head, path, ok := strings.Cut(line, ":"); ok && strings.HasPrefix(head, "*** ") {
				paths = append(paths, strings.TrimSpace(path))
			}
		}
		setTargets(e, paths)
	case record.ActionSearch:
		e.Target = cmp.Or(in.Pattern, in.Path)
	case record.ActionFetch:
		e.Target = cmp.Or(in.URL, in.Query)
	case record.ActionAgent:
		e.Target = in.Description
	}
}

func setTargets(e *record.Event, targets []string) {
	if len(targets) > 0 {
		e.Target = targets[0]
	}
	if len(targets) > 1 {
		e.Targets = targets
	}
}
