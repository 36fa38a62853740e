package cmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"convoy/lib/testutil"
)

// releaseScript is the example of convoy-scripts(7), with a shorter sleep and a shell in place of the agent.
var releaseScript = []string{
	`set -e`,
	`version=$(convoy-step version -- sh -c 'echo version >>ran; echo 1.4')`,
	`convoy-send -r shell -t "notes-$version" --wait 'echo notes >>ran'`,
	`convoy-await --approve "Ship $version?"`,
	`result=$(convoy-await --hook "ci-$version" --timeout 2h -- sh -c 'echo ci >>ran')`,
	`convoy-await --sleep 50ms`,
	`convoy-step announce -- sh -c 'echo "announce $0" >>ran' "$result"`,
}

// TestReleaseSurvivesKill kills the whole worker once, after each line of the script in turn.
func TestReleaseSurvivesKill(t *testing.T) {
	for line := range releaseScript {
		t.Run(strconv.Itoa(line+1), func(t *testing.T) {
			t.Parallel()
			home := t.TempDir()
			env := testutil.NewEnvironment(t, home)
			newShellCommand := func(script string, args ...string) *exec.Cmd {
				cmd := exec.Command("/bin/sh", append([]string{"-c", script}, args...)...)
				cmd.Dir, cmd.Env = home, env
				return cmd
			}
			runScript := func(script string, args ...string) string {
				out, err := newShellCommand(script, args...).Output()
				if err != nil {
					t.Fatalf("%s: %v", script, err)
				}
				return string(out)
			}
			startWorker := func() (kill func()) {
				worker := newShellCommand(`convoy-claim -f | convoy-spawn | convoy-normalize | convoy-append`)
				worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				if err := worker.Start(); err != nil {
					t.Fatal(err)
				}
				return func() {
					_ = syscall.Kill(-worker.Process.Pid, syscall.SIGKILL)
					_ = worker.Wait()
				}
			}
			assertStepsRun := func(expected string) {
				if actual, _ := os.ReadFile(filepath.Join(home, "ran")); string(actual) != expected {
					t.Errorf("expected steps:\n%sactual:\n%s", expected, actual)
				}
			}
			script := slices.Insert(slices.Clone(releaseScript), line+1, `if [ ! -e paused ]; then touch paused; sleep 600; fi`)
			runScript(`convoy-send -r shell -t release "$0"`, strings.Join(script, "\n"))
			kill := startWorker()
			killed := false
			state := ""
			defer func() { kill() }()
			done := testutil.WaitUntil(func() bool {
				if _, err := os.Stat(filepath.Join(home, "paused")); err == nil && !killed {
					kill()
					kill = startWorker()
					killed = true
				}
				state = runScript(`convoy-ls -t release`)
				request := regexp.MustCompile(`"waiting".*convoy-answer ([\w.-]+)`).FindStringSubmatch(state)
				switch {
				case request == nil:
				case request[1] == "ci-1.4":
					assertStepsRun("version\nnotes\nci\n")
					runScript(`convoy-answer ci-1.4 green`)
				default:
					assertStepsRun("version\nnotes\n")
					runScript(`convoy-answer "$0" allow`, request[1])
				}
				return strings.Contains(state, `"outcome"`)
			})
			if !done || !killed || !strings.Contains(state, `"outcome":"succeeded"`) {
				t.Fatalf("expected the thread to succeed after a kill, actual killed=%v, thread %s", killed, state)
			}
			assertStepsRun("version\nnotes\nci\nannounce green\n")
		})
	}
}
