package cmd_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"convoy/lib/testutil"
)

// shellTimeout limits each script and each wait of a shellSession. Only a failing test reaches it.
const shellTimeout = 2 * time.Minute

// A shellSession runs shell scripts in a private home directory. Its PATH has the
// built commands and the fake for Claude Code, and no real agent.
type shellSession struct {
	t    *testing.T
	home string
	env  []string
}

type shellResult struct {
	stdout, stderr string
	exitStatus     int
}

func newShellSession(t *testing.T, home string) *shellSession {
	t.Helper()
	return &shellSession{t: t, home: home, env: append(testutil.NewEnvironment(t, home), "GIT_CONFIG_NOSYSTEM=1")}
}

func (s *shellSession) newCommand(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), shellTimeout)
	s.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, "/bin/sh", "-ec", `PATH=$TESTDATA/fake-agent:$PATH; `+script)
	command.Dir, command.Env, command.WaitDelay = s.home, s.env, 10*time.Second
	return command
}

// runScript runs script until its first failing command.
func (s *shellSession) runScript(script string) shellResult {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	command := s.newCommand(script)
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		s.t.Fatalf("%s: %v", script, err)
	}
	return shellResult{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// requireSuccess returns the stdout of script, which must exit with status 0.
func (s *shellSession) requireSuccess(script string) string {
	s.t.Helper()
	result := s.runScript(script)
	if result.exitStatus != 0 {
		s.t.Fatalf("%s: expected exit status 0, actual %d\n%s%s", script, result.exitStatus, result.stdout, result.stderr)
	}
	return result.stdout
}

// readRecords returns the records that script prints.
func (s *shellSession) readRecords(script string) (records []map[string]any) {
	s.t.Helper()
	for line := range strings.Lines(s.requireSuccess(script)) {
		var record map[string]any
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			s.t.Fatalf("%s: expected a JSON object, actual %q: %v", script, line, err)
		}
		records = append(records, record)
	}
	return records
}

// startProcess runs script in a new process group, and terminates that group when the test ends.
func (s *shellSession) startProcess(script string) {
	s.t.Helper()
	command := s.newCommand(script)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		s.t.Fatalf("%s: %v", script, err)
	}
	s.t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGTERM) // the ID is reserved until Wait
		_ = command.Wait()
	})
}

// waitForSuccess repeats script until it exits with status 0.
func (s *shellSession) waitForSuccess(script string) {
	s.t.Helper()
	for deadline := time.Now().Add(shellTimeout); ; time.Sleep(20 * time.Millisecond) {
		result := s.runScript(script)
		if result.exitStatus == 0 {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatalf("%s: expected exit status 0 within %v, actual %d\n%s", script, shellTimeout, result.exitStatus, result.stderr)
		}
	}
}

// readSourceFile returns the file at a path relative to the repository's root.
func readSourceFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testutil.GetRepositoryRoot(), path))
	if err != nil {
		t.Fatal(err)
	}
	return data
}
