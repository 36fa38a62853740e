package worktree

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"convoy/lib/record"
)

// addPrerequisite runs script as the turn of a new thread, which f.order then needs.
func (f *repositoryFixture) addPrerequisite(name, script string) {
	f.Helper()
	needed := *f
	needed.order.Thread = name
	needed.order.Scope = name
	needed.order.Prerequisites = nil
	tree := needed.prepareTree()
	f.runShell(tree.Dir, script+"; git add -A; git commit -q -m "+name)
	checkout := record.Checkout{Branch: tree.Branch, WorktreeDir: tree.Dir}
	f.order.Prerequisites = append(f.order.Prerequisites, record.Prerequisite{Thread: name, Checkout: checkout})
}

func (f *repositoryFixture) assertPendingConflicts(tree *Tree, expected ...string) {
	f.Helper()
	actual, err := tree.ListPendingConflicts()
	f.requireNoError(err)
	if !slices.Equal(actual, expected) {
		f.Errorf("expected conflicts in %q, actual %q", expected, actual)
	}
}

func (f *repositoryFixture) beginPendingMerge() *Tree {
	f.Helper()
	tree := f.prepareTree()
	_, err := tree.BeginPendingMerge()
	f.requireNoError(err)
	return tree
}

func TestConflictingPrerequisitesAreAllMerged(t *testing.T) {
	f := newRepositoryFixture(t)
	for _, name := range []string{"a", "b", "c"} {
		f.addPrerequisite(name, "echo "+name+" | tee other >"+name)
	}
	f.addPrerequisite("d", "touch d")
	f.beginPendingMerge()
	tree := f.beginPendingMerge() // as after a KILL
	f.assertOutput(tree.Dir, "git ls-files --unmerged | cut -f2 | uniq; grep -x '[abc]' other | sort | xargs", "other\na b c")

	f.runShell(tree.Dir, "git merge --abort")
	f.assertPendingConflicts(tree, "other")
	tree = f.beginPendingMerge()
	f.runShell(tree.Dir, "git commit -q -a -m markers")
	f.assertPendingConflicts(tree, "other")
	f.runShell(tree.Dir, "echo resolved >other; git commit -q -a -m resolved")
	f.assertPendingConflicts(tree)
	f.assertOutput(tree.Dir, "git gc -q --prune=now; git branch --no-merged; git diff --name-only "+tree.BaseCommit, "other")
}

func TestPendingMergeReplacesSetupChanges(t *testing.T) {
	f := newRepositoryFixture(t)
	f.addPrerequisite("a", "echo a | tee other >a")
	f.addPrerequisite("b", "echo b | tee other >b")
	tree := f.prepareTree()
	f.requireNoError(tree.BeginJob(JobSetup))
	f.runShell(tree.Dir, "echo setup >other; test -e a || touch a; test -e b || touch b")
	f.requireNoError(tree.FinishSetup("setup", true))
	tree = f.beginPendingMerge()
	f.assertOutput(tree.Dir, "cat a b; grep -c -x '[ab]' other", "a\nb\n2")
}

func TestChildStartsFromUncommittedWorkOfParent(t *testing.T) {
	f := newRepositoryFixture(t)
	parent := f.prepareTree()
	f.runShell(parent.Dir, "echo draft >new; rm other")
	f.order.Scope = "child"
	f.order.ParentWorktree = parent.Dir
	child := f.prepareTree()
	f.assertOutput(child.Dir, "git diff --name-status main "+child.BaseCommit+"; git status --short", "A\tnew\nD\tother")
	f.assertOutput(parent.Dir, "git status --short", "D other\n?? new")
}

func TestCommitsFromAnotherCheckoutAreKept(t *testing.T) {
	const correctBranch = `git switch -q --ignore-other-worktrees convoy/login
		echo corrected >other; echo user >added; git add .; git commit -q --amend -m corrected; git switch -q main`
	for name, test := range map[string]struct{ script, expected string }{
		"clean":              {"true", "added\nother"},
		"uncommitted edits":  {"echo edit >src/tracked; touch new", "added\nnew\nother\nsrc/tracked"},
		"equal edit":         {"echo user >added", "added\nother"},
		"detached":           {"git switch -q --detach", "added\nother"},
		"commit then killed": {"touch new; git add new; git commit -q -m agent", "added\nnew\nother"},
		"on another branch":  {"git switch -q -c side; touch new; git add new; git commit -q -m agent", "added\nnew\nother"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newRepositoryFixture(t)
			tree := f.prepareTree()
			f.runShell(tree.Dir, "echo agent >other; git commit -q -a -m agent; "+test.script)
			f.runShell(f.dir, correctBranch)
			f.prepareTree()
			f.assertOutput(tree.Dir, "git show HEAD:other; git status --short; git diff --name-only main", "corrected\n"+test.expected)

			f.runShell(f.dir, "git switch -q --ignore-other-worktrees convoy/login; git rm -q added; git commit -q -m rm; git switch -q main")
			f.prepareTree()
			f.assertOutput(tree.Dir, "git ls-files added", "")
		})
	}
}

func TestMovedBranchIsFollowedAfterReflogExpiry(t *testing.T) {
	f := newRepositoryFixture(t)
	f.runShell(f.prepareTree().Dir, "touch new")
	f.prepareTree()
	f.runShell(f.dir, `git reflog expire --expire=now --all; git switch -q --ignore-other-worktrees convoy/login
		git mv new renamed; git commit -q -m user; git switch -q main`)
	f.assertOutput(f.prepareTree().Dir, "git diff --name-only main HEAD; git status --short", "renamed")
}

func TestEditThatConflictsWithMovedBranchIsRefused(t *testing.T) {
	f := newRepositoryFixture(t)
	tree := f.prepareTree()
	f.runShell(tree.Dir, "echo edit >other")
	f.runShell(f.dir, "echo user >other; git commit -q -a -m user; git update-ref refs/heads/convoy/login main")
	f.assertErrorContains(tree.Prepare(tree.Dir), "uncommitted changes to other")
	f.assertOutput(tree.Dir, "cat other; git show HEAD:other", "edit\nuser")
	f.runShell(tree.Dir, "git reset -q --hard")
	f.assertOutput(f.prepareTree().Dir, "cat other; git diff main", "user")
}

func TestCheckoutChangesAreNotCommitted(t *testing.T) {
	f := newRepositoryFixture(t)
	f.runShell(f.dir, `printf 'a\r\n' >crlf; git add crlf; echo '* text eol=lf' >.gitattributes; git add .gitattributes; git commit -q -m crlf`)
	f.prepareTree()
	f.assertOutput(f.prepareTree().Dir, "git diff --name-only main HEAD", "")
}

func TestIncludedFilesAreCopied(t *testing.T) {
	f := newRepositoryFixture(t)
	f.runShell(f.dir, `printf '*.local\n' >>.gitignore; printf '*.local\nuntracked\n' >.worktreeinclude
		mkdir new; echo 1 >':-a b.local'; echo 2 >new/b.local; chmod 700 new/b.local; touch ignored untracked
		echo 3 >../outside; ln -s ../outside link.local`)
	f.prepareTree()
	const script = "cat ':-a b.local' new/b.local link.local; test -x new/b.local; test ! -e ignored; test ! -e untracked; git diff main HEAD"
	f.assertOutput(f.prepareTree().Dir, script, "1\n2\n3")
}

func TestSparseCheckoutIsInherited(t *testing.T) {
	f := newRepositoryFixture(t)
	f.runShell(f.dir, `mkdir docs; touch docs/page; git add .; git commit -q -m docs
		git worktree add -q ../sparse; git -C ../sparse sparse-checkout set --cone src`)
	f.order.Cwd = filepath.Join(f.dir, "../sparse")
	f.prepareTree()
	f.assertOutput(f.prepareTree().Dir, "echo */; git diff main HEAD", "src/")
}

func TestGitCryptIsUnlocked(t *testing.T) {
	if _, err := exec.LookPath("git-crypt"); err != nil {
		t.Skip("git-crypt is not installed")
	}
	f := newRepositoryFixture(t)
	f.runShell(f.dir, `git-crypt init; echo 'private filter=git-crypt' >.gitattributes; echo plain >private; git add .; git commit -q -m private`)
	f.runShell(f.prepareTree().Dir, "echo edited >>private")
	f.assertOutput(f.prepareTree().Dir, "git cat-file blob HEAD:private | git-crypt smudge", "plain\nedited")
}
