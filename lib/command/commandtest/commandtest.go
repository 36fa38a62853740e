// Package commandtest runs a command's grammar inside the test process, on a temporary SQLite database.
// It replaces the environment and the standard streams, so tests that use it cannot run in parallel.
package commandtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// A Fixture is an empty home directory with an open database, which CONVOY_DB names.
type Fixture struct {
	DB     *store.DB
	Config *config.Config
	Home   string // also the working directory

	t *testing.T
}

// New returns a fixture that lasts until the test ends. PATH is empty, so no agent can be found.
func New(t *testing.T) *Fixture {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "CONVOY_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "") // This restores the value when the test ends.
			RequireNoError(t, os.Unsetenv(name))
		}
	}
	home := t.TempDir()
	databasePath := filepath.Join(home, "convoy.db")
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CONVOY_DB", databasePath)
	db, cfg, err := database.Open(context.Background(), config.DBFlags{DB: databasePath})
	RequireNoError(t, err)
	t.Cleanup(db.Close)
	return &Fixture{DB: db, Config: cfg, Home: home, t: t}
}

// RequireNoError ends the test unless err is nil.
func RequireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("expected no error, actual: %v", err)
	}
}

// Parse parses args into grammar, and returns the command or subcommand that they select.
func (f *Fixture) Parse(grammar any, args ...string) cli.Command {
	f.t.Helper()
	parsed, err := kong.Must(grammar).Parse(args)
	RequireNoError(f.t, err)
	if node := parsed.Selected(); node != nil {
		return node.Target.Addr().Interface().(cli.Command)
	}
	return grammar.(cli.Command)
}

// Run parses args into grammar and runs it, with the null device as stdin.
func (f *Fixture) Run(grammar any, args ...string) Result {
	f.t.Helper()
	return f.RunWithInput("", grammar, args...)
}

// RunWithInput is like Run, but stdin is a file that contains input, unless that is empty.
func (f *Fixture) RunWithInput(input string, grammar any, args ...string) Result {
	f.t.Helper()
	command := f.Parse(grammar, args...)
	// A filter exits the process when its context is canceled, so it must not get the test's context.
	return f.Capture(input, func() error { return command.Run(context.Background()) })
}

// Capture calls function with input on stdin, and returns its output.
// Like cli.Exit, it prints the function's error and converts it to an exit status.
func (f *Fixture) Capture(input string, function func() error) Result {
	f.t.Helper()
	directory := f.t.TempDir()
	stdinPath := os.DevNull
	if input != "" {
		stdinPath = filepath.Join(directory, "stdin")
		RequireNoError(f.t, os.WriteFile(stdinPath, []byte(input), 0o600))
	}
	stdoutPath := filepath.Join(directory, "stdout")
	stderrPath := filepath.Join(directory, "stderr")
	defer f.redirectStream(&os.Stdin, stdinPath, os.O_RDONLY)()
	defer f.redirectStream(&os.Stdout, stdoutPath, os.O_WRONLY|os.O_CREATE)()
	defer f.redirectStream(&os.Stderr, stderrPath, os.O_WRONLY|os.O_CREATE)()

	result := Result{t: f.t}
	if err := function(); err != nil {
		cli.PrintError(err)
		result.Status = cli.GetExitStatus(err)
	}
	result.Stdout = f.ReadFile(stdoutPath)
	result.Stderr = f.ReadFile(stderrPath)
	return result
}

func (f *Fixture) redirectStream(stream **os.File, path string, flags int) (restore func()) {
	f.t.Helper()
	file, err := os.OpenFile(path, flags, 0o600)
	RequireNoError(f.t, err)
	original := *stream
	*stream = file
	return func() {
		*stream = original
		_ = file.Close()
	}
}

// ReadFile returns the contents of the file at path.
func (f *Fixture) ReadFile(path string) string {
	f.t.Helper()
	data, err := os.ReadFile(path)
	RequireNoError(f.t, err)
	return string(data)
}

// A Result is what a command printed, and its exit status. Its assertions can be chained.
type Result struct {
	Stdout, Stderr string
	Status         exitcode.Status

	t *testing.T
}

// AssertSuccess asserts that the exit status is 0.
func (r Result) AssertSuccess() Result {
	r.t.Helper()
	return r.AssertExit(0, "")
}

// AssertExit asserts the exit status, and that stderr contains expectedStderr.
func (r Result) AssertExit(expectedStatus exitcode.Status, expectedStderr string) Result {
	r.t.Helper()
	if r.Status != expectedStatus || !strings.Contains(r.Stderr, expectedStderr) {
		r.t.Errorf("expected status %d and stderr containing %q, actual status %d and stderr %q", expectedStatus, expectedStderr, r.Status, r.Stderr)
	}
	return r
}

// AssertStdout asserts that stdout equals expected.
func (r Result) AssertStdout(expected string) Result {
	r.t.Helper()
	if r.Stdout != expected {
		r.t.Errorf("expected stdout %q, actual %q", expected, r.Stdout)
	}
	return r
}

// AssertField asserts that stdout has one record for each element of expected, with that value at key.
func (r Result) AssertField(key string, expected ...string) Result {
	r.t.Helper()
	if actual := ListFieldValues(r.t, r.Stdout, key); !slices.Equal(actual, expected) {
		r.t.Errorf("expected %q values %q, actual %q in stdout:\n%s", key, expected, actual, r.Stdout)
	}
	return r
}

// ListFieldValues returns the value at key of each record in jsonl, as text. A missing value is "".
func ListFieldValues(t *testing.T, jsonl, key string) []string {
	t.Helper()
	var values []string
	for line := range strings.Lines(jsonl) {
		var fields map[string]any
		RequireNoError(t, record.Unmarshal([]byte(line), &fields))
		text := ""
		if value, ok := fields[key]; ok {
			text = fmt.Sprint(value)
		}
		values = append(values, text)
	}
	return values
}
