package agent

// This file writes the agent's output, which lib/runtime/agent converts to events.

import (
	"convoy/lib/agent/chat"
	"convoy/lib/agent/tool"
	"convoy/lib/record"
	protocol "convoy/lib/runtime/agent"
)

func (t *turn) emitLine(line protocol.Line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.out.Write(&line)
	_ = t.out.Flush() // The final Flush in RunTurn returns the same error.
}

func (t *turn) emitToolCall(call chat.Call) {
	action, target := tool.DescribeCall(call.Function.Name, call.Function.Arguments)
	t.emitLine(protocol.Line{
		Event:      record.KindToolInput,
		ToolCallID: call.ID,
		ToolName:   call.Function.Name,
		Text:       call.Function.Arguments,
		Action:     action,
		Target:     target,
	})
}

func (t *turn) emitToolResult(call chat.Call, result *entry) {
	if result.DeniedBy != "" {
		t.emitLine(protocol.Line{Event: protocol.EventDenied, ToolCallID: call.ID, By: result.DeniedBy})
	}
	line := protocol.Line{Event: record.KindToolOutput, ToolCallID: call.ID, Text: result.Content}
	if result.Failed {
		line.Event = record.KindToolError
	}
	t.emitLine(line)
}

// emitRetractedEvents emits the parts of x that a retracted run recorded. Transcripts omit the
// events of a retracted run, but its steps remain in the conversation.
func (t *turn) emitRetractedEvents(x *exchange) {
	if x.retracted && x.Role == chat.Assistant && x.Content != "" {
		t.emitLine(protocol.Line{Event: record.KindText, Text: x.Content})
	}
	for _, call := range x.Calls {
		if result := x.results[call.ID]; result != nil && result.retracted {
			t.emitToolCall(call)
			t.emitToolResult(call, result)
		}
	}
}
