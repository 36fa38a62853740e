package codex

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/rpc"
)

// A reader parses one turn of one Codex thread. The stream also carries notifications from
// sub-agents and from earlier turns, and neither can end the run.
type reader struct {
	turn            *adapter.Turn
	pendingRequests rpc.PendingRequests[approvalParams]
	decoded         message // reused for each line

	threadID, turnID string
	answer           AnswerBuilder
	resetsAt         record.Time               // when the exhausted usage limit resets, if there is one
	usageByThread    map[string]record.Usage   // cumulative usage, by thread ID
	streamItems      map[streamKey]string      // the ID of the item whose deltas are streaming
	toolCalls        map[string]*toolCall      // the open tool calls, by item ID
	parentCalls      map[string]string         // the tool call that started each sub-agent, by thread ID
	subagents        map[string]*AnswerBuilder // the answers of the running sub-agents, by thread ID

	hookFailure string // why a hook has kept the model from responding, or ""
}

// A streamKey identifies a sequence of deltas by its event kind and its parent tool call.
type streamKey struct{ kind, parent string }

func newReader(turn *adapter.Turn) *reader {
	r := &reader{
		turn:            turn,
		pendingRequests: rpc.PendingRequests[approvalParams]{Turn: turn},
		usageByThread:   map[string]record.Usage{},
		streamItems:     map[streamKey]string{},
		toolCalls:       map[string]*toolCall{},
		parentCalls:     map[string]string{},
		subagents:       map[string]*AnswerBuilder{},
	}
	if start := turn.Start; start.Resumed && start.UsageBase != nil {
		r.usageByThread[start.SessionID] = *start.UsageBase
	}
	return r
}

func (r *reader) Read(stream string, line []byte) { r.parseLine(stream, line) }

func (r *reader) Close(exit adapter.Exit) { ReportStartupFailure(r.turn, exit) }

// parseLine handles one line. For a line of stdout it returns the decoded message, for the driver
// to act on. The message is valid until the next call.
func (r *reader) parseLine(stream string, line []byte) *message {
	m := &r.decoded
	*m = message{}
	if stream == record.Stdin {
		r.pendingRequests.RecordSentLine(line)
		// In a warm process, only this request says which thread the turn belongs to.
		if record.Unmarshal(line, m) == nil && m.Method == "turn/start" {
			r.threadID = m.Params.ThreadID
			r.turn.SetSessionID(r.threadID)
		}
		return nil
	}
	known, err := rpc.Decode(line, m, &m.Head)
	if err != nil {
		r.turn.EmitUnknown(adapter.ReasonParseError, "", line)
		return nil
	}
	switch {
	case m.IsRequest():
		m.needsVerdict = r.handleRequest(m, line)
		known = m.needsVerdict
	case m.IsResponse():
		r.handleResponse(m)
	case known:
		known = r.handleNotification(m.Method, &m.Params)
	}
	if !known && (m.IsRequest() || !isIgnoredNotification(m.Method)) {
		r.turn.EmitUnknown(adapter.ReasonUnknownType, m.Method, line)
	}
	return m
}

func (r *reader) handleResponse(m *message) {
	m.requestMethod = r.pendingRequests.MatchResponse(m.ID)
	switch result := &m.Result; {
	case m.Error != nil && (m.requestMethod == "account/read" || r.turnID != ""):
		r.turn.EmitNotice("request-refused", m.Error.Message)
	case m.Error != nil:
		class := record.ClassTransient
		if strings.Contains(m.Error.Message, "load config") {
			class = record.ClassRuntime
		} else if m.Error.Code == rpc.InvalidRequest || m.Error.Code == rpc.InvalidParams {
			class = record.ClassPermanent
		}
		Error{Message: m.Error.Message}.FailTurn(r.turn, class)
	case result.Thread.ID != "":
		r.threadID = result.Thread.ID
		r.turn.SetSessionID(r.threadID)
	case result.Turn != nil:
		r.beginTurn(result.Turn.ID)
	case result.UsesAccount && result.Account.Type == "chatgpt":
		r.turn.Billing = record.BillingSubscription
	case result.UsesAccount && result.Account.Type == "apiKey":
		r.turn.Billing = record.BillingAPIKey
	}
}

// beginTurn makes turnID the current turn, and closes whatever the previous turn left open.
func (r *reader) beginTurn(turnID string) {
	if turnID == r.turnID {
		return
	}
	if r.turnID != "" {
		r.pendingRequests.WithdrawAll()
		r.turn.Close()
		clear(r.toolCalls)
		clear(r.streamItems)
		clear(r.subagents)
	}
	r.turnID = turnID
	r.turn.Result = nil
	r.turn.Background = false
	r.answer.Reset()
}

// handleNotification reports whether it recognized the notification.
func (r *reader) handleNotification(method string, p *notificationParams) bool {
	if r.threadID == "" && !r.pendingRequests.StdinRecorded && p.ThreadID != "" {
		r.threadID = p.ThreadID
		r.turn.SetSessionID(r.threadID)
	}
	isMainThread := p.ThreadID == r.threadID
	if isMainThread {
		r.trackBlockingHook(method, p)
	}
	parent := r.getParentCallID(p.ThreadID)
	if isMainThread && p.TurnID != "" && p.TurnID != r.turnID {
		if p.TokenUsage != nil {
			r.recordTokenUsage(p, false)
		}
		return true // replayed on resume, or from a command that outlived its turn
	}
	switch {
	case method == "item/agentMessage/delta", method == "item/plan/delta":
		r.emitDelta(record.KindTextDelta, parent, p.ItemID, p.Delta)
	case method == "item/reasoning/summaryTextDelta", method == "item/reasoning/textDelta":
		r.emitDelta(record.KindReasoningDelta, parent, p.ItemID, p.Delta)
	case method == "item/reasoning/summaryPartAdded":
		if p.SummaryIndex > 0 {
			r.emitDelta(record.KindReasoningDelta, parent, p.ItemID, "\n\n")
		}
	case method == "item/commandExecution/outputDelta", method == "item/mcpToolCall/progress":
		r.turn.Emit(record.KindToolProgress, record.Event{ToolCallID: p.ItemID, ParentToolCallID: parent, Text: p.Delta + p.Message})
	case p.Item != nil && (method == "item/started" || method == "item/completed"):
		return r.handleItem(p.Item, p.ThreadID, method == "item/completed")
	case p.Turn != nil && method == "turn/started":
		if isMainThread {
			r.beginTurn(p.Turn.ID)
		} else {
			r.subagents[p.ThreadID] = &AnswerBuilder{}
		}
	case p.Turn != nil && method == "turn/completed":
		r.handleTurnCompleted(p.ThreadID, p.Turn)
	case p.TokenUsage != nil:
		r.recordTokenUsage(p, true)
	case p.RateLimits != nil:
		r.emitUsageLimit(p.RateLimits.Primary, p.RateLimits.Secondary)
	case method == "turn/plan/updated":
		e := record.Event{ParentToolCallID: parent}
		for _, step := range p.Plan {
			status := strings.Replace(step.Status, "inProgress", "in-progress", 1)
			e.Steps = append(e.Steps, record.PlanStep{Text: step.Step, Status: status})
		}
		r.turn.Emit(record.KindPlanProgress, e)
	case p.Error != nil && method == "error":
		// Only turn/completed determines the outcome, and it repeats the error if that was fatal.
		r.endPartialBlocks(parent)
		if p.WillRetry {
			r.turn.EmitNotice(adapter.CodeRetry, strings.TrimSuffix(p.Error.Message+": "+p.Error.Details, ": "))
		}
	case method == "serverRequest/resolved":
		r.handleRequestResolved(p.RequestID)
	case method == "configWarning", method == "deprecationNotice":
		r.turn.EmitNotice("config", p.Summary)
	case method == "warning", method == "guardianWarning":
		r.turn.Emit(record.KindWarning, record.Event{Code: "codex", Message: p.Message})
	case method == "model/rerouted":
		r.turn.EmitNotice("model-rerouted", "the model is now "+p.ToModel)
	default:
		return false
	}
	return true
}

// These notifications report state that is not part of the conversation. A namespace is the
// part of a method before its first slash.
var (
	ignoredNamespaces = []string{
		"thread", "account", "remoteControl", "mcpServer", "skills", "app", "project", "hook",
		"fs", "model", "modelProvider", "autoApprovalReview",
	}
	ignoredMethods = []string{
		"turn/diff/updated",
		"turn/moderationMetadata",
		"item/commandExecution/terminalInteraction",
		"item/fileChange/outputDelta",
		"item/fileChange/patchUpdated",
		"item/autoApprovalReview/started",
		"item/autoApprovalReview/completed",
	}
)

func isIgnoredNotification(method string) bool {
	namespace, _, _ := strings.Cut(method, "/")
	return slices.Contains(ignoredNamespaces, namespace) || slices.Contains(ignoredMethods, method)
}

// getParentCallID returns the parent tool call for the events of threadID, or "" for the main
// thread.
func (r *reader) getParentCallID(threadID string) string {
	if threadID == r.threadID {
		return ""
	}
	return cmp.Or(r.parentCalls[threadID], threadID)
}

func (r *reader) emitDelta(kind, parent, itemID, text string) {
	r.setStreamItem(streamKey{kind, parent}, itemID)
	r.turn.Emit(kind, record.Event{ParentToolCallID: parent, Text: text})
}

// setStreamItem records that the next text of key belongs to itemID. If another item was streaming,
// its block is ended as partial.
func (r *reader) setStreamItem(key streamKey, itemID string) {
	if currentID := r.streamItems[key]; currentID != itemID {
		r.turn.Emit(strings.TrimSuffix(key.kind, "-delta"), record.Event{ParentToolCallID: key.parent, Partial: true})
		r.streamItems[key] = itemID
	}
}

// endPartialBlocks ends the open text and reasoning blocks under parent as partial.
func (r *reader) endPartialBlocks(parent string) {
	r.setStreamItem(streamKey{record.KindReasoningDelta, parent}, "")
	r.setStreamItem(streamKey{record.KindTextDelta, parent}, "")
}

func (r *reader) handleTurnCompleted(threadID string, state *turnState) {
	switch {
	case threadID != r.threadID:
		r.endSubagentCall(threadID, state)
	case state.ID != r.turnID && (r.turnID != "" || r.pendingRequests.StdinRecorded):
		return
	default:
		r.endPartialBlocks("")
		r.turn.Compacting = false
		switch state.Status {
		case "completed":
			r.completeTurn()
		case "interrupted":
			r.turn.Result = &adapter.Result{Outcome: record.Cancelled}
		default:
			state.Error.FailTurn(r.turn, record.ClassTransient)
			if failure := r.turn.Result.Error; failure.Class == record.ClassQuota {
				failure.RetryAt = cmp.Or(failure.RetryAt, r.resetsAt)
			}
		}
	}
	// The run continues while sub-agents are running, because ending it would terminate them.
	r.turn.Background = r.turn.Result != nil && r.turn.Result.Outcome == record.Succeeded && len(r.subagents) > 0
	if r.turn.IsDone() {
		r.pendingRequests.WithdrawAll()
	}
}
