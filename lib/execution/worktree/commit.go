package worktree

// This file commits a turn's changes. It uses git's plumbing commands, and only ever
// fast-forwards the thread's own branch.

import (
	"slices"
	"strconv"
	"strings"
)

// commitChanges commits the files as they are to the branch, which concludes the operation in heads.
// The commit descends from the agent's own commits, on whichever branch it made them. It returns
// the changes that it had to omit because they belong to another repository.
func (t *Tree) commitChanges(changes []fileChange, heads headState, message string) (omitted []fileChange, err error) {
	setupFileCount := len(t.SetupFiles)
	for _, change := range changes {
		delete(t.SetupFiles, strconv.Quote(change.path))
	}
	omitted, err = t.stageFiles(changes)
	if err != nil {
		return nil, err
	}
	commit, err := t.commitIndex(slices.Clone(heads.parents), message)
	if err != nil {
		return nil, err
	}
	if err := t.updateBranchAndHead(heads.tip, commit); err != nil {
		return nil, err
	}
	if err := t.clearOperation(heads); err != nil {
		return nil, err
	}
	if len(heads.parents) > 1 {
		if err := t.advanceBase(commit); err != nil {
			return nil, err
		}
	}
	if len(t.SetupFiles) != setupFileCount {
		err = t.saveState()
	}
	return omitted, err
}

// stageFiles adds changes to the index. It returns those that it had to omit because they belong to another repository.
func (t *Tree) stageFiles(changes []fileChange) (omitted []fileChange, err error) {
	var deletedPaths, writtenPaths []string
	for _, change := range changes {
		switch {
		case change.staged:
		case change.submodule != "" || t.isNestedRepository(change.path):
			omitted = append(omitted, change)
		case change.deleted:
			deletedPaths = append(deletedPaths, change.path)
		default:
			writtenPaths = append(writtenPaths, change.path)
		}
	}
	git := t.worktreeGit()
	if err := git.runWithPaths(deletedPaths, "update-index", "--force-remove"); err != nil {
		return nil, err
	}
	return omitted, git.runWithPaths(writtenPaths, "update-index", "--add", "--remove", "--replace")
}

// commitIndex returns the hash of a commit that has the index as its tree and descends from all
// of parents. It creates none if one of parents already meets both conditions.
func (t *Tree) commitIndex(parents []string, message string) (string, error) {
	git := t.worktreeGit()
	if len(parents) > 1 {
		independent, err := git.runCommand(append([]string{"merge-base", "--independent"}, parents...)...)
		if err != nil {
			return "", err
		}
		parents = slices.DeleteFunc(parents, func(parent string) bool { return !strings.Contains(independent, parent) })
	}
	treeHash, err := git.runCommand("write-tree")
	if err != nil {
		return "", err
	}
	parentTreeHash, err := git.runCommand("rev-parse", parents[0]+"^{tree}")
	if err != nil {
		return "", err
	}
	if len(parents) == 1 && parentTreeHash == treeHash {
		return parents[0], nil
	}
	return git.createCommit(treeHash, message, parents...)
}

// updateBranchAndHead moves the branch from oldTip to newTip, and points the worktree's HEAD at it.
func (t *Tree) updateBranchAndHead(oldTip, newTip string) error {
	git := t.worktreeGit()
	headRef, err := git.runQuery("symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return err
	}
	onBranch := headRef == t.branchRef()
	if !onBranch {
		if err := t.checkBranchNotInUse(); err != nil {
			return err
		}
	}
	if newTip != oldTip {
		if _, err := git.runCommand("update-ref", "-m", "convoy: end of a run", t.branchRef(), newTip, oldTip); err != nil {
			return err
		}
	}
	if err := t.recordTip(newTip); err != nil {
		return err
	}
	if !onBranch {
		_, err = git.runCommand("symbolic-ref", "-m", "convoy: return to the branch", "HEAD", t.branchRef())
	}
	return err
}
