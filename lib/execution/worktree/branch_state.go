package worktree

// This file measures the branch against its base, and advances the base when the branch has
// merged newer upstream commits or was rebased onto them.

import (
	"slices"
	"strconv"
	"strings"

	"convoy/lib/record"
)

// ownCommitReflog matches the reflog messages of commits that were created in the worktree.
var ownCommitReflog = compileLazily(`^(commit|cherry-pick|revert|am|convoy: end)\b|\((pick|continue|reword|squash|fixup)\)|: Merge made by`)

// SetUpstreamBranches names the branches, besides main and master, whose commits are not the thread's own work.
func (t *Tree) SetUpstreamBranches(names ...string) { t.upstreamBranches = names }

// advanceBase moves BaseCommit to the newest upstream commit that commit descends from. If that
// lacks the old base, as it lacks the work of prerequisites, the base becomes the merge of the two.
func (t *Tree) advanceBase(commit string) error {
	if commit == "" || commit == t.BaseCommit {
		return nil
	}
	if err := t.adoptNextBase(commit); err != nil {
		return err
	}
	git := t.worktreeGit()
	args := []string{"for-each-ref", "--format=%(objectname)", "refs/remotes/*/HEAD"}
	for _, name := range append([]string{"main", "master"}, t.upstreamBranches...) {
		if name != "" && name != t.Branch {
			args = append(args, "refs/heads/"+name, "refs/remotes/"+name, "refs/remotes/*/"+name)
		}
	}
	stdout, err := git.runCommand(args...)
	upstreams := slices.DeleteFunc(listDistinct(strings.Fields(stdout)), func(hash string) bool { return hash == t.BaseCommit })
	if err != nil || len(upstreams) == 0 {
		return err
	}
	stdout, err = git.runQuery(append([]string{"merge-base", "--all", commit, t.BaseCommit}, upstreams...)...)
	bases := strings.Fields(stdout)
	if err != nil || len(bases) == 0 || slices.Equal(bases, []string{t.BaseCommit}) {
		return err
	}
	stdout, err = git.runCommand(append([]string{"merge-base", "--independent", t.BaseCommit}, bases...)...)
	independent := strings.Fields(stdout)
	newBases := slices.DeleteFunc(slices.Clone(independent), func(hash string) bool { return hash == t.BaseCommit })
	if err != nil || len(newBases) == 0 {
		return err
	}
	// The thread's commits stay its own after someone has pushed or merged them upstream.
	reflog, err := git.runCommand("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
	if err != nil {
		return err
	}
	for line := range strings.Lines(reflog) {
		if hash, message, _ := strings.Cut(line, " "); slices.Contains(newBases, hash) && ownCommitReflog().MatchString(message) {
			return nil
		}
	}
	if len(independent) > 1 {
		return t.mergeIntoBase(append([]string{t.BaseCommit}, newBases...), commit, len(bases) == 1)
	}
	t.BaseCommit = newBases[0]
	return t.saveState()
}

// MeasureBranch returns the branch's base and tip, and the difference between them.
func (t *Tree) MeasureBranch() (record.BranchState, error) {
	git := t.repositoryGit()
	git.lockScope = "" // these commands do not list the worktrees
	tip, err := git.runCommand("rev-parse", "--verify", t.branchRef())
	if err != nil {
		return record.BranchState{}, err
	}
	changes := &record.Changes{}
	if tip != t.BaseCommit {
		stdout, err := git.runCommand("diff-tree", "-r", "-M", "--numstat", "--ignore-submodules=none", t.BaseCommit, tip)
		if err != nil {
			return record.BranchState{}, err
		}
		for line := range strings.Lines(stdout) {
			fields := strings.SplitN(line, "\t", 3)
			insertions, _ := strconv.Atoi(fields[0]) // a binary file has "-", which counts as 0
			deletions, _ := strconv.Atoi(fields[1])
			changes.Files++
			changes.Insertions += insertions
			changes.Deletions += deletions
		}
	}
	return record.BranchState{Base: t.BaseCommit, Commit: tip, Changes: changes}, nil
}
