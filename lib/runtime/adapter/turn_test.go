package adapter

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/record"
)

func TestTurnClosesEveryBlockAndToolCall(t *testing.T) {
	kinds := []string{record.KindTextDelta, record.KindText, record.KindToolInput, record.KindToolOutput, record.KindToolError}
	rapid.Check(t, func(t *rapid.T) {
		turn := NewTurn(record.RunStart{})
		for range rapid.IntRange(0, 30).Draw(t, "events") {
			id := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "id")
			kind := rapid.SampledFrom(kinds).Draw(t, "kind")
			turn.Emit(kind, record.Event{ToolCallID: id, ParentToolCallID: id, Text: "x"})
		}
		turn.Close()

		hasOpenBlock := map[string]bool{} // by parent tool call ID
		endCounts := map[string]int{}     // by tool call ID
		for _, event := range turn.TakeEvents() {
			_, hasBegun := endCounts[event.ToolCallID]
			switch {
			case strings.HasPrefix(event.Kind, record.KindText):
				hasOpenBlock[event.ParentToolCallID] = event.Kind == record.KindTextDelta
			case hasBegun && event.Kind != record.KindToolInput:
				endCounts[event.ToolCallID]++
			case !hasBegun && event.Kind == record.KindToolInput:
				endCounts[event.ToolCallID] = 0
			}
		}
		for id, endCount := range endCounts {
			if endCount != 1 {
				t.Fatalf("tool call %q: expected 1 end, actual %d", id, endCount)
			}
		}
		for parentID, isOpen := range hasOpenBlock {
			if isOpen {
				t.Fatalf("parent %q: expected a complete block last, actual a delta", parentID)
			}
		}
		if turn.IsBusy() {
			t.Fatal("IsBusy after Close: expected false, actual true")
		}
	})
}

func TestTurnTruncatesEvents(t *testing.T) {
	longText := strings.Repeat("é", MaxTextBytes)
	turn := NewTurn(record.RunStart{})
	turn.Emit(record.KindText, record.Event{Text: longText})
	turn.Emit(record.KindToolOutput, record.Event{OutputJSON: longText})
	events := turn.TakeEvents()
	if text := events[0]; len(text.Text) != MaxTextBytes || !text.Truncated {
		t.Errorf("text: expected %d bytes and truncated, actual %d and %v", MaxTextBytes, len(text.Text), text.Truncated)
	}
	if output := events[1]; len(output.OutputJSON) != maxFieldBytes || !output.Truncated {
		t.Errorf("tool output: expected %d bytes and truncated, actual %d and %v",
			maxFieldBytes, len(output.OutputJSON), output.Truncated)
	}
}
