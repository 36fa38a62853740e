//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"convoy/lib/testutil"
	"convoy/lib/testutil/model"
)

// startPueue starts the pueue daemon, and reports whether it is installed.
func (b *benchEnvironment) startPueue() bool {
	if !b.checkInstalled("pueued") {
		return false
	}
	b.startCommand("pueued")
	b.waitUntil(func() bool { return b.newCommand("pueue", "status").Run() == nil })
	return true
}

func TestRow01(t *testing.T) {
	b := newBenchEnvironment(t)
	b.timeCommand("convoy-run", "-t", "t", "-r", "shell", "true")
	for _, line := range []string{"convoy-send -r shell --queue other true", "convoy-ls -t t", "convoy-tail t", "convoy-claim --once", "convoy-lease-reaper",
		"convoy-wait t", "convoy-append", "convoy-normalize", "convoy-render"} {
		duration, unit := measureMedians(100, b.newCommandTimer(strings.Fields(line)...), b.newCommandTimer(buildEmptyProgram()))
		b.reportRatio("`"+line+"`", duration, "T", unit, 8)
	}
	if b.startPueue() {
		b.reportRatio("`convoy-send`", b.measureCommandMedian(50, "convoy-send", "-r", "shell", "true"), "`pueue add`", b.measureCommandMedian(50, "pueue", "add", "--stashed", "true"), 0)
	}
}

func TestRow02(t *testing.T) {
	b := newBenchEnvironment(t)
	started := bufio.NewReader(b.createFIFO("started"))
	measureStartLatency := func(args ...string) time.Duration {
		return measureMedian(31, func() time.Duration {
			time.Sleep(53 * time.Millisecond) // until the worker is idle again
			cmd := b.newCommand(append(args, "echo >started")...)
			startTime := time.Now()
			defer cmd.Wait() //nolint:errcheck // the read shows that it worked
			_ = cmd.Start()
			must(started.ReadString('\n'))
			return time.Since(startTime)
		})
	}
	b.startWorker("convoy-work", "-f")
	duration := measureStartLatency("convoy-send", "-r", "shell")
	if b.startPueue() {
		b.reportSpeedup("From send to the agent's start", duration, "pueue", measureStartLatency("pueue", "add"), 10)
	}
	lines := b.createFIFO("lines")
	b.timeCommand("convoy-send", "-t", "echo", "-r", "shell", "cat lines")
	_, tail, _ := b.startCommand("convoy-tail", "-f", "--kind", "text-delta", "echo")
	b.reportRatio("From an agent's line to `convoy-tail -f`", measureMedian(201, func() time.Duration {
		time.Sleep(5 * time.Millisecond)
		startTime := time.Now()
		must(lines.WriteString("line\n"))
		must(tail.ReadString('\n'))
		return time.Since(startTime)
	}), "T", b.measureEmptyProgram(), 5)
}

func TestRow04(t *testing.T) {
	b := newBenchEnvironment(t)
	timePipeline := func() time.Duration {
		b = newBenchEnvironment(t)
		b.enqueueScripts(500, "echo hi", "")
		defer b.requireOutput(`convoy-tail --kind text | grep -c '"hi\\n"'`, 500)
		return b.timeCommand("convoy-work", "-j", "4")
	}
	if b.checkInstalled("parallel") {
		duration, baseline := measureMedians(5, timePipeline, func() time.Duration { return b.timeScript(`seq 500 | parallel -j4 --joblog log -N0 echo hi`) })
		b.reportSpeedup("500 `echo hi` at `-j 4`, stored", duration, "`parallel --joblog`", baseline, 2)
	}
	duration, baseline := measureMedians(3, timePipeline, func() time.Duration { return b.timeScript(`seq 500 | xargs -P4 -I{} sh -c 'echo hi'`) })
	b.reportRatio("The same", duration, "`xargs -P4`", baseline, 0)
}

// listConvoyProcesses returns pid and those of its descendants that are Convoy processes.
func listConvoyProcesses(pid string) []string {
	if name, _ := os.ReadFile("/proc/" + pid + "/comm"); !strings.HasPrefix(string(name), "convoy") {
		return nil
	}
	pids := []string{pid}
	for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			pids = append(pids, listConvoyProcesses(child)...)
		}
	}
	return pids
}

// sumProcValues sums the number that follows label in each file that matches /proc/PID/pattern.
func sumProcValues(pids []string, pattern, label string) (total float64) {
	for _, pid := range pids {
		for _, path := range must(filepath.Glob("/proc/" + pid + "/" + pattern)) {
			text, _ := os.ReadFile(path)
			if _, rest, ok := strings.Cut(string(text), label); ok && rest != "" {
				total += must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
			}
		}
	}
	return total
}

func TestRow05(t *testing.T) {
	b := newBenchEnvironment(t)
	if _, err := os.Stat("/proc/self/smaps_rollup"); err != nil {
		t.Skip("this row needs Linux")
	}
	worker, _ := b.startWorker("convoy-work", "-f", "-j", "200")
	pid := strconv.Itoa(worker.Process.Pid)
	measureMegabytes := func() float64 { return sumProcValues(listConvoyProcesses(pid), "smaps_rollup", "Pss:") / 1000 }
	time.Sleep(time.Second)
	const sampleDuration = 30 * time.Second
	before := sumProcValues(listConvoyProcesses(pid), "task/*/schedstat", "")
	time.Sleep(sampleDuration)
	b.reportLimit("CPU of an idle pipeline", 100*(sumProcValues(listConvoyProcesses(pid), "task/*/schedstat", "")-before)/float64(sampleDuration), "%", 0.1)
	idle := measureMegabytes()
	b.reportLimit("Memory (PSS) of an idle pipeline", idle, "MB", 40)
	b.enqueueScripts(200, "sleep 600", "")
	b.waitUntil(func() bool {
		return strings.Count(string(must(b.newCommand("convoy-ls", "runs", "--state", "running").Output())), "\n") == 200
	})
	b.reportLimit("Memory for each of 200 active runs", (measureMegabytes()-idle)/200, "MB", 4)
}

func TestRow06(t *testing.T) {
	var worst time.Duration
	var b *benchEnvironment
	for i := range 7 {
		b = newBenchEnvironment(t)
		started := bufio.NewReader(b.createFIFO("started"))
		killedWorker, _ := b.startWorker("convoy-work", "-f")
		b.timeCommand("convoy-send", "-r", "shell", "trap '' TERM; echo >started; sleep 600")
		must(started.ReadString('\n'))
		b.startWorker("convoy-work", "-f")
		time.Sleep(time.Duration(i) * 170 * time.Millisecond) // at different moments of its poll
		startTime := time.Now()
		_ = killedWorker.Process.Kill()
		must(started.ReadString('\n'))
		worst = max(worst, time.Since(startTime))
		b.timeScript("convoy-ls | convoy-cancel")
	}
	b.reportLimit("From KILL of a worker to the restart of its thread, worst of 7", worst.Seconds(), "s", 2)
}

// buildAcpxCommand returns the command that runs the pinned acpx with the benchmark agent, or nil if acpx is
// missing.
func (b *benchEnvironment) buildAcpxCommand(args ...string) []string {
	if path := filepath.Join(testutil.GetRepositoryRoot(), ".cache/peers/node_modules/.bin/acpx"); b.checkInstalled(path) {
		return append([]string{path, "--agent", buildChunkAgent(), "--format", "json", "--approve-all", "--ttl", "1"}, args...)
	}
	return nil
}

func TestRow07(t *testing.T) {
	b := newBenchEnvironment(t)
	if peer := b.buildAcpxCommand("exec", "say 1"); peer != nil {
		duration, baseline := measureMedians(15, b.newCommandTimer("convoy-run", "-r", "chunks", "say 1"), b.newCommandTimer(peer...))
		b.requireOutput(`convoy-ls | grep -c succeeded`, 15)
		b.reportSpeedup("One turn through `convoy-run`", duration, "`acpx exec`", baseline, 10)
	}
}

const chunkCount = 100_000

// timeStream returns the median time for an already running worker to store the chunks of one turn.
func (b *benchEnvironment) timeStream() time.Duration {
	return measureMedian(3, func() time.Duration {
		defer b.requireOutput(fmt.Sprintf(`convoy-tail -n %d --kind text-delta | cut -d, -f2 | uniq | wc -l`, chunkCount), 1)
		return b.timeCommand("convoy-send", "--wait", "-r", "chunks", fmt.Sprint("say ", chunkCount))
	})
}

func (b *benchEnvironment) timeLocalStream() time.Duration {
	_, stop := b.startWorker("convoy-work", "-f")
	defer stop()
	return b.timeStream()
}

func TestRow08(t *testing.T) {
	b := newBenchEnvironment(t)
	duration := b.timeLocalStream()
	if b.buildAcpxCommand() != nil {
		b.timeCommand(b.buildAcpxCommand("sessions", "new")...)
		b.reportSpeedup("100,000 chunks, stored", duration, "`acpx prompt`", b.timeCommand(b.buildAcpxCommand("prompt", fmt.Sprint("say ", chunkCount))...), 10)
		b.timeCommand(b.buildAcpxCommand("sessions", "close")...)
	}
}

func TestRow10(t *testing.T) {
	b := newBenchEnvironment(t)
	script := func(steps int, command string) time.Duration {
		return b.timeCommand("convoy-run", "-r", "shell", fmt.Sprintf(`set -e; for i in $(seq %d); do %s; done`, steps, command))
	}
	const steps = 200
	b.reportRatio("`convoy-step x -- true`", (script(steps, "convoy-step x -- true")-script(0, ":"))/steps, "T", b.measureEmptyProgram(), 10)
	replay := func(n int) time.Duration { // the first run records the steps and fails
		b.timeCommand("convoy-run", "-t", fmt.Sprint("replay", n), "-r", "shell", fmt.Sprintf(`for i in $(seq %d); do convoy-step x -- true; done; test -e again%[1]d`, n))
		b.timeScript(fmt.Sprintf("touch again%d; convoy-retry replay%[1]d", n))
		return b.timeCommand("convoy-work") / time.Duration(n)
	}
	b.reportRatio("Replaying one of 1,000 steps", replay(1000), "one of 100", replay(100), 1.1)

	server := httptest.NewServer(&model.Server{Dir: b.dir})
	defer server.Close()
	b.env = append(b.env, "CONVOY_AGENT_URL="+server.URL+"/v1")
	duration, unit := measureMedians(21, b.newCommandTimer("convoy-run", "-r", "agent", `[[call: get_time {}]] [[say: done]]`), b.newCommandTimer(buildEmptyProgram()))
	b.requireOutput(`convoy-ls | grep -vc succeeded`, 0)
	b.reportRatio("A built-in agent's turn with one tool call, through `convoy-run`", duration, "T", unit, 60)
}

func TestRow12(t *testing.T) {
	sqlite := newBenchEnvironment(t)
	postgres := newBenchEnvironment(t)
	postgres.env = append(postgres.env, "CONVOY_DB="+testutil.StartPostgres(t).NewDatabase(t))
	timeWorkers := func(b *benchEnvironment) time.Duration {
		b.enqueueScripts(10_000, "echo hi", "")
		defer b.requireOutput(`convoy-ls | grep -c succeeded`, 10_000)
		return b.timeScript(`for i in $(seq 16); do convoy-work & done; wait`)
	}
	sqlite.reportRatio("16 workers and 10,000 messages on PostgreSQL", timeWorkers(postgres), "SQLite", timeWorkers(sqlite), 2)
	sqlite.reportRatio("100,000 chunks on PostgreSQL", postgres.timeLocalStream(), "SQLite", sqlite.timeLocalStream(), 2)
}
