package claude

import (
	"cmp"
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A reader parses one run. A run may contain several of Claude's turns, because a steering
// message or a finished background task starts another. The last turn determines the result.
type reader struct {
	turn   *adapter.Turn
	driver *driver    // nil in normalize
	line   outputLine // reused for every line, because it is large
	usage  usageTracker

	openRequests map[string]permissionRequest // by Claude's request ID
	deniedBy     map[string]string            // by tool use ID, the "by" to record if the call is denied
	inPlanMode   bool
	apiErrorKind string          // Claude's classification of this turn's API error
	hookReason   string          // why a hook has ended this turn
	rateLimit    rateLimitWindow // the latest state of the subscription's usage limit

	pendingPromptUUID string          // the UUID of the run's prompt, until Claude starts on it
	pendingInputs     map[string]bool // the UUIDs of the inputs that Claude has not started on
	promptSent        bool            // the run's prompt has been seen on stdin
	sessionBusy       bool            // Claude has reported that it is working, and will report when it is idle
	interrupted       bool            // an interrupt request has been sent

	backgroundAgentCount   int
	backgroundCommandCount int // the background tasks other than sub-agents, which may never end
}

func newReader(turn *adapter.Turn) *reader {
	return &reader{
		turn:          turn,
		usage:         newUsageTracker(turn),
		inPlanMode:    turn.Start.Mode == record.ModePlan,
		openRequests:  map[string]permissionRequest{},
		deniedBy:      map[string]string{},
		pendingInputs: map[string]bool{},
	}
}

func (r *reader) Read(stream string, data []byte) {
	if stream == record.Stdin {
		r.parseInput(data)
		return
	}
	if data[0] == '[' { // --output-format json --verbose prints all lines as one array.
		var lines []record.RawJSON
		if record.Unmarshal(data, &lines) == nil && len(lines) > 0 {
			for _, line := range lines {
				r.parseOutput(line)
			}
			return
		}
	}
	r.parseOutput(data)
}

func (r *reader) parseOutput(data []byte) {
	r.line = outputLine{}
	line := &r.line
	if record.Unmarshal(data, line) == nil {
		if !r.handleLine(line) {
			r.turn.EmitUnknown(adapter.ReasonUnknownType, strings.TrimSuffix(line.Type+"/"+line.Subtype, "/"), data)
		}
		return
	}
	// Distinguish malformed JSON from valid JSON whose fields have unexpected types.
	var head struct {
		Type string `json:"type"`
	}
	if record.Unmarshal(data, &head) != nil {
		r.turn.EmitUnknown(adapter.ReasonParseError, line.Type, data)
	} else {
		r.turn.EmitUnknown(adapter.ReasonUnknownType, head.Type, data)
	}
}

// handleLine reports whether line was recognized.
func (r *reader) handleLine(line *outputLine) bool {
	switch line.Type {
	case "stream_event":
		r.handleStreamEvent(line)
	case "assistant":
		return r.handleAssistantMessage(line)
	case "user":
		r.handleUserMessage(line)
	case "system":
		return r.handleSystemMessage(line)
	case "result":
		r.handleResult(line)
	case "command_lifecycle":
		r.handleInputState(line.CommandUUID, line.State)
	case "control_request":
		return r.handleControlRequest(line)
	case "control_cancel_request":
		r.withdrawRequest(line.RequestID)
	case "rate_limit_event":
		r.handleRateLimit(line.RateLimit)
	case "tool_progress":
		// If the line has a parent, that is the tool call, and its tool_use_id may be synthetic.
		toolUseID := cmp.Or(line.ParentToolUseID, line.ToolUseID)
		r.emitToolProgress(toolUseID, fmt.Sprintf("running for %.0f s", line.ElapsedSeconds))
	case "conversation_reset":
		r.turn.EmitNotice("conversation-reset", "the conversation was cleared")
	case "keep_alive":
		r.turn.Idle = true
	case "control_response", "tool_use_summary", "prompt_suggestion", "auth_status":
	default:
		return false
	}
	return true
}

func (r *reader) handleStreamEvent(line *outputLine) {
	event := &line.Event
	parentID := line.ParentToolUseID
	switch event.Type {
	case "message_start":
		r.handleModelResponse(parentID, event.Message)
	case "content_block_delta":
		if event.Delta.Text != "" {
			r.turn.Emit(record.KindTextDelta, record.Event{Text: event.Delta.Text, ParentToolCallID: parentID})
		} else if event.Delta.Thinking != "" {
			r.turn.Emit(record.KindReasoningDelta, record.Event{Text: event.Delta.Thinking, ParentToolCallID: parentID})
		}
	case "message_delta":
		r.usage.updateCounts(parentID, event.Usage)
	case "message_stop": // Any deltas that an assistant line has not replaced by now were abandoned.
		r.turn.EndBlocks(true)
	}
}

// handleModelResponse counts the usage of response. A new response of the main agent means
// that a turn is in progress.
func (r *reader) handleModelResponse(parentToolUseID string, response modelResponse) {
	isNew := r.usage.recordResponse(parentToolUseID, response)
	if isNew && parentToolUseID == "" {
		r.turn.EndBlocks(true)
		r.resetResult()
	}
}

// handleAssistantMessage reports whether every content block of line was recognized.
func (r *reader) handleAssistantMessage(line *outputLine) bool {
	parentID := line.ParentToolUseID
	if line.IsAPIError { // The text comes from the CLI, not from the model.
		if parentID == "" {
			r.apiErrorKind = string(line.Error)
		}
		for _, block := range line.Message.Content {
			r.turn.Emit(record.KindWarning, record.Event{Code: "api-error", Message: block.Text, ParentToolCallID: parentID})
		}
		return true
	}
	r.handleModelResponse(parentID, line.Message.modelResponse)
	recognized := true
	for _, block := range line.Message.Content {
		switch block.Type {
		case "text":
			r.turn.Emit(record.KindText, record.Event{Text: block.Text, Partial: line.Aborted, ParentToolCallID: parentID})
		case "thinking":
			r.turn.Emit(record.KindReasoning, record.Event{Text: block.Thinking, Partial: line.Aborted, ParentToolCallID: parentID})
		case "tool_use", "server_tool_use", "mcp_tool_use":
			r.emitToolInput(parentID, toolCall{ToolName: block.Name, ToolUseID: block.ID, Input: block.Input})
		case "redacted_thinking":
		default:
			if block.ToolUseID == "" {
				recognized = false
			} else { // the result of a server-side tool
				r.emitToolResult(line, block)
			}
		}
	}
	return recognized
}

// handleSystemMessage reports whether line was recognized.
func (r *reader) handleSystemMessage(line *outputLine) bool {
	if line.PermissionMode != "" {
		r.inPlanMode = line.PermissionMode == "plan" || r.turn.Start.Mode == record.ModePlan
	}
	switch line.Subtype {
	case "init":
		r.handleInit(line)
	case "status":
		r.turn.Compacting = line.Status == "compacting"
	case "compact_boundary":
		r.turn.Compacting = false
		r.turn.Emit(record.KindContextCompaction, record.Event{
			UsedTokens: line.Compaction.TokensAfter,
			Message:    fmt.Sprintf("compacted a conversation of %d tokens", line.Compaction.TokensBefore),
		})
	case "session_state_changed":
		r.sessionBusy = line.State != "idle"
		if !r.sessionBusy {
			r.updateBackgroundState()
		}
	case "background_tasks_changed":
		r.countBackgroundTasks(line)
	case "task_progress":
		r.emitToolProgress(line.ToolUseID, line.Description)
	case "task_notification":
		if !r.turn.IsCallOpen(line.ToolUseID) { // An open call's result will have the same information.
			r.turn.EmitNotice("task-"+line.Status, line.Summary)
		}
	case "api_retry":
		r.handleAPIRetry(line)
	case "permission_denied":
		r.handlePermissionDenied(line)
	case "model_fallback", "informational", "local_command_output":
		r.recordHookNotice(line)
		r.turn.EmitNotice(strings.ReplaceAll(line.Subtype, "_", "-"), string(line.Content))
	case "task_started", "task_updated", "thinking_tokens", "hook_started", "hook_progress", "hook_response", "commands_changed":
	default:
		return false
	}
	return true
}

func (r *reader) countBackgroundTasks(line *outputLine) {
	r.backgroundAgentCount = 0
	r.backgroundCommandCount = 0
	for _, task := range line.Tasks {
		if strings.HasSuffix(task.Type, "_agent") || strings.HasSuffix(task.Type, "_workflow") {
			r.backgroundAgentCount++
		} else {
			r.backgroundCommandCount++
		}
	}
}

// handleInit handles the init line, which begins each turn.
func (r *reader) handleInit(line *outputLine) {
	r.resetResult()
	if line.APIKeySource != "" && line.APIKeySource != "none" {
		r.turn.Billing = record.BillingAPIKey
	}
	if line.SessionID == r.turn.SessionID {
		return
	}
	r.turn.SetSessionID(line.SessionID)
	for _, server := range line.MCPServers {
		if server.Status == "failed" {
			message := fmt.Sprintf("MCP server %s did not start", server.Name)
			r.turn.Emit(record.KindWarning, record.Event{Code: "mcp-server", Message: message})
		}
	}
}

func (r *reader) handleAPIRetry(line *outputLine) {
	cause := string(line.Error)
	if line.ErrorStatus != 0 {
		cause = fmt.Sprintf("%d %s", line.ErrorStatus, cause)
	}
	r.turn.EmitNotice(adapter.CodeRetry, fmt.Sprintf("API error (%s); retry %d of %d", cause, line.Attempt, line.MaxRetries))
	if line.ErrorStatus == 401 { // Fail now, because Claude would retry for three more minutes.
		r.turn.Fail(record.ClassRuntime, "the API refused the login"+loginHint)
		r.updateBackgroundState()
	}
}
