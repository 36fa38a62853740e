package spawn_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"convoy/lib/record"
	"convoy/lib/testutil"
	"convoy/lib/textutil"
)

func startWithRepository(t *testing.T) *spawnFixture {
	t.Helper()
	f := startSpawn(t)
	f.runShell(`git init -q -b main repo; cd repo; seq 50 | xargs touch; git add .; git -c user.name=A -c user.email=a@b commit -q -m first`)
	return f
}

func (f *spawnFixture) runShell(script string) string {
	f.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = f.home
	cmd.Env = testutil.NewEnvironment(f.T, f.home)
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: expected success, actual: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f *spawnFixture) assertShellOutput(script, expected string) {
	f.Helper()
	if actual := f.runShell(script); actual != expected {
		f.Fatalf("%s: expected\n%s\nactual\n%s", script, expected, actual)
	}
}

func withWorktree(o *record.Order) {
	o.Cwd = "repo"
	o.Worktree = "HEAD"
}

func withSetup(script string) func(*record.Order) { return func(o *record.Order) { o.Setup = script } }

// waitForSuccessfulRuns reads until runCount runs have ended, and requires that all succeeded.
func (f *spawnFixture) waitForSuccessfulRuns(runCount int) {
	f.Helper()
	for range runCount {
		end := f.readUntil(func(s outputRecord) bool { return s.Kind == record.KindRunEnd })
		if end.ExitCode == nil || *end.ExitCode != 0 || end.CommitError != nil {
			f.Fatalf("expected exit status 0 and no commit error, actual:\n%s", textutil.TailUTF8(string(f.output), 3000))
		}
	}
}

func TestManyWorktreesOfOneName(t *testing.T) {
	f := startWithRepository(t)
	for i := range 12 {
		f.sendOrder("shell", fmt.Sprint("touch own-", i), withWorktree, func(o *record.Order) { o.Scope = fmt.Sprint("s", i) })
	}
	f.waitForSuccessfulRuns(12)
	f.assertShellOutput(`cd repo; for b in $(git branch --list 'convoy/*' --format='%(refname)'); do
		git diff --name-only main $b | wc -l; done | uniq -c | xargs`, "12 1")
}

func TestAttemptsInWorktreeAreSerialized(t *testing.T) {
	f := startWithRepository(t)
	for i := range 4 {
		f.sendOrder("shell", fmt.Sprint(`test -z "$(git status --porcelain)" && touch own-`, i), withWorktree, withSetup("echo >>~/setups"))
	}
	f.waitForSuccessfulRuns(4)
	f.assertShellOutput(`git -C repo rev-list --count main..convoy/t; wc -l <setups | xargs`, "4\n1")
}

func TestCancelledRunIsCommittedAndInterruptedSetupIsRepeated(t *testing.T) {
	f := startWithRepository(t)
	setup := withSetup(`touch setup-file; echo preparing; test -e ~/go || sleep 600`)
	run := f.sendOrder("shell", "touch never", withWorktree, setup)
	f.waitForOutput(run, "preparing")
	f.sendControl(record.KindCancel, run, record.Control{})
	f.waitForRunEnd(run, record.ReasonManualCancel, record.WhyUser)
	f.unblockScript()
	run = f.sendOrder("shell", "touch half; echo working; sleep 600", withWorktree, setup)
	f.waitForOutput(run, "preparing")
	f.waitForOutput(run, "working")
	f.requireNoError(f.cmd.Process.Signal(syscall.SIGTERM))
	if end := f.waitForRunEnd(run, record.ReasonManualCancel, record.WhyShutdown); end.Branch != "convoy/t" {
		t.Errorf("expected branch convoy/t, actual %q", end.Branch)
	}
	f.assertShellOutput(`git -C repo diff --name-only main convoy/t`, "half")
}

func TestStoppedSpawnReleasesItsWorktree(t *testing.T) {
	f := startWithRepository(t)
	run := f.sendOrder("shell", "touch first; echo working; sleep 600", withWorktree, func(o *record.Order) { o.LeaseMs = 3000 })
	f.readUntil(func(s outputRecord) bool {
		f.sendControl(record.KindLease, run, record.Control{Head: record.Head{N: s.N}, TTLMs: 3000})
		return s.Data == "working\n"
	})
	f.requireNoError(f.cmd.Process.Signal(syscall.SIGSTOP))
	next := startSpawnInHome(t, f.home)
	next.sendOrder("shell", "touch second", withWorktree)
	next.waitForSuccessfulRuns(1)
	f.runShell("touch .local/state/convoy/worktrees/scope/third")
	f.requireNoError(f.cmd.Process.Signal(syscall.SIGCONT))
	f.waitForRunEnd(run, record.ReasonLeaseLost, "")
	f.assertShellOutput(`git -C repo diff --name-only main convoy/t`, "first\nsecond")
}

// Whichever step is killed, a later run finds the worktree intact, and its branch has the changes
// of all turns and nothing else.
func TestWorktreeSurvivesKill(t *testing.T) {
	f := startWithRepository(t)
	random := rand.New(rand.NewPCG(1, 2))
	setup := withSetup("touch setup-file")
	f.runShell("mkdir done")
	for i := range 24 {
		killed := startSpawnInHome(t, f.home)
		if i%3 == 2 {
			killed.sendOrder("shell", "touch product; rm 1", withWorktree, setup, func(o *record.Order) { o.Phase = record.PhaseCheck })
		} else {
			killed.sendOrder("shell", fmt.Sprintf("touch own-%d ~/done/own-%[1]d", i), withWorktree, setup)
		}
		time.Sleep(time.Duration(random.IntN(10+8*i)) * time.Millisecond) // varies the step that is killed
		killed.requireNoError(killed.cmd.Process.Kill())
	}
	f.sendOrder("shell", "test -e setup-file && test -e 1 && test -e 50 && test ! -e product", withWorktree, setup)
	f.waitForSuccessfulRuns(1)
	f.assertShellOutput(`cd repo; git diff --name-only main $(git -C ~/.local/state/convoy/worktrees/scope rev-parse HEAD) >../actual
		grep -v '^own-' ../actual || true; ls ../done | grep -vxFf ../actual || true; git status --porcelain; git fsck --no-dangling`, "")
}

// An attempt can be killed after it creates the branch and before it saves the state file.
func TestBranchOfAKilledAttemptIsReused(t *testing.T) {
	f := startWithRepository(t)
	f.runShell(`git -C repo update-ref -m 'convoy: new thread scope' refs/heads/convoy/t HEAD`)
	f.sendOrder("shell", "touch work", withWorktree)
	f.waitForSuccessfulRuns(1)
	f.assertShellOutput(`git -C repo for-each-ref --format='%(refname:short)' 'refs/heads/convoy*' 'refs/heads/convoy/*'
		git -C repo diff --name-only main convoy/t`, "convoy/t\nwork")
}
