package spawn_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

// processTreeScript starts every kind of child that is hard to terminate. It writes their PIDs
// to "pids" and its supervisor's to "supervisor", and prints "ready" when all have started.
const processTreeScript = `
echo $PPID >supervisor; echo $$ >pids
child() { n=$((n+1)); ( "$@" sh -c "$prelude"'echo $$ >>pids; '"$body" & ); }
body='exec sleep 600'
child nohup
child env -i PATH="$PATH"
if command -v setsid >/dev/null; then child setsid; fi
prelude='trap "" TERM HUP; ' child
body='kill -STOP $$' child
prelude='trap "" TERM; ' body='while :; do sleep 600 & echo $! >>pids; sleep 0.02; done' child
until [ $(wc -l <pids) -gt $((n+1)) ]; do sleep 0.01; done
echo ready
`

func withGrace(ms int64) func(*record.Order) { return func(o *record.Order) { o.GraceMs = ms } }

func (f *spawnFixture) sendSignal(pid int, s syscall.Signal) {
	f.Helper()
	f.requireNoError(syscall.Kill(pid, s))
}

func TestNothingOutlivesItsRun(t *testing.T) {
	const oneHourMs = 3_600_000
	for name, testCase := range map[string]struct {
		script                      string
		gracePeriodMs               int64
		action                      func(f *spawnFixture, run string)
		expectedReason, expectedWhy string
	}{
		"clean exit": {
			gracePeriodMs: 1500,
			action: func(f *spawnFixture, run string) {
				if heartbeat := f.waitForRecord(record.KindHeartbeat, run); heartbeat.State != record.RunExiting {
					f.Errorf("expected the state %q, actual %q", record.RunExiting, heartbeat.State)
				}
			},
			expectedReason: record.ReasonExit,
		},
		"cancel": {
			script:        "sleep 600",
			gracePeriodMs: 50,
			action: func(f *spawnFixture, run string) {
				f.sendControl(record.KindCancel, run, record.Control{})
			},
			expectedReason: record.ReasonManualCancel,
			expectedWhy:    record.WhyUser,
		},
		"lease lost": {
			script:        "sleep 600",
			gracePeriodMs: oneHourMs,
			action: func(f *spawnFixture, run string) {
				f.sendControl(record.KindCancel, run, record.Control{Why: record.WhyLeaseLost})
			},
			expectedReason: record.ReasonLeaseLost,
		},
		"end of input": {
			script:        "sleep 600",
			gracePeriodMs: oneHourMs,
			action: func(f *spawnFixture, _ string) {
				f.stdin.Close()
			},
			expectedReason: record.ReasonLeaseLost,
		},
		"TERM to spawn": {
			script:        "sleep 600",
			gracePeriodMs: 50,
			action: func(f *spawnFixture, _ string) {
				f.sendSignal(f.cmd.Process.Pid, syscall.SIGTERM)
			},
			expectedReason: record.ReasonManualCancel,
			expectedWhy:    record.WhyShutdown,
		},
		"TERM to the supervisor": {
			script:        "sleep 600",
			gracePeriodMs: 50,
			action: func(f *spawnFixture, _ string) {
				f.sendSignal(f.readPIDs("supervisor")[0], syscall.SIGTERM)
			},
			expectedReason: record.ReasonManualCancel,
			expectedWhy:    record.WhyShutdown,
		},
		"KILL to the supervisor": {
			script:        "sleep 600",
			gracePeriodMs: oneHourMs,
			action: func(f *spawnFixture, _ string) {
				f.sendSignal(f.readPIDs("supervisor")[0], syscall.SIGKILL)
			},
			expectedReason: record.ReasonLost,
		},
		"STOP to the supervisor": {
			script:        "sleep 600",
			gracePeriodMs: 50,
			action: func(f *spawnFixture, run string) {
				f.sendSignal(f.readPIDs("supervisor")[0], syscall.SIGSTOP)
				f.sendControl(record.KindCancel, run, record.Control{})
			},
			expectedReason: record.ReasonManualCancel,
			expectedWhy:    record.WhyUser,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startSpawn(t)
			run := f.sendOrder("shell", processTreeScript+testCase.script, withGrace(testCase.gracePeriodMs))
			f.waitForOutput(run, "ready")
			testCase.action(f, run)
			f.waitForRunEnd(run, testCase.expectedReason, testCase.expectedWhy)
			if isAnyAlive(f.readPIDs("pids")...) {
				t.Error("expected no process after the run-end, actual: one is alive")
			}
			if testCase.expectedReason == record.ReasonLost { // the next supervisor reclaims the lock file
				f.waitForRunEnd(f.sendOrder("shell", "true"), record.ReasonExit, "")
			}
			if locks := f.listLockFiles(); len(locks) > 0 {
				t.Errorf("expected no lock files, actual %v", locks)
			}
		})
	}
}

func TestTreeEndsWithoutSpawn(t *testing.T) {
	for name, action := range map[string]func(*spawnFixture){
		"KILL": func(f *spawnFixture) { f.sendSignal(f.cmd.Process.Pid, syscall.SIGKILL) },
		"hang-up": func(f *spawnFixture) {
			f.stdout.Close()
			_ = f.cmd.Wait()
			if f.cmd.ProcessState.ExitCode() != 128+int(syscall.SIGPIPE) {
				f.Errorf("expected the exit status of SIGPIPE, actual %v", f.cmd.ProcessState)
			}
		},
		"second signal": func(f *spawnFixture) {
			f.sendSignal(f.cmd.Process.Pid, syscall.SIGINT)
			f.waitUntil("spawn to exit", func() bool { // a signal that follows immediately counts as the first
				f.sendSignal(f.cmd.Process.Pid, syscall.SIGTERM)
				return !isAnyAlive(f.cmd.Process.Pid)
			})
		},
		"KILL while the supervisor is stopped": func(f *spawnFixture) {
			if runtime.GOOS != "linux" {
				f.Skip("only Linux wakes a process whose parent has died")
			}
			f.sendSignal(f.readPIDs("supervisor")[0], syscall.SIGSTOP)
			f.sendSignal(f.cmd.Process.Pid, syscall.SIGKILL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startSpawn(t)
			f.waitForOutput(f.sendOrder("shell", processTreeScript+"sleep 600", withGrace(3_600_000), func(o *record.Order) { o.Follow = false }), "ready")
			action(f)
			f.waitUntil("the supervisor to exit", func() bool { return !isAnyAlive(f.readPIDs("supervisor")...) })
			if isAnyAlive(f.readPIDs("pids")...) {
				t.Error("expected no process after its supervisor, actual: one is alive")
			}
		})
	}
}

func TestNextSupervisorKillsOrphans(t *testing.T) {
	f := startSpawn(t)
	f.waitForOutput(f.sendOrder("shell", processTreeScript+"sleep 600"), "ready")
	f.sendSignal(f.cmd.Process.Pid, syscall.SIGSTOP)
	f.sendSignal(f.readPIDs("supervisor")[0], syscall.SIGKILL)
	secondSpawn := startSpawnInHome(t, f.home)
	secondSpawn.waitForRecord(record.KindRunStart, secondSpawn.sendOrder("shell", "true"))
	if isAnyAlive(f.readPIDs("pids")...) {
		t.Error("expected no process of the previous run at the run-start, actual: one is alive")
	}
}

// A run ID such as "1" cannot identify a process tree, because another pipeline may use it too.
func TestOrphanCleanupSkipsAnotherRunWithSameID(t *testing.T) {
	f := startSpawn(t)
	withSharedID := func(o *record.Order) {
		o.Run = "1"
		o.Scope = ""
	}
	f.waitForOutput(f.sendOrder("shell", "echo $PPID >supervisor; echo ready; sleep 600", withSharedID), "ready")
	secondSpawn := startSpawnInHome(t, f.home)
	other := secondSpawn.waitForRecord(record.KindRunStart, secondSpawn.sendOrder("shell", "sleep 600", withSharedID))
	f.sendSignal(f.readPIDs("supervisor")[0], syscall.SIGKILL)
	f.waitForRunEnd("1", record.ReasonLost, "")
	if !isAnyAlive(other.PID) {
		t.Error("expected the other run to be alive, actual: killed")
	}
}

func TestScopeFromAnotherProcess(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home+"/.local/state")
	if err := os.WriteFile(home+"/config.toml", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f := startSpawnInHome(t, home)
	run := f.sendOrder("shell", processTreeScript+"sleep 600", withGrace(50))
	f.waitForOutput(run, "ready")
	if supervise.IsScopeFree("scope") {
		t.Error("expected the scope to be locked during the run, actual: free")
	}
	if found, err := supervise.TerminateScope("scope"); !found || err != nil || isAnyAlive(f.readPIDs("pids")...) {
		t.Errorf("TerminateScope: expected true, nil and no live process, actual %v, %v", found, err)
	}
	f.waitForRunEnd(run, record.ReasonManualCancel, record.WhyUser)
	if found, err := supervise.TerminateScope("scope"); found || err != nil {
		t.Errorf("TerminateScope of a free scope: expected false, nil, actual %v, %v", found, err)
	}

	f.waitForOutput(f.sendOrder("shell", processTreeScript+"sleep 600"), "ready")
	f.sendSignal(f.cmd.Process.Pid, syscall.SIGSTOP)
	f.sendSignal(f.readPIDs("supervisor")[0], syscall.SIGKILL)
	f.waitUntil("a free scope", func() bool { return supervise.IsScopeFree("scope") })
	if isAnyAlive(f.readPIDs("pids")...) {
		t.Error("expected no process in a free scope, actual: one is alive")
	}
}

func TestOrderWaitsForItsScope(t *testing.T) {
	f := startSpawn(t)
	first := f.sendOrder("shell", "echo ready; until [ -e go ]; do sleep 0.01; done; touch first")
	f.waitForOutput(first, "ready")
	withShortLease := func(o *record.Order) {
		o.LeaseMs = 60
		o.Follow = false
	}
	second := f.sendOrder("shell", "test -e first", withShortLease)
	third := f.sendOrder("shell", "touch third", withShortLease)
	f.waitForRecord(record.KindHeartbeat, second)
	f.sendControl(record.KindCancel, third, record.Control{})
	f.waitForRunEnd(third, record.ReasonManualCancel, record.WhyUser)
	f.unblockScript()
	if end := f.waitForRunEnd(second, record.ReasonExit, ""); *end.ExitCode != 0 || f.fileExists("third") {
		t.Errorf("expected both runs to wait, actual: second exited with %d, third ran: %v", *end.ExitCode, f.fileExists("third"))
	}
}

func TestSuspendRunsNoFurtherLine(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		t.Run(fmt.Sprint(terminal), func(t *testing.T) {
			f := startSpawn(t)
			for range 5 {
				run := f.sendOrder("shell", `trap 'touch ran' EXIT TERM HUP CONT
					x=$( (trap 'touch ran' EXIT TERM HUP; sh -c 'echo ready >&2; exec sleep 600'; touch ran) | { cat; touch ran; } )
					touch ran`, func(o *record.Order) { o.PTY = terminal })
				f.waitForOutput(run, "ready")
				f.sendControl(record.KindCancel, run, record.Control{Why: record.WhySuspend})
				f.waitForRunEnd(run, record.ReasonManualCancel, record.WhySuspend)
				if f.fileExists("ran") {
					t.Fatal("expected no line to run after the suspension, actual: one ran")
				}
			}
		})
	}
}

func TestGraceLetsATrapFinish(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder("shell", `trap 'sleep 0.05; echo cleaned; exit 9' TERM; echo ready; while :; do sleep 0.01; done`, withGrace(3_600_000))
	f.waitForOutput(run, "ready")
	f.sendSignal(f.cmd.Process.Pid, syscall.SIGTERM)
	f.waitForOutput(run, "cleaned")
	if end := f.waitForRunEnd(run, record.ReasonManualCancel, record.WhyShutdown); *end.ExitCode != 9 {
		t.Errorf("expected exit status 9, actual %d", *end.ExitCode)
	}
	f.requireNoError(f.cmd.Wait())
}

func TestOrderAfterShutdownIsNotStarted(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder("shell", `trap 'echo signaled' TERM; echo ready; until [ -e go ]; do sleep 0.01; done`, withGrace(3_600_000))
	f.waitForOutput(run, "ready")
	f.sendSignal(f.cmd.Process.Pid, syscall.SIGINT)
	f.waitForOutput(run, "signaled")
	late := f.sendOrder("shell", "true", func(o *record.Order) { o.Scope = "" })
	if pid := f.waitForRecord(record.KindRunStart, late).PID; pid != 0 {
		t.Errorf("expected no process, actual PID %d", pid)
	}
	f.waitForRunEnd(late, record.ReasonManualCancel, record.WhyShutdown)
	f.unblockScript()
	f.requireNoError(f.cmd.Wait())
}

func TestSupervisorEnforcesDeadline(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder("shell", "sleep 600", func(o *record.Order) { o.LeaseMs = 1500 })
	pid := f.waitForRecord(record.KindRunStart, run).PID
	f.sendSignal(f.cmd.Process.Pid, syscall.SIGSTOP)
	// On a busy machine, a heartbeat can force the run-start before the PID is known.
	f.waitUntil("the process to exit", func() bool { return pid == 0 || !isAnyAlive(pid) })
	f.sendSignal(f.cmd.Process.Pid, syscall.SIGCONT)
	f.waitForRunEnd(run, record.ReasonLeaseLost, "")
}

func TestRenewalsExtendLease(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder("shell", "sleep 600", func(o *record.Order) { o.LeaseMs = 1800 })
	for range 8 { // a lease lasts six heartbeat intervals
		f.sendControl(record.KindLease, run, record.Control{Head: record.Head{N: max(1, f.lastNumbers[run])}, TTLMs: 60_000})
		f.waitForRecord(record.KindHeartbeat, run)
	}
	f.sendControl(record.KindLease, run, record.Control{Head: record.Head{N: f.lastNumbers[run]}, TTLMs: 1})
	f.waitForRunEnd(run, record.ReasonLeaseLost, "")
}

func TestUnreadOutputBlocksNoRun(t *testing.T) {
	f := startSpawn(t)
	verbose := f.sendOrder("shell", "yes; touch ended", func(o *record.Order) { o.Scope = "" })
	pid := f.waitForRecord(record.KindRunStart, verbose).PID
	// The output is not being read now, but runs must still start and be cancelled.
	quiet := f.sendOrder("shell", "touch started")
	f.waitUntil("the second run to start", func() bool { return f.fileExists("started") })
	f.sendControl(record.KindCancel, verbose, record.Control{})
	f.waitUntil("the cancelled run to exit", func() bool { return !isAnyAlive(pid) })
	ended := map[string]bool{}
	f.readUntil(func(s outputRecord) bool {
		ended[s.Run] = s.Kind == record.KindRunEnd
		return ended[verbose] && ended[quiet]
	})
	if len(f.output) > 4<<20 {
		t.Errorf("expected at most 4 MiB of buffered output, actual %d bytes", len(f.output))
	}
}

func TestOutputIsComplete(t *testing.T) {
	f := startSpawn(t)
	var actual, expected strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&expected, "é%d€\n", i+1)
	}
	f.sendOrder("shell", "seq 50000 | sed 's/.*/é&€/'")
	f.readUntil(func(s outputRecord) bool {
		actual.WriteString(s.Data)
		return s.Kind == record.KindRunEnd
	})
	if actual.String() != expected.String() {
		t.Errorf("expected the %d bytes that were written, actual %d", expected.Len(), actual.Len())
	}
}

func TestSupervisorsAreReusedAndReplaced(t *testing.T) {
	f := startSpawn(t)
	supervisors := map[string]bool{}
	for range 60 {
		run := f.sendOrder("shell", "echo $PPID")
		supervisors[f.waitForOutput(run, "\n").Data] = true
		f.waitForRunEnd(run, record.ReasonExit, "")
	}
	if len(supervisors) < 2 || len(supervisors) > 30 {
		t.Errorf("expected 2 to 30 supervisors for 60 runs, actual %d", len(supervisors))
	}
	// The next run succeeds even if the idle supervisor was killed.
	f.waitForRunEnd(f.sendOrder("shell", "echo $PPID >supervisor"), record.ReasonExit, "")
	if supervisor := f.readPIDs("supervisor")[0]; isAnyAlive(supervisor) {
		f.sendSignal(supervisor, syscall.SIGKILL)
	}
	f.waitUntil("the supervisor to exit", func() bool { return !isAnyAlive(f.readPIDs("supervisor")...) })
	f.waitForRunEnd(f.sendOrder("shell", "true"), record.ReasonExit, "")
}

func TestTerminal(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder("shell", `stty -echo; echo ready; read -r key; echo "${#key}:$(stty size)"`, func(o *record.Order) { o.PTY = true })
	f.waitForOutput(run, "ready")
	f.sendControl(record.KindResize, run, record.Control{Cols: 99, Rows: 11})
	f.sendControl(record.KindInput, run, record.Control{Keys: []byte("s3cret\r")})
	f.waitForOutput(run, "6:11 99")
	f.waitForRunEnd(run, record.ReasonExit, "")
	if strings.Contains(f.normalizeOutput(), "s3cret") {
		t.Error("expected no typed keys in the output, actual: they were printed")
	}
}
