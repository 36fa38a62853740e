package worktree

// This file merges the target branch into a thread's branch, as a PendingMerge that the next turn concludes.

import (
	"convoy/lib/record"
)

// QueueUpstreamMerge makes upstream the PendingMerge, unless one is in progress or the branch contains upstream.
func (t *Tree) QueueUpstreamMerge(upstream *record.Upstream) error {
	if t.isPendingMergeInProgress() {
		return nil
	}
	git := t.worktreeGit()
	commit, err := git.resolveCommit("refs/heads/" + upstream.Branch)
	if err != nil || commit == "" {
		return err
	}
	if contained, err := git.isAncestor(commit, t.branchRef()); err != nil || contained {
		return err
	}
	hasBase, err := git.isAncestor(t.BaseCommit, commit)
	if err != nil {
		return err
	}
	if upstream.FromBase && !hasBase {
		// A second parent makes the base the merge base, and leaves the tree as it is.
		message := "Record that " + upstream.Branch + " has the changes that this branch builds on"
		if commit, err = git.createCommit(commit+"^{tree}", message, commit, t.BaseCommit); err != nil {
			return err
		}
	}
	if _, t.ConflictedPaths, err = git.mergeTrees(t.branchRef(), commit); err != nil {
		return err
	}
	t.PendingMerge = commit
	t.NextBase = commit
	return t.saveState()
}

// adoptNextBase makes NextBase the base once commit contains it.
func (t *Tree) adoptNextBase(commit string) error {
	if t.NextBase == "" {
		return nil
	}
	if contained, err := t.worktreeGit().isAncestor(t.NextBase, commit); err != nil || !contained {
		return err
	}
	t.BaseCommit = t.NextBase
	t.NextBase = ""
	return t.saveState()
}

func (g gitClient) isAncestor(ancestor, descendant string) (bool, error) {
	missingCommit, err := g.runCommand("rev-list", "-1", ancestor, "--not", descendant, "--")
	return missingCommit == "" && err == nil, err
}
