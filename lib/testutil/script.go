package testutil

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// NewScriptParams returns the parameters for the scenarios in testdata/dir. Each has $WORK
// as its HOME, and can use these commands in addition to testscript's own:
//
//	status N COMMAND...     run COMMAND, which must exit with N
//	until REGEXP COMMAND... repeat COMMAND until its stdout matches
//	capture NAME REGEXP     set $NAME to the first group of REGEXP in the last stdout
//	records                 validate the last stdout, as AssertValidRecords does
func NewScriptParams(t *testing.T, dir string) testscript.Params {
	t.Helper()
	BuildCommands(t)
	return testscript.Params{
		Dir:                 filepath.Join(GetRepositoryRoot(), "testdata", dir),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			for _, pair := range NewEnvironment(t, env.WorkDir) {
				name, value, _ := strings.Cut(pair, "=")
				env.Setenv(name, value)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":  runStatusCommand,
			"until":   runUntilCommand,
			"capture": runCaptureCommand,
			"records": runRecordsCommand,
		},
	}
}

func runStatusCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N COMMAND...")
	}
	actual := 0
	err := ts.Exec(args[1], args[2:]...)
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		actual = exitErr.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(actual) != args[0] {
		ts.Fatalf("expected exit status %s, actual %d", args[0], actual)
	}
}

func runUntilCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: until REGEXP COMMAND...")
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	matched := WaitUntil(func() bool {
		_ = ts.Exec(args[1], args[2:]...) // The command may fail until the condition holds.
		return pattern.MatchString(ts.ReadFile("stdout"))
	})
	if !matched {
		ts.Fatalf("timed out after %v waiting for stdout to match %q", WaitTimeout, args[0])
	}
}

func runCaptureCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: capture NAME REGEXP")
	}
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("expected stdout to match %q with a capture group, actual %q", args[1], ts.ReadFile("stdout"))
	}
	ts.Setenv(args[0], match[1])
}
