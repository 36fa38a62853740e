package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/execution/supervise"
	"convoy/lib/policy"
	"convoy/lib/record"
)

const testThreadID = "thread-id"

// A repositoryFixture is a real repository with one commit on main, in a private home directory.
type repositoryFixture struct {
	*testing.T
	dir   string
	order record.Order
}

func newRepositoryFixture(t *testing.T) *repositoryFixture {
	t.Helper()
	home := t.TempDir()
	for _, name := range GitLocationVariables {
		t.Setenv(name, "") // restores the variable when the test ends
		os.Unsetenv(name)
	}
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, "config"))
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, "state"))
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	f := &repositoryFixture{T: t, dir: filepath.Join(home, "repo")}
	f.order.Thread = "login"
	f.order.Scope = testThreadID
	f.order.Cwd = f.dir
	f.order.Worktree = "HEAD"
	f.runShell(home, `git init -q -b main repo; cd repo
		git config user.name Author; git config user.email author@example.com
		mkdir src; echo one >src/tracked; echo two >other; echo ignored >.gitignore
		git add .; git commit -q -m first`)
	return f
}

func (f *repositoryFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("expected no error, actual: %v", err)
	}
}

func (f *repositoryFixture) assertErrorContains(err error, expected string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		f.Errorf("expected an error containing %q, actual: %v", expected, err)
	}
}

func (f *repositoryFixture) runShell(dir, script string) string {
	f.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: expected success, actual: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (f *repositoryFixture) assertOutput(dir, script, expected string) {
	f.Helper()
	if actual := f.runShell(dir, script); actual != expected {
		f.Errorf("%s: expected %q, actual %q", script, expected, actual)
	}
}

// prepareTree opens and prepares the worktree, as each run does first.
func (f *repositoryFixture) prepareTree() *Tree {
	f.Helper()
	tree, cwd, err := Open(newDirectRunner(f.Context()), &f.order)
	f.requireNoError(err)
	f.requireNoError(tree.Prepare(cwd))
	return tree
}

// startJob runs script as job, and leaves the job unfinished, as a killed run would.
func (f *repositoryFixture) startJob(job Job, script string) *Tree {
	f.Helper()
	tree := f.prepareTree()
	f.requireNoError(tree.BeginJob(job))
	f.runShell(tree.Dir, script)
	return tree
}

func (f *repositoryFixture) runJob(job Job, script string) *Tree {
	f.Helper()
	tree := f.startJob(job, script)
	f.requireNoError(tree.FinishJob("subject"))
	return tree
}

func (f *repositoryFixture) assertBranchDiff(expected string) {
	f.Helper()
	f.assertOutput(f.dir, "git diff --no-renames --name-status main convoy/login | xargs", expected)
}

func TestOpenMapsSubdirectoryIntoWorktree(t *testing.T) {
	f := newRepositoryFixture(t)
	f.order.Cwd = filepath.Join(f.dir, "src")
	tree, cwd, err := Open(newDirectRunner(t.Context()), &f.order)
	f.requireNoError(err)
	f.requireNoError(tree.Prepare(cwd))
	f.assertOutput(cwd, "git branch --show-current; git rev-parse --show-prefix; cat tracked", "convoy/login\nsrc/\none")
}

func TestOpenRejectsInvalidOrder(t *testing.T) {
	for expected, modifyOrder := range map[string]func(*repositoryFixture){
		"needs a scope":         func(f *repositoryFixture) { f.order.Scope = "../outside" },
		"needs a git checkout":  func(f *repositoryFixture) { f.order.Cwd = filepath.Join(f.dir, ".git") },
		"has no commit missing": func(f *repositoryFixture) { f.order.Worktree = "missing" },
		"is not in HEAD": func(f *repositoryFixture) {
			f.order.Cwd = f.runShell(f.dir, "mkdir new; cd new; pwd")
		},
		"is not in the repository": func(f *repositoryFixture) {
			f.prepareTree()
			f.order.Cwd = f.runShell(f.dir, "git clone -q . ../clone; cd ../clone; pwd")
		},
	} {
		t.Run(expected, func(t *testing.T) {
			f := newRepositoryFixture(t)
			modifyOrder(f)
			_, _, err := Open(newDirectRunner(t.Context()), &f.order)
			f.assertErrorContains(err, expected)
		})
	}
}

func TestOpenAvoidsExistingBranches(t *testing.T) {
	for existing, expected := range map[string]string{
		"convoy/login": "convoy/login-ead-id",
		"convoy":       "convoy-login-thread-id",
	} {
		f := newRepositoryFixture(t)
		f.runShell(f.dir, "git branch "+existing)
		if actual := f.prepareTree().Branch; actual != expected {
			t.Errorf("with branch %s: expected branch %q, actual %q", existing, expected, actual)
		}
	}
}

func TestTurnIsCommittedWithoutHooks(t *testing.T) {
	f := newRepositoryFixture(t)
	f.runShell(f.dir, `mkdir -p .git/hooks; printf '#!/bin/sh\nexit 1\n' >.git/hooks/reference-transaction; chmod +x .git/hooks/*`)
	tree := f.runJob(JobTurn, "echo changed >src/tracked; rm other; touch new ignored")
	f.runJob(JobTurn, "true")
	f.assertBranchDiff("A new D other M src/tracked")
	f.assertOutput(f.dir, "git log --format='%an %s' main..convoy/login; git status --porcelain", "Author subject")
	f.assertOutput(tree.Dir, "git status --porcelain", "")
}

func TestCommitsOnAnotherBranchAreKept(t *testing.T) {
	f := newRepositoryFixture(t)
	tree := f.runJob(JobTurn, "git switch -q -c side; touch a; git add a; git commit -q -m own; touch b")
	f.assertOutput(tree.Dir, "git branch --show-current; git log --format=%s", "convoy/login\nsubject\nown\nfirst")
}

func TestNestedRepositoryIsReported(t *testing.T) {
	f := newRepositoryFixture(t)
	tree := f.startJob(JobTurn, "git init -q nested; touch nested/file new")
	f.assertErrorContains(tree.FinishJob("subject"), "nested/ is a git repository")
	f.assertBranchDiff("A new")
}

func TestSetupFileIsCommittedOnlyAfterTurnWritesIt(t *testing.T) {
	f := newRepositoryFixture(t)
	tree := f.startJob(JobSetup, "touch untouched edited")
	f.requireNoError(tree.FinishSetup("script", true))
	tree = f.runJob(JobTurn, "test -e untouched; echo more >>edited")
	f.assertBranchDiff("A edited")
	if tree.CompletedSetup != "script" {
		t.Errorf("expected CompletedSetup %q, actual %q", "script", tree.CompletedSetup)
	}
}

func TestCheckChangesAreMovedOut(t *testing.T) {
	f := newRepositoryFixture(t)
	tree := f.runJob(JobCheck, "mkdir build; echo product >build/out; echo changed >src/tracked; rm other")
	f.assertBranchDiff("")
	f.assertOutput(tree.Dir, "test ! -e build; git status --porcelain", "")
	f.assertOutput(tree.checkOutputDir(), "cat */build/out */src/tracked", "product\nchanged")
}

func TestPrepareFinalizesKilledJob(t *testing.T) {
	for job, expectedDiff := range map[Job]string{JobTurn: "A new", JobSetup: "", JobCheck: ""} {
		f := newRepositoryFixture(t)
		f.startJob(job, `touch new "$(git rev-parse --git-dir)/index.lock"; rm .git`)
		f.runJob(JobTurn, "git status")
		f.assertBranchDiff(expectedDiff)
	}
}

func TestPrepareRecreatesDeletedWorktree(t *testing.T) {
	f := newRepositoryFixture(t)
	f.requireNoError(f.startJob(JobSetup, "true").FinishSetup("script", true))
	f.requireNoError(os.RemoveAll(f.runJob(JobTurn, "echo kept >new").Dir))
	tree := f.prepareTree()
	f.assertOutput(tree.Dir, "cat new", "kept")
	if tree.CompletedSetup != "" {
		t.Errorf("expected no CompletedSetup, actual %q", tree.CompletedSetup)
	}
}

func TestRemoveRefusesToLoseWork(t *testing.T) {
	for name, testCase := range map[string]struct {
		script        string // runs in the repository, with the worktree in $tree
		force         bool
		expectedError string
	}{
		"unmerged":    {expectedError: "branch convoy/login is not merged"},
		"forced":      {force: true},
		"merged":      {script: "git merge -q convoy/login"},
		"squashed":    {script: "git merge --squash convoy/login; git commit -q -m squash"},
		"uncommitted": {script: `git merge -q convoy/login; touch "$tree/draft"`, expectedError: "uncommitted changes, such as draft"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newRepositoryFixture(t)
			tree := f.runJob(JobTurn, "touch new")
			t.Setenv("tree", tree.Dir)
			f.runShell(f.dir, testCase.script)
			_, err := Remove(t.Context(), testThreadID, supervise.GetHostName(), tree.Dir, testCase.force)
			const listRemains = `git branch --list 'convoy/*' --format='%(refname:short)'; ls "${tree%/*}"`
			if testCase.expectedError != "" {
				f.assertErrorContains(err, testCase.expectedError)
				f.assertOutput(f.dir, listRemains, "convoy/login\nthread-id\nthread-id.json")
				return
			}
			f.requireNoError(err)
			f.assertOutput(f.dir, listRemains, "")
		})
	}
}

func TestStateFileKeepsReleasedFormat(t *testing.T) {
	const released = `{"repo":"/r/.git","source":"/r","base":"abc","branch":"convoy/t","filled":true,` +
		`"doing":"check","setUp":"make","litter":{"\"a\"":"644 1 2"}}` + "\n"
	expected := state{
		CommonDir:      "/r/.git",
		SourceDir:      "/r",
		BaseCommit:     "abc",
		Branch:         "convoy/t",
		CheckedOut:     true,
		CurrentJob:     JobCheck,
		CompletedSetup: "make",
		SetupFiles:     map[string]string{`"a"`: "644 1 2"},
	}
	f := &repositoryFixture{T: t}
	dir := filepath.Join(t.TempDir(), testThreadID)
	f.requireNoError(os.WriteFile(dir+".json", []byte(released), 0o600))
	tree, err := loadTree(nil, dir)
	f.requireNoError(err)
	if !reflect.DeepEqual(tree.state, expected) {
		t.Errorf("expected state %+v, actual %+v", expected, tree.state)
	}
	f.requireNoError(tree.saveState())
	actual, err := os.ReadFile(dir + ".json")
	f.requireNoError(err)
	if string(actual) != released {
		t.Errorf("expected file %s, actual %s", released, actual)
	}
}

func TestSanitizedRefNameIsValid(t *testing.T) {
	fragments := rapid.SampledFrom([]string{".", "..", ".lock", "/", "@{", "-", "a", "é", " ", "\x00", "\xff", "~", "HEAD", "\\"})
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(fragments, 0, 100).Draw(t, "fragments"), "")
		actual := policy.SanitizeRefName(name)
		if err := exec.Command("git", "check-ref-format", "refs/heads/convoy/"+actual).Run(); err != nil {
			t.Fatalf("policy.SanitizeRefName(%q): expected a valid ref name, actual %q: %v", name, actual, err)
		}
	})
}
