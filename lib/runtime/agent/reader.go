package agent

import (
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A reader converts the agent's Lines to events.
type reader struct{ turn *adapter.Turn }

func (r reader) Read(stream string, data []byte) {
	if stream != record.Stdout {
		return
	}
	var line Line
	if record.Unmarshal(data, &line) != nil {
		r.turn.EmitUnknown(adapter.ReasonParseError, "", data)
	} else if !r.handleLine(line) {
		r.turn.EmitUnknown(adapter.ReasonUnknownType, line.Event, data)
	}
}

// handleLine reports whether line was recognized.
func (r reader) handleLine(line Line) bool {
	turn := r.turn
	switch line.Event {
	case EventBegin:
		turn.Close()
		turn.Result = nil
		turn.Billing = record.BillingAPIKey
		turn.SetSessionID(line.Session)
	case record.KindTextDelta, record.KindReasoningDelta, record.KindText:
		turn.Emit(line.Event, record.Event{Text: line.Text})
	case record.KindToolInput:
		turn.Emit(line.Event, record.Event{
			ToolCallID: line.ToolCallID,
			ToolName:   line.ToolName,
			InputJSON:  line.Text,
			Action:     line.Action,
			Target:     line.Target,
		})
	case record.KindToolOutput:
		turn.Emit(line.Event, record.Event{ToolCallID: line.ToolCallID, OutputJSON: line.Text})
	case record.KindToolError:
		turn.Emit(line.Event, record.Event{ToolCallID: line.ToolCallID, ErrorText: line.Text})
	case record.KindContextCompaction:
		turn.Emit(line.Event, record.Event{Message: line.Text})
	case EventDenied:
		turn.RecordDenial(record.Denial{
			ToolCallID: line.ToolCallID,
			ToolName:   line.ToolName,
			Action:     line.Action,
			Target:     line.Target,
			By:         line.By,
		})
	case EventUsage:
		turn.EndBlocks(false)
		if line.Usage != nil {
			turn.Usage = turn.Usage.Add(*line.Usage)
			turn.Emit(record.KindContextWindow, record.Event{UsedTokens: line.Usage.TotalTokens(), MaxTokens: line.ContextWindow})
		}
	case EventEnd:
		return r.handleEnd(line)
	default:
		return false
	}
	return true
}

// handleEnd sets the turn's result, and reports whether line has a valid outcome.
func (r reader) handleEnd(line Line) bool {
	switch {
	case line.Outcome == record.Failed && line.Error != nil:
		failure := r.turn.Fail(line.Error.Class, line.Error.Message)
		failure.Code = line.Error.Code
		failure.RetryAt = line.Error.RetryAt
	case line.Outcome == record.Succeeded, line.Outcome == record.Suspended:
		r.turn.Result = &adapter.Result{Outcome: line.Outcome, Text: line.Text}
	default:
		return false
	}
	return true
}

func (reader) Close(adapter.Exit) {}
