package cmd_test

import (
	"syscall"
	"testing"

	"convoy/lib/record"
	"convoy/lib/store"
)

// baseCheckFixture defines the runtime "scripted", which executes the last line of its prompt. It also creates a
// repository whose test hangs the first time that it runs.
const baseCheckFixture = `
mkdir -p .config/convoy
cat >.config/convoy/config.toml <<'END'
[runtimes.scripted]
command = "sh"
args = ["-c", 'eval "$(tail -n 1)"']
input = "stdin"
END
git init -q -b main repo && cd repo && mkdir tests
echo '[ -e "$HOME/hanging" ] || { echo yes >"$HOME/hanging"; exec sleep 600; }; exit $STATUS' >tests/a.sh
echo data >tests/data
git add . && git -c user.name=Ann -c user.email=ann@example.com commit -q -m first`

// TestKilledBaseCheckIsRepeated kills each stage while the worktree has the base's protected files.
func TestKilledBaseCheckIsRepeated(t *testing.T) {
	for _, test := range []struct{ victim, status, expectedState string }{
		{"all", "0", `"outcome":"succeeded"`},
		{"convoy-spawn", "1", `"reason":"approval"`},
		{"convoy-append", "1", `"reason":"approval"`},
	} {
		t.Run(test.victim, func(t *testing.T) {
			env := newTestEnvironment(t)
			env.runCommand("sh", "-ec", baseCheckFixture)
			env.runCommand("convoy-send", "-t", "job", "-r", "scripted", "-C", env.getPath("repo"), "--worktree", "--grace", "100ms",
				"--env", "STATUS="+test.status, "--check", "sh tests/a.sh", "echo true >tests/a.sh; rm tests/data; echo data >.gitignore; echo done")
			worker := buildPipelineCommands("-f", "--lease", "1h")
			first := env.startPipeline(worker...)
			env.waitUntil("the base-check", func() bool { return env.readFile("hanging") != "" })
			expectedTip := env.runCommand("sh", "-c", "git -C repo rev-parse convoy/job")
			env.signalProcess(first, test.victim, syscall.SIGKILL)
			first.waitForExitStatuses(env)

			env.startPipeline(worker...)
			env.waitForOutput(test.expectedState, "convoy-ls")
			dir := env.getJobThread().WorktreeDir
			if actual := env.runCommand("sh", "-c", `git -C "$0" rev-parse HEAD`, dir); actual != expectedTip {
				t.Errorf("expected HEAD at %s, actual %s", expectedTip, actual)
			}
			if actual := env.runCommand("sh", "-c", `git -C "$0" status --short --ignored`, dir); actual != "" {
				t.Errorf("expected a clean worktree, actual %q", actual)
			}
			baseCheckCount := 0
			for _, run := range queryRecords[store.Run](env, "convoy-ls", "runs") {
				if run.Phase == record.PhaseBaseCheck {
					baseCheckCount++
				}
			}
			if baseCheckCount < 2 {
				t.Errorf("expected at least 2 base-check runs, actual %d", baseCheckCount)
			}
		})
	}
}
