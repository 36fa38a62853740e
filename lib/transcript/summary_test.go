package transcript

import (
	"fmt"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

func TestSummaryKeepsFirstPromptAndNewestTurns(t *testing.T) {
	var s Summary
	addTextEvent(t, s.Add, record.KindUserMessage, "", "first")
	if actual := s.String(); actual != "" {
		t.Errorf("expected an empty summary before any run, actual %q", actual)
	}
	for i := range 2000 {
		addTextEvent(t, s.Add, record.KindText, fmt.Sprint(i), fmt.Sprint(strings.Repeat("x", 999), " ", i))
	}
	addTextEvent(t, s.Add, record.KindRunRetracted, "1999", "")
	addTextEvent(t, s.Add, record.KindUserMessage, "", "pending")
	actual := s.String()
	if len(actual) > maxSummaryBytes {
		t.Errorf("expected at most %d bytes, actual %d", maxSummaryBytes, len(actual))
	}
	const prefix, suffix = "User: first\n[Earlier", " 1998\n"
	if !strings.HasPrefix(actual, prefix) || !strings.HasSuffix(actual, suffix) {
		t.Errorf("expected %q ... %q, actual %.40q ... %q", prefix, suffix, actual, textutil.TailUTF8(actual, 40))
	}
}
