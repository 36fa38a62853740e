package adapter

import (
	"slices"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// Size limits for the data that is derived from raw output. Raw output is never truncated.
const (
	MaxParseBytes     = 32 << 20  // a line that is passed to a Reader
	MaxTextBytes      = 1 << 20   // a block of text, and the final answer
	maxFieldBytes     = 256 << 10 // any other text field of an event
	maxRawDataBytes   = 16 << 10  // an unknown event's rawData, a failure's message, a denial's target
	maxRawTypeBytes   = 256       // an unknown event's rawType
	maxSessionIDBytes = 1024
)

// CodeRetry is the code of a runtime-notice that reports that the agent is retrying or
// reconnecting. A line that produces no other event does not reset the no-output timeout.
const CodeRetry = "retry"

// A Result is the end of a turn, as the runtime reported it.
type Result struct {
	Outcome string          // record.Succeeded, Failed, Cancelled or Suspended
	Text    string          // the final answer; if empty, the last block of text is used
	Error   *record.Failure // set if Outcome is record.Failed
}

// A Turn accumulates the state that a Reader derives from one run. It enforces the
// invariants that hold for every runtime: each sequence of deltas is followed by a complete
// block, each tool call ends exactly once, and every event has a bounded size.
type Turn struct {
	Start record.RunStart // for bare output, only Run is set

	// The Reader updates these fields as it parses.
	Usage      record.Usage  // the usage of this run
	UsageTotal *record.Usage // the usage of the session, if the runtime reports totals
	Billing    string
	Result     *Result // set by the turn's final event, and reset to nil if another turn begins
	Background bool    // background work may produce another result, until the no-output timeout
	Compacting bool    // the agent is compacting its context, so no output is expected
	Idle       bool    // the current line does not indicate progress (a heartbeat, for example)

	SessionID string // set with SetSessionID
	Denials   []record.Denial

	events []record.Event
	blocks textBlocks

	toolCalls     map[string]*toolCall // by tool call ID
	openCallCount int                  // the tool calls that have not ended

	requests          []*approvalRequest
	deniedRequests    []*approvalRequest // the requests in Denials; Close retains them
	openRequestCount  int                // the requests that have no verdict
	totalRequestCount int                // all requests so far, including those that Close has discarded
}

type toolCall struct {
	record.Denial    // the denial to record if the call is denied
	parentToolCallID string
	index            int // the number of calls that began before this one
	ended            bool
}

// NewTurn returns an empty Turn for the run that start describes.
func NewTurn(start record.RunStart) *Turn {
	return &Turn{Start: start, toolCalls: map[string]*toolCall{}}
}

// TakeEvents returns the events since the last call. They are valid until the next Emit.
func (t *Turn) TakeEvents() []record.Event {
	events := t.events
	t.events = t.events[:0]
	return events
}

// IsDone reports whether the agent has nothing more to do in this run.
func (t *Turn) IsDone() bool { return t.Result != nil && !t.Background }

// IsBusy reports whether a tool call or a compaction is in progress, during which a lack of
// output is not an error.
func (t *Turn) IsBusy() bool { return t.openCallCount > 0 || t.Compacting }

// IsCallOpen reports whether the tool call has begun and has not ended.
func (t *Turn) IsCallOpen(toolCallID string) bool {
	call := t.toolCalls[toolCallID]
	return call != nil && !call.ended
}

// Succeed records that the runtime reported success. The final answer, text, may be empty.
func (t *Turn) Succeed(text string) { t.Result = &Result{Outcome: record.Succeeded, Text: text} }

// Fail records that the turn failed. It returns the failure, so that the caller can set
// further fields.
func (t *Turn) Fail(class, message string) *record.Failure {
	failure := &record.Failure{Class: class, Message: textutil.TruncateUTF8(message, maxRawDataBytes)}
	t.Result = &Result{Outcome: record.Failed, Error: failure}
	return failure
}

// SetSessionID records the ID with which the session can be resumed. It ignores an id that
// is empty or longer than maxSessionIDBytes.
func (t *Turn) SetSessionID(id string) {
	if id != "" && id != t.SessionID && len(id) <= maxSessionIDBytes {
		t.SessionID = id
		t.Emit(record.KindMetadata, record.Event{SessionID: id})
	}
}

// EmitNotice emits a runtime-notice, which is a message from the runtime about its own state.
func (t *Turn) EmitNotice(code, message string) {
	t.Emit(record.KindRuntimeNotice, record.Event{Code: code, Message: message})
}

// The reasons for an unknown event.
const (
	ReasonParseError  = "json-parse-error"
	ReasonUnknownType = "unknown-type"
	ReasonTooLong     = "line-too-long"
)

// EmitUnknown emits an unknown event for a line that is malformed or not recognized.
func (t *Turn) EmitUnknown(reason, rawType string, line []byte) {
	prefix := line[:min(len(line), maxRawDataBytes+1)]
	t.Emit(record.KindUnknown, record.Event{
		Reason:    reason,
		RawType:   textutil.TruncateUTF8(rawType, maxRawTypeBytes),
		RawData:   textutil.TruncateUTF8(string(prefix), maxRawDataBytes),
		Truncated: len(line) > maxRawDataBytes,
	})
}

// Emit adds an event of the given kind. It drops a repeated tool-input, and any event for a
// tool call that has ended. It keeps the result of a tool call that never began.
func (t *Turn) Emit(kind string, event record.Event) {
	event.Kind = kind
	switch kind {
	case record.KindTextDelta, record.KindReasoningDelta:
		t.emitDelta(event)
		return
	case record.KindText, record.KindReasoning:
		t.emitBlock(event)
		return
	case record.KindToolInput:
		if t.toolCalls[event.ToolCallID] != nil {
			return
		}
		t.toolCalls[event.ToolCallID] = &toolCall{
			Denial:           newDenial(event),
			parentToolCallID: event.ParentToolCallID,
			index:            len(t.toolCalls),
		}
		t.openCallCount++
	case record.KindToolOutput, record.KindToolError, record.KindToolProgress:
		call := t.toolCalls[event.ToolCallID]
		if call != nil && call.ended {
			return
		}
		if call != nil && kind != record.KindToolProgress {
			call.ended = true
			t.openCallCount--
		}
	}
	t.appendEvent(event)
}

// appendEvent truncates the text fields of e to their limits and appends it to t.events.
func (t *Turn) appendEvent(e record.Event) {
	fields := [...]*string{&e.InputJSON, &e.Target, &e.OutputJSON, &e.Diff, &e.ErrorText, &e.OtherJSON, &e.Message}
	for _, field := range fields {
		if len(*field) > maxFieldBytes {
			*field = textutil.TruncateUTF8(*field, maxFieldBytes)
			e.Truncated = true
		}
	}
	if len(e.Text) > MaxTextBytes {
		e.Text = textutil.TruncateUTF8(e.Text, MaxTextBytes)
		e.Truncated = true
	}
	t.events = append(t.events, e)
}

// Close ends the open blocks as partial, and the open tool calls as errors, latest first.
// A Reader calls it between the turns of bare output, and normalize calls it at the end.
// It discards the tool calls and requests, so that memory does not grow with each turn.
func (t *Turn) Close() {
	t.EndBlocks(true)
	var openCalls []*toolCall
	for _, call := range t.toolCalls {
		if !call.ended {
			openCalls = append(openCalls, call)
		}
	}
	slices.SortFunc(openCalls, func(a, b *toolCall) int { return b.index - a.index })
	for _, call := range openCalls {
		t.Emit(record.KindToolError, record.Event{
			ToolCallID:       call.ToolCallID,
			ParentToolCallID: call.parentToolCallID,
			ErrorText:        "the run ended before this call did",
		})
	}
	clear(t.toolCalls)
	t.requests = nil
	t.openRequestCount = 0
}
