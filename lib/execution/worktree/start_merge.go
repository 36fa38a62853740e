package worktree

// This file merges the branches of a thread's prerequisites.
//
// The branch starts at the merge of those that do not conflict. The others are combined into one
// commit, PendingMerge, whose merge is left in progress for the first turn.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const startMergeMessage = "Merge the branches of the needed threads"

// fallbackIdentity are the options with which git commits if the user has configured no identity.
var fallbackIdentity = []string{"-c", "user.name=Convoy", "-c", "user.email=convoy@localhost"}

// createCommit returns the hash of a new commit. It moves no branch.
func (g gitClient) createCommit(treeHash, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, treeHash}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	commit, err := g.runCommand(args...)
	if isExitError(err) {
		return g.withOptions(fallbackIdentity...).runCommand(args...)
	}
	return commit, err
}

// mergeTrees merges two commits without a checkout. Conflicted files have markers in the tree.
func (g gitClient) mergeTrees(ours, theirs string) (treeHash string, conflictedPaths []string, err error) {
	stdout, err := g.runCommand("merge-tree", "--write-tree", "--allow-unrelated-histories", "--name-only", "--no-messages", "-z", ours, theirs)
	fields := splitPaths(stdout)
	switch {
	case err != nil && !isExitError(err):
		return "", nil, err
	case len(fields) == 0:
		return "", nil, fmt.Errorf("merging needs git 2.38 or later: %w", err)
	case len(fields) == 1 && err != nil: // a conflict of a directory, which git attributes to no file
		return fields[0], []string{"."}, nil
	}
	return fields[0], fields[1:], nil
}

// mergeStartCommits sets BaseCommit to the merge of commits, and records any conflicts in the startState.
func (t *Tree) mergeStartCommits(commits []string) error {
	t.BaseCommit = commits[0]
	if len(commits) == 1 {
		return nil
	}
	git := t.source.git
	stdout, err := git.runCommand(append([]string{"merge-base", "--independent"}, commits...)...)
	if err != nil {
		return err
	}
	commits = strings.Fields(stdout)
	t.BaseCommit = commits[0]
	var conflictingCommits []string
	for _, commit := range commits[1:] {
		merge, paths, err := t.createMerge(t.BaseCommit, commit)
		switch {
		case err != nil:
			return err
		case len(paths) > 0:
			conflictingCommits = append(conflictingCommits, commit)
		default:
			t.BaseCommit = merge
		}
	}
	if len(conflictingCommits) == 0 {
		return nil
	}
	t.StartCommit = t.BaseCommit
	t.PendingMerge = conflictingCommits[0]
	for _, commit := range conflictingCommits[1:] {
		if t.PendingMerge, err = t.createConflictedMerge(t.PendingMerge, commit); err != nil {
			return err
		}
	}
	t.BaseCommit, err = t.createConflictedMerge(t.StartCommit, t.PendingMerge)
	if err != nil {
		return err
	}
	_, err = git.runCommand("update-ref", t.baseRef(), t.BaseCommit)
	return err
}

// baseRef returns the ref that keeps git from pruning a BaseCommit that is not an ancestor of the branch.
func (t *Tree) baseRef() string { return "refs/convoy/bases/" + filepath.Base(t.Dir) }

// deleteBaseRef deletes baseRef, if the thread has one.
func (t *Tree) deleteBaseRef() error {
	if t.StartCommit == "" {
		return nil
	}
	_, err := t.repositoryGit().runCommand("update-ref", "-d", t.baseRef())
	return err
}

// createMerge returns a merge commit of ours and theirs, with markers in conflictedPaths.
func (t *Tree) createMerge(ours, theirs string) (commit string, conflictedPaths []string, err error) {
	treeHash, conflictedPaths, err := t.source.git.mergeTrees(ours, theirs)
	if err != nil {
		return "", nil, err
	}
	commit, err = t.source.git.createCommit(treeHash, startMergeMessage, ours, theirs)
	return commit, conflictedPaths, err
}

// createConflictedMerge is createMerge, and adds the conflicted paths to ConflictedPaths.
func (t *Tree) createConflictedMerge(ours, theirs string) (string, error) {
	commit, paths, err := t.createMerge(ours, theirs)
	t.ConflictedPaths = slices.Compact(slices.Sorted(slices.Values(append(t.ConflictedPaths, paths...))))
	return commit, err
}

// isPendingMergeInProgress reports whether a turn has yet to conclude the merge of PendingMerge.
func (t *Tree) isPendingMergeInProgress() bool {
	if t.PendingMerge == "" || t.CurrentJob != JobTurn {
		return false
	}
	mergeHead, _ := os.ReadFile(t.adminDir() + "/MERGE_HEAD") // a file with every reference backend
	return strings.TrimSpace(string(mergeHead)) == t.PendingMerge
}

// BeginPendingMerge starts to merge the conflicting prerequisites, unless that merge is in
// progress or concluded, or the turn has another conflict to resolve first. It reports whether it
// has started it.
func (t *Tree) BeginPendingMerge() (started bool, err error) {
	if t.PendingMerge == "" || t.conflict != nil || t.isPendingMergeInProgress() {
		return false, nil
	}
	if merged, err := t.containsPendingMerge(); err != nil || merged {
		return false, err
	}
	// The recovery from a KILL reverts a check's changes, and thus a partial merge.
	if err := t.BeginJob(JobCheck); err != nil {
		return false, err
	}
	paths, err := t.listDifferingPaths("HEAD", t.PendingMerge)
	if err != nil {
		return false, err
	}
	if err := t.discardSetupChanges(paths); err != nil {
		return false, err
	}
	// The options for the branch would otherwise come from the user's configuration.
	git := t.worktreeGit().withOptions(fallbackIdentity...).withOptions("-c", "branch."+t.Branch+".mergeOptions=", "-c", "rerere.enabled=false")
	_, mergeErr := git.runCommand("merge", "--no-commit", "--no-ff", "--no-autostash", "--no-verify-signatures",
		"--allow-unrelated-histories", "-m", startMergeMessage, t.PendingMerge)
	if mergeErr != nil && (!isExitError(mergeErr) || !pathExists(t.adminDir()+"/MERGE_HEAD")) {
		return false, mergeErr
	}
	if err := t.BeginJob(JobTurn); err != nil {
		return false, err
	}
	return true, t.restoreWithheldFiles()
}

func (t *Tree) containsPendingMerge() (bool, error) {
	return t.worktreeGit().isAncestor(t.PendingMerge, t.branchRef())
}

// ListPendingConflicts returns the files in which the prerequisites conflict, until the branch
// contains all prerequisites and has no conflict markers in those files.
func (t *Tree) ListPendingConflicts() ([]string, error) {
	if t.PendingMerge == "" {
		return nil, nil
	}
	if merged, err := t.containsPendingMerge(); err != nil || !merged {
		return t.ConflictedPaths, err
	}
	paths, err := t.listOwnMergeConflicts(t.branchRef())
	if err != nil {
		return nil, err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		_, found := slices.BinarySearch(t.ConflictedPaths, path)
		return !found
	})
	if len(paths) > 0 {
		return paths, nil
	}
	t.PendingMerge = ""
	t.ConflictedPaths = nil
	t.CompletedSetup = "" // it ran without the files of PendingMerge, which may declare dependencies
	return nil, t.saveState()
}

// listDifferingPaths returns the files that differ between two commits.
func (t *Tree) listDifferingPaths(first, second string) ([]string, error) {
	stdout, err := t.worktreeGit().runCommand("diff-tree", "-r", "-z", "--name-only", "--no-renames", first, second, "--")
	return splitPaths(stdout), err
}

// discardSetupChanges undoes what the setup or the checkout did to paths, so that git may update them.
func (t *Tree) discardSetupChanges(paths []string) error {
	var removedPaths []string
	for _, path := range paths {
		fingerprint, isSetupFile := t.SetupFiles[strconv.Quote(path)]
		if !isSetupFile || fingerprint != t.getFingerprint(path) || t.isNestedRepository(path) {
			continue
		}
		if err := os.Remove(filepath.Join(t.Dir, path)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		delete(t.SetupFiles, strconv.Quote(path))
		removedPaths = append(removedPaths, path)
	}
	// With --quiet, git omits the message for an untracked file, but still fails.
	err := t.worktreeGit().runWithPaths(removedPaths, "checkout-index", "--quiet", "--index")
	if exitErr, ok := errors.AsType[*ExitError](err); ok && exitErr.Stderr == "" {
		return nil
	}
	return err
}
