// Package worktree gives a thread its own git worktree and branch.
//
// A state file next to the worktree records which job began last, so that the run after a
// SIGKILL knows which job made the changes that it finds. The caller holds the lock of
// GetLockScope from Open until its last call. In the user's repository, only the object store,
// the thread's branch and the worktree's administrative directory are written.
package worktree

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A Tree is one thread's worktree.
type Tree struct {
	Dir string
	state
	runner Runner
	source *Source // the order's directory; only Open sets it
}

// GetLockScope returns the scope that a run locks while it uses the worktree of the thread threadID.
func GetLockScope(threadID string) string { return "worktree " + threadID }

func getWorktreePath(threadID string) string {
	return filepath.Join(config.StateDir(), "worktrees", threadID)
}

// createParentDirectory creates the directory that contains all worktrees. It returns the path of
// the worktree of threadID as git and the agents will report it: absolute and without symlinks.
func createParentDirectory(threadID string) (string, error) {
	if valid, _ := regexp.MatchString(`^[0-9A-Za-z][\w-]{0,63}$`, threadID); !valid {
		return "", exitcode.Usage.Errorf("a worktree needs a scope of up to 64 letters, digits and dashes, not %q",
			textutil.FormatOneLine(threadID, 80))
	}
	parent, err := filepath.Abs(getWorktreePath(""))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	parent, err = filepath.EvalSymlinks(parent)
	return filepath.Join(parent, threadID), err
}

// Open returns the worktree of order, and the directory in it that corresponds to order.Cwd.
// It creates the branch if this is the thread's first run.
func Open(runner Runner, order *record.Order) (t *Tree, cwd string, err error) {
	dir, err := createParentDirectory(order.Scope)
	if err != nil {
		return nil, "", err
	}
	t, err = loadTree(runner, dir)
	if err != nil {
		return nil, "", err
	}
	t.source, err = locateSource(runner, order.Cwd)
	if err != nil {
		return nil, "", err
	}
	cwd = filepath.Join(t.Dir, t.source.subdirectory)
	if t.Branch != "" {
		if err := t.checkSameStart(order); err != nil {
			return nil, "", err
		}
		return t, cwd, nil
	}
	t.CommonDir = t.source.CommonDir
	t.SourceDir = t.source.rootDir
	if order.ParentWorktree == t.SourceDir { // The parent's changes are not this thread's doing.
		_, t.SourceDir = FindEnclosingWorktree(order.ParentWorktree)
	}
	if err := t.resolveStart(order); err != nil {
		return nil, "", err
	}
	if err := t.createBranch(cmp.Or(order.Thread, order.Scope)); err != nil {
		return nil, "", err
	}
	return t, cwd, nil
}

// checkSameStart fails if order names another repository or base than the existing worktree has.
func (t *Tree) checkSameStart(order *record.Order) error {
	switch {
	case t.source.CommonDir != t.CommonDir:
		return exitcode.Usage.Errorf("%s is not in the repository of this thread's worktree, %s", order.Cwd, t.SourceDir).
			Hintf("send it to a new thread")
	case t.BaseName != "" && order.Worktree != t.BaseName && order.Worktree != record.DefaultBase:
		return exitcode.Usage.Errorf("--worktree=%s: the thread's worktree starts from %s, and its base cannot change",
			textutil.FormatOneLine(order.Worktree, 200), textutil.FormatOneLine(t.BaseName, 200)).Hintf("send it to a new thread")
	}
	return nil
}

// createBranch creates the thread's branch under the first available name. It reuses an existing
// branch only if its reflog shows that an earlier attempt created it and was killed before saveState.
func (t *Tree) createBranch(threadName string) error {
	name := policy.SanitizeRefName(threadName)
	threadID := strings.ToLower(filepath.Base(t.Dir))
	reflogMessage := "convoy: new thread " + threadID
	candidates := []string{
		"convoy/" + name,
		"convoy/" + name + "-" + textutil.TailUTF8(threadID, 6),
		"convoy/" + name + "-" + threadID,
		"convoy-" + name + "-" + threadID, // a branch named "convoy" makes all the others invalid
	}
	git := t.repositoryGit()
	var createErr error
	for _, candidate := range candidates {
		t.Branch = candidate
		_, createErr = git.runCommand("update-ref", "--create-reflog", "-m", reflogMessage, t.branchRef(), t.getStartCommit(), "")
		if createErr == nil {
			return t.saveState()
		}
		if !isExitError(createErr) {
			return createErr
		}
		reflog, err := git.runCommand("log", "--walk-reflogs", "--no-show-signature", "--format=%gs", t.branchRef(), "--")
		if err != nil && !isExitError(err) {
			return err
		}
		if err == nil && slices.Equal(slices.Compact(strings.Split(reflog, "\n")), []string{reflogMessage}) {
			// This attempt may have resolved or merged the base to another commit.
			if _, err := git.runCommand("update-ref", "-m", reflogMessage, t.branchRef(), t.getStartCommit()); err != nil {
				return err
			}
			return t.saveState()
		}
	}
	return createErr
}

// Prepare checks the branch out if the worktree is missing, and otherwise finalizes the changes
// that a killed run or a user left in it. It then creates the directory cwd.
func (t *Tree) Prepare(cwd string) error {
	err := t.RemoveRestoredFiles()
	if err != nil {
		return err
	}
	if t.CheckedOut && pathExists(t.Dir) {
		err = t.recoverCheckout()
	} else {
		err = t.createCheckout()
	}
	if err != nil {
		return err
	}
	return os.MkdirAll(cwd, 0o777)
}

// recoverCheckout finalizes the changes found in the worktree. It leaves the merge of the
// prerequisites to the end of the next turn, which has to see its conflicts.
func (t *Tree) recoverCheckout() error {
	if err := t.repairWorktree(); err != nil {
		return err
	}
	if err := t.restoreReviewedTip(); err != nil {
		return err
	}
	if err := t.followMovedBranch(); err != nil || t.isPendingMergeInProgress() {
		return err
	}
	_, err := t.finalizeChanges("Keep the changes found between two runs")
	return err
}

// createCheckout replaces any incomplete worktree with a new checkout of the branch.
func (t *Tree) createCheckout() error {
	git := t.repositoryGit()
	// This also waits, on the repository's lock, for a git command of a killed attempt.
	tip, err := git.resolveCommit(t.branchRef())
	if err != nil {
		return err
	}
	if err := t.removeCheckout(); err != nil {
		return err
	}
	if tip == "" {
		if _, err := git.runCommand("update-ref", t.branchRef(), t.getStartCommit(), ""); err != nil {
			return err
		}
	}
	if err := t.checkBranchNotInUse(); err != nil {
		return err
	}
	// git copies the sparse-checkout patterns of the checkout in which it runs. followMovedBranch needs the reflog.
	sourceGit := t.source.git.withOptions("-c", "core.logAllRefUpdates=true")
	sourceGit.lockScope = t.repositoryLockScope()
	if _, err := sourceGit.runCommand("worktree", "add", "--quiet", "--no-checkout", t.Dir, t.Branch); err != nil {
		return err
	}
	if err := t.copyEncryptionKeys(); err != nil {
		return err
	}
	if _, err := t.worktreeGit().runCommand("read-tree", "--reset", "-u", t.branchRef()); err != nil {
		return err
	}
	if err := t.markCheckoutChanges(); err != nil {
		return err
	}
	if err := t.copyIncludedFiles(); err != nil {
		return err
	}
	t.CheckedOut = true
	t.LastTip = cmp.Or(tip, t.getStartCommit())
	return t.saveState()
}

// checkBranchNotInUse fails if the branch is checked out elsewhere, because moving the branch
// would change that checkout.
func (t *Tree) checkBranchNotInUse() error {
	checkoutDir, err := t.repositoryGit().runCommand("for-each-ref", "--format=%(worktreepath)", t.branchRef())
	if err == nil && checkoutDir != "" && checkoutDir != t.Dir {
		err = exitcode.Conflict.Errorf("branch %s is checked out in %s", t.Branch, checkoutDir).Hintf("switch to another branch there")
	}
	return err
}

// removeCheckout removes the worktree's directory and its administrative directory, but not the branch.
func (t *Tree) removeCheckout() error {
	t.CheckedOut = false
	t.CurrentJob = JobTurn
	t.ReviewedTip = ""
	t.CompletedSetup = ""
	t.SetupFiles = nil
	t.ExportedTip = ""
	if err := t.saveState(); err != nil {
		return err
	}
	if err := t.removeDirectory(t.Dir, ""); err != nil {
		return err
	}
	if err := cmp.Or(t.removeDirectory(t.privateGitDir(), ""), t.removeDirectory(t.privateModulesDir(), "")); err != nil {
		return err
	}
	return t.removeDirectory(t.adminDir(), t.repositoryLockScope())
}

// removeDirectory removes dir, including subdirectories that build tools have made read-only.
// It uses the runner, because removal can take long enough to need heartbeats.
func (t *Tree) removeDirectory(dir, lockScope string) error {
	if !pathExists(dir) {
		return nil
	}
	const script = `rm -rf "$0" || { find "$0" -type d -exec chmod u+rwx {} \; && rm -rf "$0"; }`
	_, err := t.runner(Command{Args: []string{"/bin/sh", "-c", script, dir}, Env: os.Environ(), LockScope: lockScope})
	return err
}
