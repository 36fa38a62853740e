package cmd_test

// Each test in this file injects one fault and checks the exact result. A lease of one hour proves that recovery
// does not wait for the lease to expire.

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"convoy/lib/record"
	"convoy/lib/store"
)

// hangingScript blocks in its first run, as does a child that ignores SIGTERM. Its next run succeeds only if both
// processes have exited.
const hangingScript = `
if [ -e pids ]; then
	case $(ps -o args= -p "$(cat pids)") in *sleep*) exit 9 ;; esac
	echo again
	exit
fi
(trap '' TERM; exec sleep 600) &
echo $$,$! >pids.new && mv pids.new pids
exec sleep 600`

// startHangingJob queues hangingScript as the thread "job", starts worker, and waits until the script runs.
func (env *testEnvironment) startHangingJob(worker [][]string, sendFlags ...string) *pipeline {
	env.runCommand(append([]string{"convoy-send", "-t", "job", "-r", "shell", "--grace", "100ms", hangingScript}, sendFlags...)...)
	p := env.startPipeline(worker...)
	env.waitForOutput(`"state":"streaming"`, "convoy-ls")
	env.waitUntil("the agent", func() bool { return env.readFile("pids") != "" })
	return p
}

func (env *testEnvironment) getJobThread() store.Thread {
	return queryRecords[store.Thread](env, "convoy-ls", "-t", "job")[0]
}

// signalProcess signals the first process of p with the given name, or the process group of p if name is "all".
func (env *testEnvironment) signalProcess(p *pipeline, name string, signal syscall.Signal) {
	pid := -p.stages[0].Process.Pid
	if name != "all" {
		pid = env.listProcesses(p)[name][0]
	}
	env.requireNoError(syscall.Kill(pid, signal))
}

func (p *pipeline) waitForExitStatuses(env *testEnvironment) (list []int) {
	env.t.Helper()
	env.waitUntil("the pipeline to exit", p.hasExited)
	for _, cmd := range p.stages {
		list = append(list, cmd.ProcessState.ExitCode())
	}
	return list
}

func TestAnotherWorkerTakesOver(t *testing.T) {
	for _, target := range []string{"convoy-claim", "convoy-spawn", "convoy-normalize", "convoy-append", "all", "convoy-work"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			env := newTestEnvironment(t)
			worker := buildPipelineCommands("-f", "--lease", "1h")
			if target == "convoy-work" {
				worker = [][]string{{target, "-f", "--lease", "1h"}}
			}
			first := env.startHangingJob(worker, "--grace", "1h")
			env.startPipeline(buildPipelineCommands("-f", "--worker", "second")...)
			env.waitForOutput(`"worker":"second"`, "convoy-ls", "workers")
			killed := time.Now()
			env.signalProcess(first, target, syscall.SIGKILL)
			env.waitForOutput(`"state":"idle","outcome":"succeeded"`, "convoy-ls")
			first.waitForExitStatuses(env)
			runs := queryRecords[store.Run](env, "convoy-ls", "runs")
			// The broken pipeline may order one more run before its convoy-claim detects the failure.
			last := runs[len(runs)-1]
			if len(runs) > 3 || !runs[0].Retracted || last.Outcome != record.Succeeded {
				t.Fatalf("expected at most 3 runs, the first retracted and the last successful, actual %s", record.Marshal(runs))
			}
			t.Logf("run %d was ordered after %v", len(runs), last.At.Time().Sub(killed).Round(time.Millisecond))
		})
	}
}

func TestGracefulShutdown(t *testing.T) {
	for _, c := range []struct {
		worker [][]string
		target string
		signal syscall.Signal
	}{
		{buildPipelineCommands("-f"), "convoy-claim", syscall.SIGTERM},
		{buildPipelineCommands("-f"), "convoy-spawn", syscall.SIGHUP},
		{buildPipelineCommands("-f"), "all", syscall.SIGINT},
		{[][]string{{"convoy-work", "-f"}}, "all", syscall.SIGINT},
		{[][]string{{"convoy-work", "-f"}}, "convoy-spawn", syscall.SIGTERM},
	} {
		t.Run(c.worker[0][0]+"/"+c.target, func(t *testing.T) {
			t.Parallel()
			env := newTestEnvironment(t)
			p := env.startHangingJob(c.worker)
			env.signalProcess(p, c.target, c.signal)
			statuses := p.waitForExitStatuses(env)
			job := env.getJobThread()
			isRequeued := job.State == record.StatePending && job.Failures+job.Losses == 0
			hasWrongStatus := c.target != "convoy-spawn" && statuses[0] != 0
			if !isRequeued || hasWrongStatus || p.stderr.Len() > 0 {
				t.Errorf("expected a clean exit and a pending thread without failures, actual statuses %v, thread %s, stderr:\n%s",
					statuses, record.Marshal(job), &p.stderr)
			}
			env.waitForOutput(`"reason":"manual-cancel","why":"shutdown"`, "convoy-tail", "--all")
			env.waitForOutput(`^$`, "convoy-ls", "workers")
			env.runCommand("convoy-work")
		})
	}
}

func TestSecondSignalSkipsGracePeriod(t *testing.T) {
	for _, target := range []string{"convoy-claim", "convoy-spawn", "all"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			env := newTestEnvironment(t)
			p := env.startHangingJob(buildPipelineCommands("-f"), "--grace", "1h")
			env.signalProcess(p, target, syscall.SIGTERM)
			env.waitForOutput(`"state":"exiting"`, "convoy-ls", "runs")
			env.signalProcess(p, target, syscall.SIGTERM)
			p.waitForExitStatuses(env)
			env.runCommand("convoy-work")
			env.waitForOutput(`"state":"idle","outcome":"succeeded"`, "convoy-ls")
		})
	}
}

func TestClosedStdoutStopsIdlePipeline(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	p := env.startPipeline(append(buildPipelineCommands("-f"), []string{"sh", "-c", "exec sleep 600"})...)
	env.waitForOutput(`"online"`, "convoy-ls", "workers")
	env.requireNoError(p.stages[4].Process.Kill())
	statuses := fmt.Sprint(p.waitForExitStatuses(env)[:4])
	if statuses != "[141 141 141 141]" || p.stderr.Len() > 0 || env.runCommand("convoy-ls", "workers") != "" {
		t.Errorf("expected status 141 from each stage, no diagnostics and no workers, actual statuses %s, stderr:\n%s", statuses, &p.stderr)
	}
}

func TestWorkerNames(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	first := env.startHangingJob(buildPipelineCommands("-f", "--lease", "1h", "--worker", "night"))
	env.requireFailure(4, "the name night is taken", "convoy-work", "--worker", "night")
	second := env.startPipeline(buildPipelineCommands("-f", "--worker", "night", "--force")...)
	if status := first.waitForExitStatuses(env)[0]; status != 4 || !strings.Contains(first.stderr.String(), "another worker has taken the name") {
		t.Errorf("expected status 4 and a diagnostic about the worker name, actual status %d, stderr:\n%s", status, &first.stderr)
	}
	env.waitForOutput(`"state":"idle","outcome":"succeeded"`, "convoy-ls")
	env.signalProcess(second, "all", syscall.SIGKILL)
	second.waitForExitStatuses(env)
	env.runCommand("convoy-work", "--worker", "night")
}

func TestRunStates(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("convoy-send", "-t", "job", "-r", "shell", "--grace", "1h", `trap 'until [ -e leave ]; do sleep 0.02; done; exit' TERM; echo $$ | tee pid; sleep 600 & wait`)
	commands := buildPipelineCommands()
	commands[1] = []string{"sh", "-c", "until [ -e begin ]; do sleep 0.02; done; exec convoy-spawn"}
	env.startPipeline(commands...)
	env.waitForOutput(`"state":"starting"`, "convoy-ls", "runs")
	env.writeFile("begin", "")
	env.waitForOutput(`"state":"running".*"lastOutputAt"`, "convoy-ls", "runs")
	env.waitForOutput(`\d`, "sh", "-c", "cat pid")
	env.waitForOutput(`"pid":`+strings.TrimSpace(env.readFile("pid"))+",", "convoy-ls", "runs")
	env.runCommand("convoy-cancel", "job")
	env.waitForOutput(`"state":"exiting"`, "convoy-ls", "runs")
	env.writeFile("leave", "")
	env.waitForOutput(`"state":"exited".*"outcome":"cancelled","reason":"manual-cancel"`, "convoy-ls", "runs")
}

func TestCancelScope(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	p := env.startPipeline([]string{"convoy-spawn", "--scope", "dev", "--grace", "100ms", "-r", "shell", hangingScript})
	env.waitUntil("the agent", func() bool { return env.readFile("pids") != "" })
	env.requireFailure(3, "nothing runs in scope other", "convoy-cancel", "--scope", "other")
	env.runCommand("convoy-cancel", "--scope", "dev")
	env.runCommand("convoy-spawn", "--scope", "dev", "-r", "shell", hangingScript)
	if _, err := os.Stat(env.getPath("convoy.db")); p.waitForExitStatuses(env)[0] != 1 || err == nil {
		t.Errorf("expected status 1 and no database, actual statuses %v, database exists: %v", p.waitForExitStatuses(env), err == nil)
	}
}

// warmAgentScript appends its pid to the file "agents", and answers each prompt once the file "go" exists.
const warmAgentScript = `#!/bin/sh
echo $$ >>agents
while read -r prompt; do
	echo '{"type":"system","subtype":"init","session_id":"s1"}'
	until [ -e go ]; do sleep 0.02; done
	echo '{"type":"result","subtype":"success","result":"done"}'
done
exec sleep 600`

func TestWarmProcessEndsAtRelease(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.writeFile("agent", warmAgentScript)
	env.writeFile(".config/convoy/config.toml", "[runtimes.claude-code]\ncommand = '"+env.getPath("agent")+"'\n")
	env.startPipeline(buildPipelineCommands("-f", "--lease", "1h")...)
	env.runCommand("convoy-send", "-t", "job", "one")
	env.waitForOutput(`"state":"streaming"`, "convoy-ls")
	env.runCommand("convoy-send", "-t", "job", "two")
	env.writeFile("go", "")
	env.runCommand("convoy-wait", "job")
	runs := queryRecords[store.Run](env, "convoy-ls", "runs")
	if len(runs) != 2 || env.readFile("agents") != strconv.Itoa(runs[1].PID)+"\n" {
		t.Fatalf("expected 2 runs in one agent process, actual pids %q, runs %s", env.readFile("agents"), record.Marshal(runs))
	}
	env.waitUntil("the warm process to end", func() bool { return syscall.Kill(runs[1].PID, 0) != nil })
}
