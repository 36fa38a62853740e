package spawn_test

// These tests check that controls, the lease and timeouts apply in each step of a run.

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"convoy/lib/record"
)

// waitForUnblock is a shell command that returns after unblockScript.
const waitForUnblock = `until [ -e ~/go ]; do sleep 0.01; done`

// blockCommit makes git create the file "committing" and wait for unblockScript when it adds a
// file named "slow".
func (f *spawnFixture) blockCommit() {
	f.Helper()
	f.runShell(`cd repo; mkdir -p .git/info; echo 'slow filter=slow' >.git/info/attributes
		git config filter.slow.clean 'touch ~/committing; ` + waitForUnblock + `; cat'`)
}

// renewLease acknowledges the last record read from run.
func (f *spawnFixture) renewLease(run string, ttlMs int64) {
	f.Helper()
	f.sendControl(record.KindLease, run, record.Control{Head: record.Head{N: f.lastNumbers[run]}, TTLMs: ttlMs})
}

func withLease(ms int64) func(*record.Order) { return func(o *record.Order) { o.LeaseMs = ms } }

func TestSetupIsInterrupted(t *testing.T) {
	for name, testCase := range map[string]struct {
		gracePeriodMs               int64
		interrupt                   func(f *spawnFixture)
		expectedReason, expectedWhy string
	}{
		"shutdown": {
			gracePeriodMs:  50,
			interrupt:      func(f *spawnFixture) { f.sendSignal(f.cmd.Process.Pid, syscall.SIGTERM) },
			expectedReason: record.ReasonManualCancel,
			expectedWhy:    record.WhyShutdown,
		},
		"lease lost": {
			gracePeriodMs:  3_600_000,
			interrupt:      func(f *spawnFixture) { f.stdin.Close() },
			expectedReason: record.ReasonLeaseLost,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startWithRepository(t)
			setup := withSetup(`trap "" TERM; echo $$ >~/pids; echo ready; sleep 600`)
			run := f.sendOrder("shell", "touch ~/started", withWorktree, setup, withGrace(testCase.gracePeriodMs))
			f.waitForOutput(run, "ready")
			testCase.interrupt(f)
			f.waitForRunEnd(run, testCase.expectedReason, testCase.expectedWhy)
			if isAnyAlive(f.readPIDs("pids")...) {
				t.Error("expected the setup to be gone at the run-end, actual: alive")
			}
			if f.fileExists("started") {
				t.Error("expected the agent not to start, actual: it started")
			}
		})
	}
}

func TestSetupTimesOut(t *testing.T) {
	f := startWithRepository(t)
	run := f.sendOrder("shell", "true", withWorktree, withSetup("sleep 600"), func(o *record.Order) { o.TimeoutMs = 100 })
	end := f.waitForRunEnd(run, record.ReasonSpawnError, "")
	if expected := "100ms (--timeout)"; !strings.Contains(end.Error.Message, expected) {
		t.Errorf("expected an error containing %q, actual %q", expected, end.Error.Message)
	}
}

func TestRenewalsDuringSetupExtendLease(t *testing.T) {
	f := startWithRepository(t)
	run := f.sendOrder("shell", "touch work", withWorktree, withSetup(waitForUnblock), withLease(3000))
	for range 8 { // a lease lasts six heartbeat intervals
		f.waitForRecord(record.KindHeartbeat, run)
		f.renewLease(run, 60_000)
	}
	f.unblockScript()
	f.waitForSuccessfulRuns(1)
}

func TestCancelDoesNotInterruptCommit(t *testing.T) {
	f := startWithRepository(t)
	f.blockCommit()
	run := f.sendOrder("shell", "echo work >slow", withWorktree, withGrace(1), withLease(600), withoutFollow)
	f.readUntil(func(outputRecord) bool { return f.fileExists("committing") })
	f.sendControl(record.KindCancel, run, record.Control{})
	f.sendControl(record.KindCancel, run, record.Control{Why: record.WhyLeaseLost})
	for range 3 {
		f.waitForRecord(record.KindHeartbeat, run)
	}
	f.unblockScript()
	f.waitForRunEnd(run, record.ReasonExit, "")
	f.assertShellOutput(`git -C repo diff --name-only main convoy/t`, "slow")
}

func TestLeaseDeadlineInterruptsCommit(t *testing.T) {
	f := startWithRepository(t)
	f.blockCommit()
	run := f.sendOrder("shell", "echo work >slow", withWorktree, withLease(3000))
	f.readUntil(func(outputRecord) bool {
		f.renewLease(run, 60_000)
		return f.fileExists("committing")
	})
	f.waitForRecord(record.KindHeartbeat, run)
	f.renewLease(run, 1)
	end := f.waitForRunEnd(run, record.ReasonExit, "")
	if end.CommitError == nil || end.CommitError.Class != record.ClassLost {
		t.Errorf("expected a commit error of class lost, actual %+v", end.CommitError)
	}
}

func TestUnreachableDatabaseFailsRunDespiteRedirectedStderr(t *testing.T) {
	f := startSpawn(t)
	withMissingDatabase := func(o *record.Order) { o.DB = filepath.Join(f.home, "missing.db") }
	run := f.sendOrder("shell", "convoy-step build -- touch stepped >/dev/null 2>&1; true", withMissingDatabase)
	end := f.waitForRunEnd(run, record.ReasonExit, "")
	if end.Error == nil || end.Error.Class != record.ClassRuntime {
		t.Errorf("expected an error of class runtime, actual %+v", end.Error)
	}
	if f.fileExists("stepped") {
		t.Error("expected the step's command not to run, actual: it ran")
	}
	f.assertNormalizedContains(`"outcome":"failed"`, `"class":"runtime"`)

	// The failure belongs to that run, so a script without steps succeeds with the same database.
	end = f.waitForRunEnd(f.sendOrder("shell", "true", withMissingDatabase), record.ReasonExit, "")
	if end.Error != nil {
		t.Errorf("expected no error without steps, actual %+v", end.Error)
	}
}
