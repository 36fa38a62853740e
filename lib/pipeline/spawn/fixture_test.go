package spawn_test

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"convoy/lib/pipeline/normalize"
	"convoy/lib/record"
	"convoy/lib/testutil"
	"convoy/lib/textutil"
)

// A spawnFixture is a real convoy-spawn process. The test writes its input and reads its output.
type spawnFixture struct {
	*testing.T
	home        string
	cmd         *exec.Cmd
	stdin       io.WriteCloser
	stdout      *os.File
	reader      *bufio.Reader
	output      []byte           // everything read so far
	lastNumbers map[string]int64 // the number of each run's latest record
}

// An outputRecord has the fields that the tests inspect, of all kinds of record.
type outputRecord struct {
	record.RunEnd
	PID                      int
	Stream, Data             string
	State, Message, Decision string
	By, ApprovalID, Prompt   string
}

// startSpawn starts convoy-spawn in a new home directory, and makes the test parallel.
func startSpawn(t *testing.T) *spawnFixture {
	t.Helper()
	t.Parallel()
	home := t.TempDir()
	script := filepath.Join(testutil.GetRepositoryRoot(), "lib/pipeline/spawn/testdata/agent.sh")
	config := "[runtimes.claude-code]\ncommand = 'sh'\nargs = [" + strconv.Quote(script) + "]\n"
	if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return startSpawnInHome(t, home)
}

func startSpawnInHome(t *testing.T, home string) *spawnFixture {
	t.Helper()
	f := &spawnFixture{T: t, home: home, lastNumbers: map[string]int64{}}
	f.cmd = exec.Command(filepath.Join(testutil.BuildCommands(t), "convoy-spawn"), "--config", "config.toml")
	f.cmd.Dir = home
	f.cmd.Env = testutil.NewEnvironment(t, home)
	f.cmd.Stderr = os.Stderr
	readEnd, writeEnd, err := os.Pipe()
	f.requireNoError(err)
	defer writeEnd.Close()
	f.stdout = readEnd
	f.reader = bufio.NewReader(readEnd)
	f.cmd.Stdout = writeEnd
	f.stdin, err = f.cmd.StdinPipe()
	f.requireNoError(err)
	f.requireNoError(f.cmd.Start())
	t.Cleanup(func() {
		_ = f.cmd.Process.Kill()
		_ = f.cmd.Wait()
		readEnd.Close()
		testutil.WaitUntil(func() bool { return len(f.listLockFiles()) == 0 }) // the supervisors have finished
	})
	return f
}

func (f *spawnFixture) listLockFiles() []string {
	files, _ := filepath.Glob(filepath.Join(f.home, ".local/state/convoy/locks/*/*"))
	return files
}

func (f *spawnFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("expected no error, actual: %v", err)
	}
}

func (f *spawnFixture) sendRecord(v any) {
	f.Helper()
	_, err := f.stdin.Write(append(record.Marshal(v), '\n'))
	f.requireNoError(err)
}

// sendOrder sends an order for thread "t" with Follow set and options applied. It returns the run ID.
func (f *spawnFixture) sendOrder(runtime, prompt string, options ...func(*record.Order)) string {
	f.Helper()
	o := record.Order{
		Head:     record.Head{Kind: record.KindRun, Run: record.NewID(), Thread: "t"},
		Settings: record.Settings{Runtime: runtime},
		Prompt:   prompt,
		Scope:    "scope",
		Follow:   true,
	}
	for _, applyOption := range options {
		applyOption(&o)
	}
	f.sendRecord(&o)
	return o.Run
}

func (f *spawnFixture) sendControl(kind, run string, c record.Control) {
	f.Helper()
	c.Kind = kind
	c.Run = run
	f.sendRecord(&c)
}

// readUntil returns the first record that matches. It also checks that each run's records are
// numbered consecutively, and that the first is the run-start.
func (f *spawnFixture) readUntil(matches func(outputRecord) bool) outputRecord {
	f.Helper()
	f.requireNoError(f.stdout.SetReadDeadline(time.Now().Add(testutil.WaitTimeout)))
	for {
		line, err := f.reader.ReadBytes('\n')
		if err != nil {
			f.Fatalf("expected another record, actual: %v after\n%s", err, textutil.TailUTF8(string(f.output), 3000))
		}
		f.output = append(f.output, line...)
		var s outputRecord
		f.requireNoError(record.Unmarshal(line, &s))
		f.lastNumbers[s.Run]++
		if s.N != f.lastNumbers[s.Run] || (s.N == 1) != (s.Kind == record.KindRunStart) {
			f.Fatalf("expected record %d, with a run-start only as record 1, actual: %s", f.lastNumbers[s.Run], line)
		}
		if matches(s) {
			return s
		}
	}
}

func (f *spawnFixture) waitForRecord(kind, run string) outputRecord {
	f.Helper()
	return f.readUntil(func(s outputRecord) bool {
		if s.Run == run && s.Kind == record.KindRunEnd && kind != s.Kind {
			f.Fatalf("expected a %s record before the run-end, actual:\n%s", kind, textutil.TailUTF8(string(f.output), 3000))
		}
		return s.Kind == kind && s.Run == run
	})
}

// waitForOutput returns the next raw record of run that contains text.
func (f *spawnFixture) waitForOutput(run, text string) outputRecord {
	f.Helper()
	for {
		if s := f.waitForRecord(record.KindRaw, run); strings.Contains(s.Data, text) {
			return s
		}
	}
}

func (f *spawnFixture) waitForRunEnd(run, reason, why string) outputRecord {
	f.Helper()
	end := f.waitForRecord(record.KindRunEnd, run)
	if end.Reason != reason || end.Why != why {
		f.Fatalf("expected reason %q and why %q, actual:\n%s", reason, why, textutil.TailUTF8(string(f.output), 3000))
	}
	return end
}

// normalizeOutput normalizes the output read so far, and validates the result against the schema.
func (f *spawnFixture) normalizeOutput() string {
	f.Helper()
	var out bytes.Buffer
	f.requireNoError(normalize.Run(bytes.NewReader(f.output), &out, normalize.Options{ReportError: f.requireNoError}))
	testutil.AssertValidRecords(f.T, out.Bytes())
	return out.String()
}

func (f *spawnFixture) waitUntil(description string, condition func() bool) {
	f.Helper()
	if !testutil.WaitUntil(condition) {
		f.Fatalf("timed out after %v waiting for %s", testutil.WaitTimeout, description)
	}
}

func (f *spawnFixture) fileExists(name string) bool {
	_, err := os.Stat(filepath.Join(f.home, name))
	return err == nil
}

// unblockScript creates the file "go", for which test scripts wait.
func (f *spawnFixture) unblockScript() {
	f.requireNoError(os.WriteFile(filepath.Join(f.home, "go"), nil, 0o600))
}

// readPIDs returns the numbers in a file that a script wrote.
func (f *spawnFixture) readPIDs(name string) (pids []int) {
	f.Helper()
	data, err := os.ReadFile(filepath.Join(f.home, name))
	f.requireNoError(err)
	for field := range strings.FieldsSeq(string(data)) {
		pid, err := strconv.Atoi(field)
		f.requireNoError(err)
		pids = append(pids, pid)
	}
	if len(pids) == 0 {
		f.Fatalf("expected PIDs in %s, actual: none", name)
	}
	return pids
}

// isAnyAlive reports whether any of pids is a process that exists and is not a zombie.
func isAnyAlive(pids ...int) bool {
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
			state = bytes.TrimSpace(state)
			if len(state) > 0 && state[0] != 'Z' {
				return true
			}
		}
	}
	return false
}
