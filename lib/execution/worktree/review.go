package worktree

// This file keeps a reviewer's commits off the branch. A review is a JobCheck, whose changes
// FinishJob undoes, or Prepare after a SIGKILL. Its commits first become such changes.

import "slices"

// BeginReview records the branch's tip, and returns it. The current job must be JobCheck.
func (t *Tree) BeginReview() (tip string, err error) {
	t.ReviewedTip, err = t.worktreeGit().runCommand("rev-parse", "--verify", t.branchRef())
	if err != nil {
		return "", err
	}
	return t.ReviewedTip, t.saveState()
}

// restoreReviewedTip returns the branch to where BeginReview found it, unless it was moved from
// outside the worktree, which the reflog of HEAD tells. It changes no file.
func (t *Tree) restoreReviewedTip() error {
	if t.ReviewedTip == "" {
		return nil
	}
	tip, err := t.worktreeGit().resolveCommit(t.branchRef())
	if err != nil {
		return err
	}
	if tip != t.ReviewedTip {
		headHistory, err := t.readReflog("HEAD")
		if err == nil && (tip == "" || len(headHistory) == 0 || slices.Contains(headHistory, tip)) {
			err = t.updateBranchAndHead(tip, t.ReviewedTip)
		}
		if err != nil {
			return err
		}
	}
	t.ReviewedTip = ""
	return t.saveState()
}
