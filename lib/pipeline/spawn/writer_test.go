package spawn

import (
	"strings"
	"testing"
)

func TestShortQueuesAreWrittenFirst(t *testing.T) {
	writer := &outputWriter{}
	firstLong := strings.Repeat("a", fullQueueBytes)
	secondLong := strings.Repeat("b", fullQueueBytes)
	for _, text := range []string{firstLong, secondLong, "heartbeat"} {
		writer.newQueue().enqueueRecords([]byte(text))
	}
	for i, expected := range []string{"heartbeat" + firstLong, secondLong} {
		if actual, _ := writer.takeBatch(nil); string(actual) != expected {
			t.Errorf("batch %d: expected %d bytes beginning %.12s, actual %d beginning %.12s", i, len(expected), expected, len(actual), actual)
		}
	}
}
