package cmd_test

// These tests run convoy-merge on a real repository: they count its check runs, and kill it at each git command.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"convoy/lib/testutil"
)

// blockingGit stands in for git. Its call number $BLOCK_AT blocks. With BLOCK_AT=update, it
// blocks in the state that a git killed during a fast-forward leaves. It then writes
// the process ID of convoy-spawn, the parent of its supervisor, to the file "blocked".
const blockingGit = `#!/bin/sh
PATH=${PATH#*:}
echo >>"$HOME/git-calls"
case "$BLOCK_AT $*" in
"update "*--ff-only*)
	for commit; do :; done
	git -C "$HOME/repo" read-tree -m -u HEAD "$commit"
	touch "$HOME/repo/.git/index.lock" ;;
"$(($(wc -l <"$HOME/git-calls"))) "*) ;;
*) exec git "$@" ;;
esac
ps -o ppid= -p $PPID >"$HOME/blocked.new"
mv "$HOME/blocked.new" "$HOME/blocked"
exec sleep 600
`

// A mergeFixture is a home directory with a repository and a database.
type mergeFixture struct {
	*testing.T
	home string
	env  []string
}

func newMergeFixture(t *testing.T) *mergeFixture {
	home := t.TempDir()
	f := &mergeFixture{T: t, home: home, env: testutil.NewEnvironment(t, home)}
	for _, dir := range []string{"repo", "wrapper"} {
		if err := os.Mkdir(filepath.Join(home, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	f.runScript(`git init -q -b main && git config user.name Ann && git config user.email ann@example.com &&
		echo original >tracked && git add . && git commit -q -m first`)
	return f
}

func (f *mergeFixture) newScript(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir = filepath.Join(f.home, "repo")
	cmd.Env = f.env
	return cmd
}

func (f *mergeFixture) runScript(script string) string {
	f.Helper()
	output, err := f.newScript(script).CombinedOutput()
	if err != nil {
		f.Fatalf("%s: expected success, actual %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (f *mergeFixture) assertOutput(script, expected string) {
	f.Helper()
	if actual := f.runScript(script); actual != expected {
		f.Fatalf("%s: expected %q, actual %q", script, expected, actual)
	}
}

func TestMergeCheckRuns(t *testing.T) {
	f := newMergeFixture(t)
	f.runScript(`seq 30 | sed 's/.*/{"thread":"t&","prompt":"touch f&"}/' | convoy-send --jsonl -r shell --worktree && convoy-work -j 4`)
	const countChecks = `: >../checks; convoy-merge 't*' %s --check 'echo >>"$HOME/checks"; %s' | grep -c '"merged"'; echo $(($(wc -l <../checks)))`
	f.assertOutput(fmt.Sprintf(countChecks, "--dry-run", "true"), "30\n1")
	var mergedCount, checkCount int
	output := f.runScript(fmt.Sprintf(countChecks, "", "test ! -e f1 -a ! -e f17"))
	if _, err := fmt.Sscan(output, &mergedCount, &checkCount); err != nil || mergedCount != 28 || checkCount > 16 {
		t.Errorf("expected 28 merges with at most 16 check runs, actual %q", output)
	}
}

// runMergeUntilBlocked starts convoy-merge with flags, and kills it and its convoy-spawn when git blocks. It returns false if git never did.
func (f *mergeFixture) runMergeUntilBlocked(blockAt, flags string) bool {
	cmd := f.newScript(`rm -f ../git-calls; PATH=$HOME/wrapper:$PATH BLOCK_AT=` + blockAt + ` exec convoy-merge ` + flags)
	if err := cmd.Start(); err != nil {
		f.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	blockedFile := filepath.Join(f.home, "blocked")
	defer os.Remove(blockedFile)
	spawnPID := 0
	if !testutil.WaitUntil(func() bool {
		data, _ := os.ReadFile(blockedFile) // it does not exist until git blocks
		spawnPID, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return spawnPID > 1 || len(exited) > 0
	}) {
		f.Errorf("BLOCK_AT=%s: timed out waiting for convoy-merge", blockAt)
	}
	_ = cmd.Process.Kill() // it may have exited
	if err := <-exited; err != nil {
		f.Logf("BLOCK_AT=%s: convoy-merge ended with: %v", blockAt, err)
	}
	if spawnPID > 1 {
		_ = syscall.Kill(spawnPID, syscall.SIGKILL) // it may have noticed the end of its input
	}
	return spawnPID > 1
}

func TestMergeSurvivesKill(t *testing.T) {
	f := newMergeFixture(t)
	if err := os.WriteFile(filepath.Join(f.home, "wrapper", "git"), []byte(blockingGit), 0o700); err != nil {
		t.Fatal(err)
	}
	f.runScript(`echo uncommitted >tracked; touch untracked`)
	for step, wasKilled := 0, true; wasKilled; step++ {
		thread := fmt.Sprint("t", step)
		blockAt := fmt.Sprint(step)
		flags := thread + []string{"", " --squash"}[step%2]
		f.runScript(fmt.Sprintf(`convoy-run -t %[1]s -r shell --worktree --check true 'echo work >%[1]s'`, thread))
		if step == 0 {
			blockAt = "update"
		}
		wasKilled = f.runMergeUntilBlocked(blockAt, flags)
		if step > 0 { // git's lock blocks the user too
			f.runScript(`git commit -q --allow-empty -m user`)
		}
		f.runScript(`convoy-merge ` + flags)
		f.assertOutput(`git log --first-parent --format=%s | grep -c '>`+thread+`$'`, "1")
		f.assertOutput(`git status --porcelain; cat tracked `+thread, "M tracked\n?? untracked\nuncommitted\nwork")
		f.assertOutput(`git log --format=%s | grep -c '^user$' || true`, fmt.Sprint(step))
		f.assertOutput(`convoy-ls -t `+thread+` | jq -r '.outcome, .mergedInto, .failures + .losses'`, "succeeded\nmain\nnull")
		f.assertOutput(`git branch --format='%(refname:short)'; ls "$HOME/.local/state/convoy/worktrees"`, "main")
	}
}
