package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"convoy/lib/record"
)

func TestLoopDetector(t *testing.T) {
	for _, test := range []struct {
		name, commands, result          string // # in result is replaced by the call's number
		maxRepeats                      int
		duration                        time.Duration
		expectedNudges, expectedFailure int // the number of nudges, and the number of the call that fails
	}{
		{name: "one call", commands: "a", expectedNudges: 1, expectedFailure: 20},
		{name: "cycle of two", commands: "ab", expectedNudges: 1, expectedFailure: 40},
		{name: "cycle of three", commands: "aab", expectedNudges: 1, expectedFailure: 60},
		{name: "cycle of four", commands: "abcd"},
		{name: "lowest limit", commands: "a", maxRepeats: 2, expectedFailure: 2},
		{name: "no limit", commands: "a", maxRepeats: -1},
		{name: "progress", commands: "a", result: "# tests passed"},
		{name: "waiting", commands: "a", duration: 11 * time.Second},
		{name: "runtime's duration", commands: "a", result: "Wall time: 0.# seconds", expectedNudges: 1, expectedFailure: 20},
		{name: "runtime's ID", commands: "a", result: "running in background with ID: b#", expectedNudges: 1, expectedFailure: 20},
	} {
		detector := NewLoopDetector(test.maxRepeats)
		var now time.Time
		getTime := func() time.Time { return now }
		nudgeCount, failedCall := 0, 0
		for i := 1; i <= 200 && failedCall == 0; i++ {
			event := record.Event{ToolCallID: fmt.Sprint(i), Target: string(test.commands[i%len(test.commands)])}
			event.Kind = record.KindToolInput
			_, _ = detector.ObserveEvent(&event, getTime)
			now = now.Add(test.duration)
			event.Kind = record.KindToolError
			event.ErrorText = strings.ReplaceAll(test.result, "#", fmt.Sprint(i))
			nudge, failure := detector.ObserveEvent(&event, getTime)
			if nudge != "" {
				nudgeCount++
			}
			if failure != nil {
				failedCall = i
			}
		}
		if nudgeCount != test.expectedNudges || failedCall != test.expectedFailure {
			t.Errorf("%s: expected %d nudges and a failure at call %d, actual: %d and %d",
				test.name, test.expectedNudges, test.expectedFailure, nudgeCount, failedCall)
		}
	}
}

func TestEditsWithUnknownContentAreNotRepeats(t *testing.T) {
	detector := NewLoopDetector(2)
	for _, kind := range slices.Repeat([]string{record.KindToolInput, record.KindToolOutput}, 5) {
		event := record.Event{Head: record.Head{Kind: kind}, Action: record.ActionEdit, Target: "a.go", InputJSON: `{"paths":["a.go"]}`}
		if _, failure := detector.ObserveEvent(&event, time.Now); failure != nil {
			t.Fatalf("expected no failure, actual: %v", failure)
		}
	}
}
