package opencode_test

import (
	"bytes"
	"regexp"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
)

// A server under load prints a reply in its current state, so the first event for a reply may show
// it as complete.
func TestReplyMayBeCompleteInFirstEvent(t *testing.T) {
	begun := regexp.MustCompile(`"type":"message.updated".*"role":"assistant"`)
	for _, name := range []string{"text", "read"} {
		var kept [][]byte
		for line := range bytes.Lines(runtimetest.ReadRecording(t, "opencode/serve-"+name+".out.jsonl")) {
			if !begun.Match(line) || bytes.Contains(line, []byte(`"completed":`)) {
				kept = append(kept, line)
			}
		}
		if end := runtimetest.Normalize(t, "opencode", bytes.Join(kept, nil)).End; end.Outcome != record.Succeeded {
			t.Errorf("%s: expected success, actual %s with error %+v", name, end.Outcome, end.Error)
		}
	}
}
