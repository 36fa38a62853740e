package runtimetest

import (
	"testing"

	"convoy/lib/record"
)

// failureCounter counts failures without ending the test.
type failureCounter struct{ failureCount int }

func (*failureCounter) Helper() {}

func (c *failureCounter) Fatalf(string, ...any) { c.failureCount++ }

// Every runtime's tests rely on this assertion, so it must be able to fail.
func TestInvariantViolationsAreDetected(t *testing.T) {
	for _, test := range []struct {
		kinds    []string
		expected int
	}{
		{[]string{record.KindTextDelta, record.KindText, record.KindToolInput, record.KindToolError}, 0},
		{[]string{record.KindToolInput}, 1},
		{[]string{record.KindToolInput, record.KindToolInput, record.KindToolOutput}, 1},
		{[]string{record.KindReasoningDelta, record.KindText}, 1},
	} {
		var events []record.Event
		for _, kind := range test.kinds {
			events = append(events, record.Event{Head: record.Head{Kind: kind}})
		}
		var counter failureCounter
		assertCallsAndBlocksEnd(&counter, events)
		if counter.failureCount != test.expected {
			t.Errorf("events %v: expected %d failures, actual %d", test.kinds, test.expected, counter.failureCount)
		}
	}
}
