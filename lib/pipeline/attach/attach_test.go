package attach

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

func formatRawRecord(stream, data string) []byte {
	return record.Marshal(map[string]string{"kind": record.KindRaw, "stream": stream, "data": data})
}

// printEntry passes one log entry to printer, and returns what it prints.
func printEntry(t *testing.T, printer *outputPrinter, runID string, data []byte) string {
	t.Helper()
	var out strings.Builder
	printer.out = &out
	if err := errors.Join(printer.addLogEntry(&store.LogEntry{Run: runID, JSON: data}), printer.flushBuffer()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOutputPrinter(t *testing.T) {
	const withSideEffects = "\x1b[1mbold\x1b[6n\a\x1b]52;c;eA==\a"
	printer := &outputPrinter{runID: "r1", truncated: true}
	for _, test := range []struct{ name, runID, stream, data, expected string }{
		{"truncated replay", "r1", record.PTY, "31m" + withSideEffects, "\x1b[1mbold"},
		{"live output", "r1", record.PTY, "text" + withSideEffects, "text" + withSideEffects},
		{"output from a pipe", "r1", record.Stderr, "one\ntwo", "one\r\ntwo"},
		{"output of another run", "r2", record.PTY, "other", ""},
	} {
		actual := printEntry(t, printer, test.runID, formatRawRecord(test.stream, test.data))
		if actual != test.expected {
			t.Errorf("%s: expected %q, actual %q", test.name, test.expected, actual)
		}
	}
}

func TestDetachKeyPattern(t *testing.T) {
	for keys, expected := range map[string]bool{
		"\x1d":          true,
		"\x1b[93;5u":    true,
		"\x1b[27;5;93~": true,
		"]":             false,
		"\x1b[93;3u":    false,
	} {
		if actual := detachKeyPattern.MatchString(keys); actual != expected {
			t.Errorf("%q: expected match=%v, actual %v", keys, expected, actual)
		}
	}
}

func TestJoinTerminalRejectsThreadWithoutTerminal(t *testing.T) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "convoy.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	draft := &store.Draft{Thread: "plain", Prompt: "true", Configure: func(thread *store.ThreadConfig) error {
		thread.Settings.Runtime = record.ShellRuntime
		return nil
	}}
	if _, err := db.Send(t.Context(), draft); err != nil {
		t.Fatal(err)
	}
	err = JoinTerminal(t.Context(), db, "plain")
	if cli.GetExitStatus(err) != exitcode.Usage || !strings.Contains(err.Error(), "has no terminal") {
		t.Errorf(`expected the usage error "has no terminal", actual %v`, err)
	}
}
