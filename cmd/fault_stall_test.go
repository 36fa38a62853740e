package cmd_test

// The faults in this file terminate no process: a stage, a filter or the database stops making progress.

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"convoy/lib/record"
	"convoy/lib/store"
)

// waitForAgentExit waits until the processes of the first run of hangingScript have exited.
func (env *testEnvironment) waitForAgentExit() {
	env.t.Helper()
	env.waitForOutput(`^none`, "sh", "-c", `ps -o args= -p "$(cat pids)" | grep sleep || echo none`)
}

// shortLease is still long enough for a loaded machine to start a run.
const shortLease = 3 * time.Second

func TestStalledStageLosesItsLease(t *testing.T) {
	for _, target := range []string{"convoy-claim", "convoy-spawn", "convoy-normalize", "convoy-append"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			env := newTestEnvironment(t)
			p := env.startHangingJob(buildPipelineCommands("-f", "--lease", shortLease.String()))
			env.signalProcess(p, target, syscall.SIGSTOP)
			env.waitForAgentExit()
			env.signalProcess(p, target, syscall.SIGCONT)
			env.waitForOutput(`"state":"idle","outcome":"succeeded"`, "convoy-ls")
			env.waitForOutput(`"reason":"lease-lost"`, "convoy-ls", "runs")
		})
	}
}

func TestBufferingFilterIsDiagnosed(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("convoy-send", "-t", "job", "-r", "shell", "echo once >>runs")
	commands := buildPipelineCommands("-f", "--lease", shortLease.String())
	p := env.startPipeline(commands[0], commands[1], commands[2], []string{"sh", "-c", "tail -n 1000"}, commands[3])
	if status := p.waitForExitStatuses(env)[0]; status != 4 || !strings.Contains(p.stderr.String(), "may be buffering") || env.readFile("runs") != "once\n" {
		t.Errorf("expected status 4, a hint about buffering and one run, actual status %d, runs %q, stderr:\n%s",
			status, env.readFile("runs"), &p.stderr)
	}
}

// lockWriters holds the database's write lock, like a command that is stopped during a write.
func (env *testEnvironment) lockWriters() (unlock func()) {
	file, err := os.Open(env.getPath("convoy.db-queue"))
	env.requireNoError(err)
	env.requireNoError(syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	return func() { _ = file.Close() }
}

func TestLockedDatabaseKeepsTheRun(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("convoy-send", "-t", "job", "-r", "shell", "until [ -e go ]; do sleep 0.02; done; seq 20000; touch done")
	p := env.startPipeline(buildPipelineCommands()...)
	env.waitForOutput(`"state":"streaming"`, "convoy-ls")
	unlock := env.lockWriters()
	env.writeFile("go", "")
	env.waitForOutput(`done`, "sh", "-c", "ls")
	unlock()
	statuses := fmt.Sprint(p.waitForExitStatuses(env))
	if statuses != "[0 0 0 0]" || len(queryRecords[store.Run](env, "convoy-ls", "runs")) != 1 {
		t.Errorf("expected status 0 from each stage and one run, actual statuses %s, stderr:\n%s", statuses, &p.stderr)
	}
}

// The lock is acquired before any record reaches the database, and is held for longer than the lease.
func TestLongLockCostsNoAttemptAndNoWorker(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("convoy-send", "-t", "job", "-r", "shell", hangingScript)
	commands := buildPipelineCommands("--lease", shortLease.String())
	commands[3] = []string{"sh", "-c", "until [ -e go ]; do sleep 0.02; done; exec convoy-append"}
	p := env.startPipeline(commands...)
	env.waitUntil("the agent", func() bool { return env.readFile("pids") != "" })
	unlock := env.lockWriters()
	env.writeFile("go", "")
	env.waitForAgentExit()
	unlock()
	status := p.waitForExitStatuses(env)[0]
	job := env.getJobThread()
	if status != 0 || job.Outcome != record.Succeeded {
		t.Errorf("expected status 0 and a successful thread, actual status %d, thread %s, stderr:\n%s",
			status, record.Marshal(job), &p.stderr)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("convoy-send", "-t", "job", "-r", "shell", "[ -e full ] && exit; until [ -e full ]; do sleep 0.02; done; yes")
	commands := buildPipelineCommands("-f", "--lease", shortLease.String())
	commands[3] = []string{"sh", "-c", "ulimit -f 2000; exec convoy-append"}
	p := env.startPipeline(commands...)
	env.waitForOutput(`"state":"streaming"`, "convoy-ls")
	env.writeFile("full", "")
	if status := p.waitForExitStatuses(env)[3]; status != 74 || !strings.Contains(p.stderr.String(), "trying again") {
		t.Errorf("expected status 74 after retries, actual status %d, stderr:\n%s", status, &p.stderr)
	}
	env.runCommand("convoy-work")
	env.waitForOutput(`"state":"idle","outcome":"succeeded"`, "convoy-ls")
	(&faultInjector{testEnvironment: env}).checkSQLite()
}

// After a system suspend, the reaper sees a running worker with an expired lease.
func TestGracePeriodAfterSuspend(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	p := env.startHangingJob(buildPipelineCommands("-f", "--lease", shortLease.String()))
	unlock := env.lockWriters() // so that no stage is stopped in the middle of a write
	p.signalStages(syscall.SIGSTOP)
	env.waitForOutput(`\A(\s*T\S*\s+){2}\z`, "sh", "-c", fmt.Sprintf("ps -o stat= -p %d,%d", p.stages[0].Process.Pid, p.stages[3].Process.Pid))
	unlock()
	env.waitForOutput("its lease has run out", "convoy-ls")
	if changes := env.runCommand("convoy-lease-reaper"); changes != "" || env.getJobThread().State != record.StateStreaming {
		t.Errorf("expected the first pass to leave the thread streaming, actual changes: %s", changes)
	}
	env.waitForOutput(`"what":"freed"`, "convoy-lease-reaper")
	env.runCommand("convoy-work")
	env.waitForOutput(`"state":"idle","outcome":"succeeded"`, "convoy-ls")
}
