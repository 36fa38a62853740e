package workflow

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// Digests are stored, so a change would make unfinished threads repeat their steps.
func TestHashCommandIsStable(t *testing.T) {
	const expected = "ddff55e1e20cdc8f59e7427ede7c3f81"
	if actual := HashCommand("echo", "a b"); actual != expected {
		t.Errorf("expected %s, actual %s", expected, actual)
	}
	if HashCommand("echo", "a", "b") == expected {
		t.Errorf("expected different argument boundaries to change the digest, actual %s", expected)
	}
}

func TestExecuteProgram(t *testing.T) {
	scriptWithoutShebang := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(scriptWithoutShebang, []byte(`printf %s "$1"`), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		args           []string
		expectedOutput string
		expectedStatus exitcode.Status
	}{
		{[]string{"/bin/sh", "-c", `printf %s "$CONVOY_STEP"`}, "build", 0},
		{[]string{"/bin/sh", "-c", "printf partial; exit 7"}, "partial", 7},
		{[]string{"/bin/sh", "-c", "kill -KILL $$"}, "", 137},
		{[]string{scriptWithoutShebang, "argument"}, "argument", 0},
		{[]string{scriptWithoutShebang + ".missing"}, "", exitcode.NotFound},
	} {
		run := &Run{ReportError: t.Errorf}
		output, err := run.executeProgram(test.args, "build")
		var status exitcode.Status
		if err != nil {
			status = cli.GetExitStatus(err)
		}
		if string(output) != test.expectedOutput || status != test.expectedStatus {
			t.Errorf("%q: expected output %q and status %d, actual %q and %d",
				test.args, test.expectedOutput, test.expectedStatus, output, status)
		}
	}
}

func TestRewindStdinRestoresFileOffset(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte("one two"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	originalStdin := os.Stdin
	os.Stdin = file
	t.Cleanup(func() { os.Stdin = originalStdin })

	_, _ = io.CopyN(io.Discard, file, 4)
	initial := getStdinState()
	_, _ = io.Copy(io.Discard, file)
	if final := getStdinState(); initial.isAtEOF() || !final.isAtEOF() {
		t.Errorf("expected EOF only after reading, actual %+v before and %+v after", initial, final)
	}
	rewound := initial.rewindStdin()
	if actual, _ := io.ReadAll(file); !rewound || string(actual) != "two" {
		t.Errorf(`expected to read "two" after rewinding, actual %q (rewound %v)`, actual, rewound)
	}
}

func TestOpenIfInRunIgnoresOtherDatabase(t *testing.T) {
	directory := t.TempDir()
	t.Setenv(record.RunDBVariable, filepath.Join(directory, "run.db"))
	if run, err := OpenIfInRun(t.Context(), filepath.Join(directory, "other.db"), t.Errorf); run != nil || err != nil {
		t.Errorf("expected no run and no error, actual %v and %v", run, err)
	}
}
