package cursor

import (
	"cmp"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// An outputLine is any line of Cursor's stdout. Each type of line uses a few of the fields.
type outputLine struct {
	Type         string `json:"type"`
	Subtype      string `json:"subtype"`
	SessionID    string `json:"session_id"`
	APIKeySource string `json:"apiKeySource"`

	Message     record.RawJSON `json:"message"` // an object, or a string if Type is "error"
	Text        string         `json:"text"`
	Timestamp   float64        `json:"timestamp_ms"`
	ModelCallID string         `json:"model_call_id"`

	CallID   string                    `json:"call_id"`
	ToolCall map[string]record.RawJSON `json:"tool_call"`

	IsError bool           `json:"is_error"`
	Result  string         `json:"result"`
	Error   record.RawJSON `json:"error"`
	Usage   struct {
		Input      int64 `json:"inputTokens"`
		Output     int64 `json:"outputTokens"`
		CacheRead  int64 `json:"cacheReadTokens"`
		CacheWrite int64 `json:"cacheWriteTokens"`
	} `json:"usage"`
}

// A reader converts Cursor's output to events.
type reader struct {
	turn      *adapter.Turn
	hasText   bool   // the current turn has produced text
	lastError string // the message of the current turn's last error line
}

func (r *reader) Read(stream string, data []byte) {
	if stream != record.Stdout {
		return
	}
	var line outputLine
	if record.Unmarshal(data, &line) != nil {
		r.turn.EmitUnknown(adapter.ReasonParseError, line.Type, data)
	} else if !r.handleLine(&line) {
		r.turn.EmitUnknown(adapter.ReasonUnknownType, strings.TrimSuffix(line.Type+"/"+line.Subtype, "/"), data)
	}
}

// handleLine reports whether line was recognized.
func (r *reader) handleLine(line *outputLine) bool {
	r.turn.SetSessionID(line.SessionID)
	switch line.Type {
	case "system":
		if line.Subtype != "init" {
			return false
		}
		r.handleInit(line)
	case "assistant":
		return r.handleAssistantMessage(line)
	case "thinking":
		kind := record.KindReasoningDelta
		if line.Subtype == "completed" {
			kind = record.KindReasoning
		}
		r.turn.Emit(kind, record.Event{Text: line.Text})
	case "tool_call":
		r.turn.EndBlocks(false)
		return r.handleToolCall(line)
	case "result":
		r.handleResult(line)
	case "error":
		r.lastError = cmp.Or(decodeText(line.Error), decodeText(line.Message))
		r.turn.Emit(record.KindWarning, record.Event{Code: "error", Message: r.lastError})
	case "connection", "retry":
		r.turn.EmitNotice(adapter.CodeRetry, strings.TrimSpace(line.Type+" "+line.Subtype))
	case "user": // the echo of the prompt
	case "interaction_query": // a request that Cursor answers itself in print mode
	default:
		return false
	}
	return true
}

// handleInit resets the state at the start of a turn.
func (r *reader) handleInit(line *outputLine) {
	r.turn.Close()
	r.turn.Result = nil
	r.hasText = false
	r.lastError = ""
	switch line.APIKeySource {
	case "login":
		r.turn.Billing = record.BillingSubscription
	case "env", "flag":
		r.turn.Billing = record.BillingAPIKey
	}
}

// handleAssistantMessage emits a delta or a complete block, and reports whether line was
// recognized. The two are distinguished by timestamp_ms and model_call_id, never by their
// text, because consecutive deltas can be equal.
func (r *reader) handleAssistantMessage(line *outputLine) bool {
	var message struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	if record.Unmarshal(line.Message, &message) != nil {
		return false
	}
	var text strings.Builder
	for _, block := range message.Content {
		text.WriteString(block.Text)
	}
	kind := record.KindText
	if line.Timestamp != 0 && line.ModelCallID == "" {
		kind = record.KindTextDelta
	}
	if text.Len() > 0 {
		r.hasText = true
	}
	r.turn.Emit(kind, record.Event{Text: text.String()})
	return true
}

func (r *reader) handleResult(line *outputLine) {
	usage := line.Usage
	r.turn.Usage = r.turn.Usage.Add(record.Usage{
		InputTokens:       usage.Input + usage.CacheRead + usage.CacheWrite,
		CachedInputTokens: usage.CacheRead,
		OutputTokens:      usage.Output,
	})
	if line.IsError || line.Subtype != "success" {
		defaultMessage := "the turn ended with " + cmp.Or(line.Subtype, "no status")
		message := cmp.Or(decodeText(line.Error), r.lastError, line.Result, defaultMessage)
		isModelText := r.hasText && message == line.Result && !adapter.HasErrorPrefix(message)
		if isModelText || !r.failOnKnownError(message) {
			r.turn.Fail(record.ClassTransient, message)
		}
		return
	}
	r.turn.EndBlocks(false)
	// line.Result is the concatenation of all of the turn's text. If there were blocks of
	// text, the last one is the answer instead.
	if !r.hasText {
		r.turn.Emit(record.KindText, record.Event{Text: line.Result})
	}
	r.turn.Succeed("")
}

// Close determines why a run has no result, from stderr or from the last error line.
func (r *reader) Close(exit adapter.Exit) {
	if r.turn.Result != nil {
		return
	}
	if exit.Code != nil && *exit.Code != 0 && r.failOnKnownError(exit.Stderr) {
		return
	}
	if r.lastError != "" && !r.failOnKnownError(r.lastError) {
		r.turn.Fail(record.ClassTransient, r.lastError)
	}
}

// decodeText returns the content of a JSON string, or any other JSON value verbatim.
func decodeText(value record.RawJSON) string {
	var text string
	if len(value) > 0 && record.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
