package cmd_test

import (
	"flag"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/testutil"
)

var floodMB = flag.Int("flood.mb", 120, "how many megabytes TestFlood writes")

// TestFlood checks that memory use is bounded when a run writes faster than its output is read. The store is one
// slow reader, and the output of one convoy-tail is never read.
func TestFlood(t *testing.T) {
	if testutil.RaceEnabled {
		t.Skip("the race detector's memory hides the commands' own")
	}
	env := newTestEnvironment(t)
	env.runCommand("convoy-send", "-t", "quiet", "-r", "shell", "until [ -e done ]; do sleep 0.2; done")
	env.runCommand("convoy-send", "-t", "flood", "-r", "shell", fmt.Sprintf("yes %s | head -c %d; touch done", strings.Repeat("x", 99), *floodMB*1_000_000))
	worker := env.startPipeline(buildPipelineCommands("-j", "2", "--lease", "12s")...)
	watched := []*pipeline{worker,
		env.startPipeline([]string{"convoy-tail", "-f", "--raw"}, []string{"sh", "-c", "exec cat >/dev/null"}),
		env.startPipeline([]string{"convoy-tail", "-f"}, []string{"sh", "-c", "exec sleep 3600"})}
	peaks := map[string]int{}
	timeout := testutil.WaitTimeout * time.Duration(1+*floodMB/100)
	deadline := time.Now().Add(timeout)
	for ; !worker.hasExited(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting for the worker to exit", timeout)
		}
		for name, pids := range env.listProcesses(watched...) {
			if !strings.HasPrefix(name, "convoy-") {
				continue
			}
			pidList := strings.Trim(string(record.Marshal(pids)), "[]")
			sizes, _ := exec.Command("ps", "-o", "rss=", "-p", pidList).Output() // it may have ended
			for size := range strings.FieldsSeq(string(sizes)) {
				kb, _ := strconv.Atoi(size)
				peaks[name] = max(peaks[name], kb*1024/1_000_000)
			}
		}
	}
	t.Logf("peaks in MB: %v", peaks)
	for name, peak := range peaks {
		if peak >= 100 {
			t.Errorf("%s: expected a peak RSS under 100 MB, actual %d MB", name, peak)
		}
	}
	runs := queryRecords[store.Run](env, "convoy-ls", "runs")
	if len(runs) != 2 || runs[0].Outcome != record.Succeeded || runs[1].Outcome != record.Succeeded {
		t.Errorf("expected 2 successful runs, actual %s", record.Marshal(runs))
	}
}
