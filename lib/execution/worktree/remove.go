package worktree

// This file deletes a thread's worktree and branch.

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// Remove deletes the worktree and branch of the thread threadID, if it has them. host and dir are
// the location that its runs reported, and are empty if they were killed before reporting it.
// Unless force is set, Remove fails and changes nothing if work would be lost.
// It returns the directory to which it moved ignored files, if any, even with an error.
func Remove(ctx context.Context, threadID, host, dir string, force bool) (trashDir string, err error) {
	if filepath.Base(dir) != threadID {
		dir = getWorktreePath(threadID)
	} else if host != supervise.GetHostName() && !pathExists(dir+".json") && !force {
		return "", exitcode.Conflict.Errorf("its worktree is on %s", host).Hintf("delete it there, or give --force to leave the worktree behind")
	}
	if parent, err := filepath.EvalSymlinks(filepath.Dir(dir)); err == nil {
		dir = filepath.Join(parent, threadID)
	}
	t, err := loadTree(newDirectRunner(ctx), dir)
	if err != nil || t.Branch == "" {
		return "", err
	}
	if !supervise.IsScopeFree(GetLockScope(threadID)) || !supervise.IsScopeFree(threadID) {
		return "", exitcode.Conflict.Errorf("a run is still using the worktree %s", t.Dir).Hintf("try again when it has ended")
	}
	if !force {
		if !pathExists(t.CommonDir) {
			return "", exitcode.Conflict.Errorf("its repository %s is gone, so %s may be the only copy of its work", t.CommonDir, t.Dir).
				Hintf("save what you need from there, and give --force")
		}
		if err := t.checkNoUnmergedWork(); err != nil {
			return "", exitcode.Conflict.Errorf("%w", err).Hintf("merge the work first, or give --force to lose it")
		}
	}
	trashDir, err = t.moveIgnoredFilesToTrash()
	if err != nil && (!force || !isExitError(err)) { // force also removes a worktree that git cannot read
		return trashDir, err
	}
	return trashDir, t.removeAll(force)
}

// removeAll removes the checkout, the branch and the files next to the checkout.
func (t *Tree) removeAll(force bool) error {
	if err := t.removeCheckout(); err != nil {
		return err
	}
	// A branch that is checked out elsewhere is kept, and that is not an error.
	if pathExists(t.CommonDir) {
		if err := t.deleteBranch(); isExitError(err) && !force {
			return err
		}
	}
	return t.removeSiblingFiles()
}

// removeSiblingFiles removes the files next to the checkout, and the state file last.
func (t *Tree) removeSiblingFiles() error {
	return cmp.Or(t.removeDirectory(t.checkOutputDir(), ""), os.RemoveAll(t.withheldDir()),
		os.RemoveAll(t.tempStateFile()), os.Remove(t.stateFile()))
}

func (t *Tree) deleteBranch() error {
	if err := t.deleteBaseRef(); err != nil {
		return err
	}
	if err := t.checkBranchNotInUse(); err != nil {
		return err
	}
	_, err := t.repositoryGit().runCommand("update-ref", "-d", t.branchRef())
	return err
}

// checkNoUnmergedWork returns an error that names the work that removal would lose, if any.
func (t *Tree) checkNoUnmergedWork() error {
	if err := t.importRepository(); err != nil { // a sandboxed run was killed
		return err
	}
	tip, err := t.repositoryGit().resolveCommit(t.branchRef())
	if err != nil {
		return err
	}
	if paths, err := listFiles(t.withheldDir()); err != nil || len(paths) > 0 { // a check was killed
		return cmp.Or[error](err, exitcode.Conflict.Errorf("%s has uncommitted files: %s", t.withheldDir(), textutil.FormatPaths(paths)))
	}
	commits := []string{tip}
	if t.CheckedOut && pathExists(t.Dir) {
		changes, err := t.listChanges()
		if err != nil {
			return err
		}
		if len(changes) > 0 {
			return exitcode.Conflict.Errorf("%s has uncommitted changes, such as %s", t.Dir, textutil.FormatOneLine(changes[0].path, 200))
		}
		head, err := t.worktreeGit().resolveCommit("HEAD")
		if err != nil {
			return err
		}
		commits = append(commits, head)
	}
	for _, commit := range slices.Compact(commits) {
		merged, err := t.isMerged(commit)
		switch {
		case err != nil:
			return err
		case merged:
		case commit == tip:
			return exitcode.Conflict.Errorf("branch %s is not merged", t.Branch)
		default:
			return exitcode.Conflict.Errorf("%s is at a commit that is on no branch", t.Dir)
		}
	}
	return nil
}

// isMerged reports whether commit is reachable from a branch or tag that belongs to no thread,
// or would add nothing to the HEAD of the main checkout, as after a squash merge.
func (t *Tree) isMerged(commit string) (bool, error) {
	if commit == "" || commit == t.BaseCommit {
		return true, nil
	}
	git := t.repositoryGit()
	unreachable, err := git.runCommand("rev-list", "-1", commit, "--not",
		"--exclude=convoy/*", "--exclude="+t.Branch, "--branches", "--tags",
		"--exclude=*/convoy/*", "--exclude=*/"+t.Branch, "--remotes", "--")
	if err != nil {
		return false, err
	}
	if unreachable == "" {
		return true, nil
	}
	headRef, err := git.runQuery("symbolic-ref", "--quiet", "HEAD")
	if err != nil || headRef == "" || strings.HasPrefix(headRef, "refs/heads/convoy/") {
		return false, err
	}
	mergedTreeHash, err := git.runCommand("merge-tree", "--write-tree", "HEAD", commit)
	if err != nil {
		return false, nil // the merge has a conflict, or git is older than 2.38
	}
	headTreeHash, err := git.runCommand("rev-parse", "HEAD^{tree}")
	return mergedTreeHash == headTreeHash, err
}
