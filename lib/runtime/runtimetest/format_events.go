package runtimetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"convoy/lib/record"
)

// FormatEvents returns one line for each event, with its kind and its human-readable fields.
// The lines of a sub-agent begin with ">". Metadata events and skippedKinds are omitted.
func (r NormalizedRun) FormatEvents(skippedKinds ...string) []string {
	var lines []string
	for _, event := range r.Events {
		if event.Kind != record.KindMetadata && !slices.Contains(skippedKinds, event.Kind) {
			lines = append(lines, formatEvent(event))
		}
	}
	return lines
}

func formatEvent(e record.Event) string {
	fields := []string{
		formatIf(e.ParentToolCallID != "", ">"),
		e.Kind,
		formatIf(e.Partial, "partial"),
		e.Type, e.ToolName, e.Action, e.Target,
		e.Text, cmp.Or(e.Diff, e.OutputJSON), e.ErrorText,
		e.Question, formatIf(e.Options != nil, e.Options), e.Decision, e.By,
		e.Code, e.Message, e.RawType,
		formatIf(e.Steps != nil, e.Steps),
		formatIf(e.UsedTokens > 0, e.UsedTokens),
		formatIf(e.MaxTokens > 0, e.MaxTokens),
		formatIf(e.Utilization > 0, e.Utilization),
		formatIf(e.ResetsAt > 0, int64(e.ResetsAt)),
	}
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
	return strings.Join(fields, " ")
}

// formatIf returns value as text if condition is true, and "" otherwise.
func formatIf(condition bool, value any) string {
	if !condition {
		return ""
	}
	return fmt.Sprint(value)
}
