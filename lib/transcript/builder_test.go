package transcript

import (
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/record"
)

// addTextEvent passes one event with the given kind, run and text to add.
func addTextEvent(t rapid.TB, add func(*record.Line) error, kind, run, text string) {
	t.Helper()
	e := record.Event{Kind: kind, Run: run, Text: text}
	if err := record.ForEachRecord(record.Marshal(&e), 1, add); err != nil {
		t.Fatal(err)
	}
}

// buildMessages returns the messages that a Builder makes of the JSON lines.
func buildMessages(t *testing.T, lines ...string) []*Message {
	t.Helper()
	var builder Builder
	add := func(line *record.Line) error {
		_, err := builder.Add(line)
		return err
	}
	for i, line := range lines {
		if err := record.ForEachRecord([]byte(line), i+1, add); err != nil {
			t.Fatal(err)
		}
	}
	return builder.Messages()
}

func TestBuilderOmitsRetractedRuns(t *testing.T) {
	messages := buildMessages(t,
		`{"kind":"text","run":"A","text":"first attempt"}`,
		`{"kind":"run-retracted","run":"A"}`,
		`{"kind":"text","run":"B","text":"second attempt"}`,
	)
	if len(messages) != 1 || messages[0].ID != "B" {
		t.Errorf("expected only run B, actual %s", record.Marshal(messages))
	}
}

func TestRunEndClosesOpenParts(t *testing.T) {
	parts := buildMessages(t,
		`{"kind":"text-delta","run":"R","text":"incomplete"}`,
		`{"kind":"tool-input","run":"R","toolCallId":"c"}`,
		`{"kind":"approval-request","run":"R","approvalId":"R.1"}`,
		`{"kind":"run-end","run":"R","outcome":"failed"}`,
		`{"kind":"text","run":"R","text":"ignored after the end"}`,
	)[0].Parts
	expected := []string{StatePartial, StateFailed, StateDone}
	if len(parts) != len(expected) {
		t.Fatalf("expected %d parts, actual %s", len(expected), record.Marshal(parts))
	}
	for i, part := range parts {
		if part.State != expected[i] {
			t.Errorf("%s part: expected state %s, actual %s", part.Type, expected[i], part.State)
		}
	}
}
