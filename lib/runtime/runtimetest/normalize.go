// Package runtimetest has the test helpers that check every runtime against the same invariants.
package runtimetest

import (
	"bytes"

	"convoy/lib/config"
	"convoy/lib/pipeline/normalize"
	"convoy/lib/record"
	"convoy/lib/runtime"
)

// A NormalizedRun is the output of normalize for one run.
type NormalizedRun struct {
	Runtime string
	Events  []record.Event
	End     record.RunEnd
}

// FilterEvents returns the events of the given kind.
func (r NormalizedRun) FilterEvents(kind string) []record.Event {
	var events []record.Event
	for _, event := range r.Events {
		if event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

// TestReporter has the methods that testing.T and rapid.T share.
type TestReporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// customRuntimes configures one CLI for each output format, named after that format.
var customRuntimes = map[string]config.Runtime{
	config.OutputText:  {Command: "cli", Output: config.OutputText},
	config.OutputJSON:  {Command: "cli", Output: config.OutputJSON},
	config.OutputJSONL: {Command: "cli", Output: config.OutputJSONL},
}

func mustFindRuntime(t TestReporter, runtimeName string) *runtime.Definition {
	t.Helper()
	definition, err := runtime.Find(runtimeName, customRuntimes)
	if err != nil {
		t.Fatalf("finding runtime %q: %v", runtimeName, err)
	}
	return &definition
}

// Normalize normalizes output as that of runtimeName, or detects the runtime if runtimeName
// is empty. It fails the test unless these invariants hold: there is exactly one run-end, it
// is the last record, and every tool call and every sequence of deltas ends before it.
func Normalize(t TestReporter, runtimeName string, output []byte) NormalizedRun {
	t.Helper()
	options := normalize.Options{ReportError: func(err error) { t.Fatalf("invalid line: %v", err) }}
	if runtimeName != "" {
		options.Runtime = mustFindRuntime(t, runtimeName)
	}
	var normalized bytes.Buffer
	if err := normalize.Run(bytes.NewReader(output), &normalized, options); err != nil {
		t.Fatalf("normalize.Run: %v", err)
	}
	var run NormalizedRun
	err := record.Read(record.NewLineReader(&normalized, nil), options.ReportError, func(line *record.Line) error {
		if run.End.Kind != "" {
			t.Fatalf("expected no record after the run-end, actual %s", line.JSON)
		}
		switch line.Kind {
		case record.KindRaw:
			return nil
		case record.KindRunEnd:
			return line.Decode(&run.End)
		case record.KindRunStart:
			var start record.RunStart
			err := line.Decode(&start)
			run.Runtime = start.Runtime
			return err
		}
		var event record.Event
		err := line.Decode(&event)
		run.Events = append(run.Events, event)
		return err
	})
	if err != nil {
		t.Fatalf("reading the output of normalize: %v", err)
	}
	if run.End.Outcome == "" {
		t.Fatalf("expected a run-end with an outcome, actual %+v", run.End)
	}
	assertCallsAndBlocksEnd(t, run.Events)
	return run
}

// assertCallsAndBlocksEnd fails the test if a tool call begins while it is already open, or if
// a tool call or a sequence of deltas is still open after the last event.
func assertCallsAndBlocksEnd(t TestReporter, events []record.Event) {
	t.Helper()
	open := map[string]bool{}
	for _, event := range events {
		switch event.Kind {
		case record.KindToolInput:
			if open["call "+event.ToolCallID] {
				t.Fatalf("expected one tool-input for call %q, actual a second: %+v", event.ToolCallID, event)
			}
			open["call "+event.ToolCallID] = true
		case record.KindToolOutput, record.KindToolError:
			delete(open, "call "+event.ToolCallID)
		case record.KindTextDelta, record.KindReasoningDelta:
			open[event.Kind+" "+event.ParentToolCallID] = true
		case record.KindText, record.KindReasoning:
			delete(open, event.Kind+"-delta "+event.ParentToolCallID)
		}
	}
	if len(open) > 0 {
		t.Fatalf("expected no open tool calls or blocks at the run-end, actual %v", open)
	}
}
