package acp

import (
	"bytes"
	"slices"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/rpc"
	"convoy/lib/textutil"
)

// A reader parses one session. Only the response to a prompt ends a turn.
type reader struct {
	turn            *adapter.Turn
	pendingRequests rpc.PendingRequests[permissionRequest]
	chunk           chunkMessage // reused for each line
	decoded         message      // reused for each line

	openingSession  bool        // the session is being opened, so updates are history that session/load replays
	kind, messageID string      // of the current block of deltas
	toolCalls       []*toolCall // the tool calls that have not ended
	warned          bool        // the warning about an unapproved command has been emitted
	sessionCost     float64     // the session's cumulative cost in US dollars
}

func newReader(turn *adapter.Turn) *reader {
	r := &reader{turn: turn, pendingRequests: rpc.PendingRequests[permissionRequest]{Turn: turn}}
	if base := turn.Start.UsageBase; base != nil {
		r.sessionCost = base.CostUSD
	}
	return r
}

func (r *reader) Read(stream string, line []byte) { r.parseLine(stream, line) }

func (r *reader) Close(adapter.Exit) { r.flushToolCalls() }

// parseLine handles one line. It returns the decoded message if the driver may have to act on it,
// and otherwise nil. The message is valid until the next call.
func (r *reader) parseLine(stream string, line []byte) *message {
	if stream == record.Stdout && bytes.Contains(line, []byte(`_chunk"`)) && r.readChunk(line) {
		return nil
	}
	m := &r.decoded
	*m = message{}
	if stream == record.Stdin {
		r.pendingRequests.RecordSentLine(line)
		if record.Unmarshal(line, m) == nil && m.Method == "session/prompt" {
			r.turn.SetSessionID(m.Params.SessionID)
		}
		return nil
	}
	known, err := rpc.Decode(line, m, &m.Head)
	if err != nil {
		r.turn.EmitUnknown(adapter.ReasonParseError, "", line)
		return nil
	}
	rawType := m.Method
	switch p := &m.Params; {
	case m.IsResponse():
		r.handleResponse(m)
	case m.IsRequest() && m.Method == "session/request_permission" && p.ToolCall != nil:
		r.handlePermissionRequest(m)
	case m.Method == "cursor/create_plan" && p.Plan != "":
		r.turn.EndBlocks(false)
		r.turn.Emit(record.KindText, record.Event{Text: p.Plan})
	case m.IsRequest() && known:
		r.turn.EmitNotice("request-refused", "the agent called "+m.Method+", which Convoy does not support")
	case m.Method == "session/update" && p.Update != nil:
		rawType = p.Update.Type
		if !r.openingSession {
			known = r.handleSessionUpdate(m)
		}
	default:
		known = strings.HasPrefix(m.Method, "_") // the protocol says to ignore extensions
	}
	if !known {
		r.turn.EmitUnknown(adapter.ReasonUnknownType, rawType, line)
	}
	return m
}

// readChunk handles line if it is a chunkMessage, and reports whether it was.
func (r *reader) readChunk(line []byte) bool {
	r.chunk = chunkMessage{}
	if record.Unmarshal(line, &r.chunk) != nil || r.chunk.Method != "session/update" {
		return false
	}
	u := &r.chunk.Params.Update
	kind := record.KindTextDelta
	switch u.Kind {
	case "agent_message_chunk":
	case "agent_thought_chunk":
		kind = record.KindReasoningDelta
	case "user_message_chunk":
		return true
	default:
		return false
	}
	if r.openingSession {
		return true
	}
	r.detectNewTurn()
	// The protocol does not mark the end of a message, so it ends when something else begins.
	if kind != r.kind || u.MessageID != r.messageID {
		r.turn.EndBlocks(false)
		r.kind, r.messageID = kind, u.MessageID
	}
	r.turn.Emit(kind, record.Event{Text: u.Content.Text})
	return true
}

// detectNewTurn is called for agent activity. In bare output, activity after a result is the only
// sign that another turn has begun.
func (r *reader) detectNewTurn() {
	if r.turn.Result != nil && !r.pendingRequests.StdinRecorded {
		r.turn.Close()
		r.turn.Result = nil
	}
}

// handleSessionUpdate reports whether the update's type is known.
func (r *reader) handleSessionUpdate(m *message) bool {
	if !r.pendingRequests.StdinRecorded {
		r.turn.SetSessionID(m.Params.SessionID)
	}
	switch u := m.Params.Update; u.Type {
	case "tool_call", "tool_call_update":
		r.detectNewTurn()
		m.unapprovedCall = r.handleToolUpdate(u)
		r.warnUnapprovedCommand(m.unapprovedCall)
	case "plan":
		var e record.Event
		for _, entry := range u.Entries {
			e.Steps = append(e.Steps, newPlanStep(entry.Content, entry.Status))
		}
		r.turn.Emit(record.KindPlanProgress, e)
	case "usage_update":
		r.turn.Emit(record.KindContextWindow, record.Event{UsedTokens: u.Used, MaxTokens: u.Size})
		if u.Cost.Currency == "USD" && u.Cost.Amount >= 0 && u.Cost.Amount < 1e9 {
			r.turn.Usage.CostUSD += max(0, u.Cost.Amount-r.sessionCost)
			r.sessionCost = u.Cost.Amount
			r.turn.UsageTotal = &record.Usage{CostUSD: u.Cost.Amount}
		}
	case "available_commands_update", "current_mode_update", "config_option_update", "session_info_update":
	default:
		return false
	}
	return true
}

// warnUnapprovedCommand warns once per run if c, which may be nil, is a command that ran without
// approval. The run continues, because most agents skip approval for commands that they consider
// safe.
func (r *reader) warnUnapprovedCommand(c *toolCall) {
	if c == nil || actionByKind[c.Kind] != record.ActionCommand {
		return
	}
	if r.warned || !r.pendingRequests.StdinRecorded || r.turn.Start.Mode == record.ModeAuto {
		return
	}
	r.warned = true
	r.turn.Emit(record.KindWarning, record.Event{
		Code:    "unasked",
		Message: "the agent ran a command without asking: " + textutil.FormatOneLine(c.Title, 200),
	})
}

func newPlanStep(text, status string) record.PlanStep {
	status = strings.ReplaceAll(status, "_", "-")
	if status != "in-progress" && status != "completed" {
		status = "pending"
	}
	return record.PlanStep{Text: text, Status: status}
}

func (r *reader) handleResponse(m *message) {
	m.requestMethod = r.pendingRequests.MatchResponse(m.ID)
	r.openingSession = m.Result.Version != 0
	r.turn.SetSessionID(m.Result.SessionID)
	if m.Error == nil && m.Result.StopReason == "" && m.requestMethod != "session/prompt" {
		return
	}
	r.turn.EndBlocks(m.Result.StopReason != "end_turn")
	r.flushToolCalls()
	r.pendingRequests.WithdrawAll()
	u := m.Result.Usage
	r.turn.Usage = r.turn.Usage.Add(record.Usage{
		InputTokens:       u.Input + u.CachedRead + u.CachedWrite,
		CachedInputTokens: u.CachedRead,
		OutputTokens:      u.Output + u.Thought,
	})
	switch reason := m.Result.StopReason; {
	case m.Error != nil:
		r.failTurn(m.requestMethod, m.Error)
	case reason == "end_turn":
		r.turn.Succeed("")
	case reason == "cancelled":
		r.turn.Result = &adapter.Result{Outcome: record.Cancelled}
	default:
		r.turn.Fail(record.ClassPermanent, "the agent stopped before it had finished, with stopReason "+string(record.Marshal(reason)))
	}
}

// Error codes that the protocol adds to JSON-RPC's.
const (
	codeAuthRequired = -32000
	codeCancelled    = -32800
)

// failTurn sets the turn's result from e, the error response to method. It classifies e mostly by
// its message, because the protocol does not report an HTTP status.
func (r *reader) failTurn(method string, e *rpc.Error) {
	message := e.Message
	if message == "Internal error" || message == "Invalid params" { // the cause is in the data
		message = strings.TrimSpace(message + " " + string(e.Data))
	}
	const loginHint = "; log in with the agent's own command, or set its API key"
	reported := policy.ProviderError{Status: e.Code, Type: string(e.Data), Message: message} // some agents use the status as the code
	isModelRequest := method != "session/load" && method != "session/resume" && !strings.HasPrefix(method, "session/set_")
	lower := strings.ToLower(message)
	containsAny := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
	}
	switch {
	case e.Code == codeCancelled:
		r.turn.Result = &adapter.Result{Outcome: record.Cancelled}
	case isModelRequest && r.turn.FailOnProviderError(reported, loginHint):
	case e.Code == codeAuthRequired || containsAny("api key", "api-key", "unauthorized", "authenticat", "not logged in"):
		r.turn.Fail(record.ClassRuntime, message+loginHint)
	case method == "session/load" || method == "session/resume" || containsAny("session not found"):
		failure := r.turn.Fail(record.ClassTransient, "the session cannot be resumed: "+message)
		failure.Code = record.CodeSessionLost
	case method == "initialize":
		r.turn.Fail(record.ClassRuntime, "the agent rejected the initialize request: "+message)
	case strings.HasPrefix(method, "session/set_"):
		r.turn.Fail(record.ClassPermanent, "the agent rejected the model or mode: "+message)
	case e.Code == rpc.InvalidRequest || e.Code == rpc.InvalidParams || e.Code == rpc.MethodNotFound:
		r.turn.Fail(record.ClassPermanent, message)
	default:
		r.turn.Fail(record.ClassTransient, message)
	}
}
