package cmd_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"convoy/lib/store"
)

func TestWorkerExitsWhenDatabaseIsDeletedOrReplaced(t *testing.T) {
	t.Parallel()
	for _, script := range []string{`rm "$CONVOY_DB"*`, `cp "$CONVOY_DB" copy && mv copy "$CONVOY_DB"`} {
		env := newTestEnvironment(t)
		p := env.startHangingJob([][]string{{"convoy-work", "-f"}})
		env.runCommand("sh", "-c", script)
		env.assertWorkerExit(p, 74, "deleted or replaced")
		env.waitForAgentExit()
	}
}

// The backlog must finish while nothing reads the worker's output, which is far larger than a pipe's buffer.
func TestStalledOutputRepeatsNoRun(t *testing.T) {
	t.Parallel()
	const threadCount = 6
	env := newTestEnvironment(t)
	for range threadCount {
		env.runCommand("convoy-send", "-r", "shell", "seq 10000")
	}
	p := env.startPipeline([]string{"sh", "-c", "convoy-work 2>&1 | { until [ -e go ]; do sleep 0.02; done; cat >output; }"})
	env.runCommand("convoy-wait", "--timeout", "20s", "*")
	env.writeFile("go", "")
	p.waitForExitStatuses(env)
	runCount := len(queryRecords[store.Run](env, "convoy-ls", "runs"))
	lineCount := strings.Count(env.readFile("output"), `"kind":"run-end"`)
	if runCount != threadCount || lineCount != threadCount {
		t.Errorf("expected %d runs and run-ends, actual %d runs and %d run-ends", threadCount, runCount, lineCount)
	}
}

// fullDiskScript fills the database's disk until the lease of a finished run has expired.
const fullDiskScript = `
mkdir disk && "$0" -t tmpfs -o size=8m none disk || exit
export CONVOY_DB=$PWD/disk/convoy.db
convoy-send -t first -r shell 'touch started; until [ -e full ]; do sleep 0.02; done; seq 50000' >/dev/null
convoy-send -t second -r shell true >/dev/null
convoy-work --lease 2s >/dev/null 2>stderr &
until [ -e started ] || ! kill -0 $!; do sleep 0.02; done
cat /dev/zero >disk/filler 2>/dev/null
touch full
until grep -q 'trying again' stderr || ! kill -0 $!; do sleep 0.02; done
sleep 3 # The outage must last longer than the lease.
rm disk/filler
wait $!
cat stderr
convoy-wait --timeout 1s first second
`

func TestWorkerContinuesAfterFullDisk(t *testing.T) {
	t.Parallel()
	unshare, err := exec.LookPath("unshare")
	mount, _ := exec.LookPath("mount") // Without it, the next command fails.
	if err != nil || exec.Command(unshare, "--map-root-user", "--mount", mount, "-t", "tmpfs", "none", t.TempDir()).Run() != nil {
		t.Skipf("user %d cannot mount a tmpfs in a new namespace", os.Geteuid())
	}
	env := newTestEnvironment(t)
	output := env.runCommand("sh", "-c", `exec "$0" --map-root-user --mount sh -c "$1" "$2"`, unshare, fullDiskScript, mount)
	if !strings.Contains(output, "no run starts until there is space") {
		t.Errorf("expected a diagnostic about the full disk, actual output:\n%s", output)
	}
}
