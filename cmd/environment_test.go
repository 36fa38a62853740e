package cmd_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	json "github.com/goccy/go-json"

	"convoy/lib/testutil"
)

// A testEnvironment runs the commands in a temporary home directory with its own database.
type testEnvironment struct {
	t         *testing.T
	home      string
	variables []string // if a variable is repeated, its last value applies
}

func newTestEnvironment(t *testing.T) *testEnvironment {
	home := t.TempDir()
	return &testEnvironment{t: t, home: home, variables: testutil.NewEnvironment(t, home)}
}

func (env *testEnvironment) getPath(name string) string { return filepath.Join(env.home, name) }

func (env *testEnvironment) requireNoError(err error) {
	env.t.Helper()
	if err != nil {
		env.t.Fatal(err)
	}
}

// waitUntil polls condition. On timeout it fails the test with description and the threads that are not idle.
func (env *testEnvironment) waitUntil(description string, condition func() bool) {
	env.t.Helper()
	if !testutil.WaitUntil(condition) {
		threads, _ := env.tryCommand("", "convoy-ls")
		var unfinished []byte
		for line := range bytes.Lines(threads) {
			if !bytes.Contains(line, []byte(`"state":"idle"`)) {
				unfinished = append(unfinished, line...)
			}
		}
		env.t.Fatalf("timed out after %v waiting for %s; unfinished threads:\n%.8000s",
			testutil.WaitTimeout, description, unfinished)
	}
}

func (env *testEnvironment) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testutil.BuildCommands(env.t), args[0]), args[1:]...)
	if args[0] == "sh" {
		cmd.Path = "/bin/sh"
	}
	cmd.Dir, cmd.Env = env.home, env.variables
	return cmd
}

// tryCommand runs args with the given stdin and returns stdout. The error includes stderr.
func (env *testEnvironment) tryCommand(stdin string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := env.newCommand(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", args[0], err, &stderr)
	}
	return out, err
}

// queryRecords runs args, which must succeed, and decodes the records on stdout.
func queryRecords[T any](env *testEnvironment, args ...string) []T {
	env.t.Helper()
	out, err := env.tryCommand("", args...)
	env.requireNoError(err)
	return decodeLines[T](env, out)
}

func decodeLines[T any](env *testEnvironment, jsonl []byte) (list []T) {
	env.t.Helper()
	for line := range bytes.Lines(jsonl) {
		var item T
		env.requireNoError(json.Unmarshal(line, &item))
		list = append(list, item)
	}
	return list
}

// runCommand runs args, which must succeed, and returns stdout.
func (env *testEnvironment) runCommand(args ...string) string {
	env.t.Helper()
	out, err := env.tryCommand("", args...)
	env.requireNoError(err)
	return string(out)
}

// waitForOutput runs args repeatedly until stdout matches pattern.
func (env *testEnvironment) waitForOutput(pattern string, args ...string) {
	env.t.Helper()
	env.waitUntil(pattern+" from "+strings.Join(args, " "), func() bool {
		out, _ := env.tryCommand("", args...)
		return regexp.MustCompile(pattern).Match(out)
	})
}

// requireFailure runs args, which must exit with status and print diagnostic on stderr.
func (env *testEnvironment) requireFailure(status int, diagnostic string, args ...string) {
	env.t.Helper()
	_, err := env.tryCommand("", args...)
	hasStatus := err != nil && strings.Contains(err.Error(), fmt.Sprintf("exit status %d:", status))
	if !hasStatus || !strings.Contains(err.Error(), diagnostic) {
		env.t.Fatalf("%v: expected status %d and %q, actual %v", args, status, diagnostic, err)
	}
}

func (env *testEnvironment) writeFile(name, text string) {
	env.requireNoError(os.MkdirAll(filepath.Dir(env.getPath(name)), 0o700))
	env.requireNoError(os.WriteFile(env.getPath(name), []byte(text), 0o700))
}

// readFile returns the contents of the named file in the home directory, or "" if it cannot be read.
func (env *testEnvironment) readFile(name string) string {
	data, _ := os.ReadFile(env.getPath(name))
	return string(data)
}
