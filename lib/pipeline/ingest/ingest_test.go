package ingest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

const runStart = `{"kind":"run-start","run":"r1","n":1,"command":["echo","a b"]}` + "\n"

func formatRunEnd(outcome string) string {
	return fmt.Sprintf(`{"kind":"run-end","run":"r1","n":2,"outcome":%q}`+"\n", outcome)
}

type ingestResult struct {
	db             *store.DB
	runEnds        []*record.RunEnd
	reportedErrors []error
	err            error
}

// ingestInput stores input in a new database, in the thread "test".
func ingestInput(t *testing.T, input string, options Options) ingestResult {
	t.Helper()
	directory := t.TempDir()
	t.Setenv("XDG_STATE_HOME", directory)
	db, err := store.Open(t.Context(), filepath.Join(directory, "convoy.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	result := ingestResult{db: db}
	options.Thread = "test"
	options.OnRunEnd = func(end *record.RunEnd) { result.runEnds = append(result.runEnds, end) }
	options.ReportError = func(err error) { result.reportedErrors = append(result.reportedErrors, err) }
	result.err = Run(t.Context(), db, strings.NewReader(input), options)
	return result
}

func TestRunStoresUnclaimedCommandAsScript(t *testing.T) {
	result := ingestInput(t, runStart+formatRunEnd(record.Succeeded), Options{})
	if result.err != nil || len(result.runEnds) != 1 || result.runEnds[0].Thread != "test" {
		t.Fatalf("expected one run end in thread test and no error, actual %+v", result)
	}
	messages, err := result.db.ListMessages(t.Context(), store.Filter{})
	if err != nil || len(messages) != 1 {
		t.Fatalf("expected 1 message, actual %d (error %v)", len(messages), err)
	}
	if expected := "echo 'a b'"; messages[0].Prompt != expected {
		t.Errorf("expected prompt %q, actual %q", expected, messages[0].Prompt)
	}
}

func TestRunReturnsStatusOfFailedRun(t *testing.T) {
	if result := ingestInput(t, runStart+formatRunEnd(record.Failed), Options{}); !errors.Is(result.err, exitcode.Failed) {
		t.Errorf("expected %v, actual %v", exitcode.Failed, result.err)
	}
}

func TestRunEndsInterruptedRunUnlessInputIsPartial(t *testing.T) {
	for partialInput, expected := range map[bool]int{false: 1, true: 0} {
		result := ingestInput(t, runStart, Options{PartialInput: partialInput})
		if actual := len(result.runEnds); actual != expected {
			t.Errorf("PartialInput %v: expected %d run ends, actual %d", partialInput, expected, actual)
		}
	}
}

func TestRunSkipsInvalidRecords(t *testing.T) {
	for line, expected := range map[string]string{
		`{"kind":"text"}`:              `missing the required field "run"`,
		`{"kind":"cancel","run":"r1"}`: "is for convoy-spawn",
		`{"kind":"text","run":"` + strings.Repeat("x", maxRunIDLength+1) + `"}`: `invalid "run" value`,
	} {
		result := ingestInput(t, line+"\n"+runStart+formatRunEnd(record.Succeeded), Options{})
		if actual := fmt.Sprint(result.reportedErrors); !strings.Contains(actual, expected) {
			t.Errorf("expected an error containing %q, actual %s", expected, actual)
		}
		if actual := len(result.runEnds); actual != 1 {
			t.Errorf("%s: expected 1 run end after the invalid record, actual %d", line, actual)
		}
	}
}
