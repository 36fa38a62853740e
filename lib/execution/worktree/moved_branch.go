package worktree

// This file updates a worktree whose branch a user has moved from another checkout.
//
// The files are then still those of the previous tip, and committing them would revert the user's
// commits. The reflog of the worktree's HEAD identifies that tip even after a KILL, because it
// records every move that was made inside the worktree, and no other.

import (
	"os"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// followMovedBranch applies the commits that were put on the branch from outside to the
// worktree's files and index. It keeps uncommitted changes, and fails if they conflict.
func (t *Tree) followMovedBranch() error {
	git := t.worktreeGit()
	tip, err := git.resolveCommit(t.branchRef())
	if err != nil || tip == "" {
		return err
	}
	headHistory, err := t.readHeadHistory()
	if err != nil || len(headHistory) == 0 || headHistory[0] == tip {
		return err
	}
	headRef, err := git.runQuery("symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return err
	}
	previousTip := headHistory[0]
	if headRef != t.branchRef() {
		if previousTip, err = t.findLastVisitedTip(headHistory); err != nil || previousTip == "" || previousTip == tip {
			return err
		}
		if err := t.checkBranchNotInUse(); err != nil {
			return err
		}
	}
	if err := t.applyDifference(previousTip, tip); err != nil {
		return err
	}
	if previousTip != headHistory[0] { // HEAD has commits of its own, which the next commit merges
		return nil
	}
	_, err = git.runCommand("symbolic-ref", "-m", "convoy: follow the branch", "HEAD", t.branchRef())
	return err
}

// recordTip stores tip as LastTip.
func (t *Tree) recordTip(tip string) error {
	if t.LastTip == tip {
		return nil
	}
	t.LastTip = tip
	return t.saveState()
}

// readHeadHistory returns the reflog of HEAD, or only LastTip if all of its entries have expired.
func (t *Tree) readHeadHistory() ([]string, error) {
	if info, err := os.Stat(t.adminDir() + "/logs/HEAD"); err == nil && info.Size() == 0 && t.LastTip != "" {
		return []string{t.LastTip}, nil
	}
	return t.readReflog("HEAD")
}

// readReflog returns the commits that ref has pointed at, starting with the latest.
func (t *Tree) readReflog(ref string) ([]string, error) {
	stdout, err := t.worktreeGit().runCommand("rev-list", "--walk-reflogs", ref, "--")
	if isExitError(err) { // ref is an unborn branch
		return nil, nil
	}
	return strings.Fields(stdout), err
}

// findLastVisitedTip returns the latest tip of the branch that is in headHistory, or "".
func (t *Tree) findLastVisitedTip(headHistory []string) (string, error) {
	tips, err := t.readReflog(t.branchRef())
	visited := slices.Sorted(slices.Values(headHistory))
	for _, tip := range tips {
		if _, found := slices.BinarySearch(visited, tip); found {
			return tip, nil
		}
	}
	return "", err
}

// applyDifference merges the difference between two commits into the files and the index.
// Repeating it after a KILL is harmless, because equal changes do not conflict.
func (t *Tree) applyDifference(previousTip, tip string) error {
	paths, err := t.listDifferingPaths(previousTip, tip)
	if err != nil || len(paths) == 0 {
		return err
	}
	if unmerged, err := t.worktreeGit().runCommand("ls-files", "--unmerged"); err != nil {
		return err
	} else if unmerged != "" {
		return t.newMovedBranchError("an unfinished merge")
	}
	changes, err := t.listChanges()
	if err != nil {
		return err
	}
	slices.Sort(paths)
	isUnaffected := func(change fileChange) bool {
		_, found := slices.BinarySearch(paths, change.path)
		return !found
	}
	if _, err := t.stageFiles(slices.DeleteFunc(changes, isUnaffected)); err != nil {
		return err
	}
	git := t.worktreeGit()
	indexTree, err := git.runCommand("write-tree")
	if err != nil {
		return err
	}
	mergedTree, err := t.mergeIndexWithTip(indexTree, previousTip, tip)
	if err != nil {
		return err
	}
	if err := t.discardSetupChanges(paths); err != nil {
		return err
	}
	if _, err := git.runQuery("update-index", "-q", "--refresh"); err != nil {
		return err
	}
	_, err = git.runCommand("read-tree", "-m", "-u", indexTree, mergedTree)
	return err
}

// mergeIndexWithTip returns the merge of indexTree and tip, with previousTip as the merge base.
func (t *Tree) mergeIndexWithTip(indexTree, previousTip, tip string) (string, error) {
	git := t.worktreeGit()
	previousTree, err := git.runCommand("rev-parse", previousTip+"^{tree}")
	if err != nil || previousTree == indexTree {
		return tip, err
	}
	// After a rebase, tip does not descend from previousTip, so both sides are committed on top of that.
	ours, err := git.createCommit(indexTree, "worktree", previousTip)
	if err != nil {
		return "", err
	}
	theirs, err := git.createCommit(tip+"^{tree}", "branch", previousTip)
	if err != nil {
		return "", err
	}
	mergedTree, conflictedPaths, err := git.mergeTrees(ours, theirs)
	if len(conflictedPaths) > 0 {
		err = t.newMovedBranchError("uncommitted changes to " + textutil.FormatOneLine(conflictedPaths[0], 200))
	}
	return mergedTree, err
}

func (t *Tree) newMovedBranchError(obstacle string) error {
	return exitcode.Conflict.Errorf("the new commits on branch %s conflict with %s in %s", t.Branch, obstacle, t.Dir).
		Hintf("save what you need from there, run git reset --hard in it, and retry")
}
