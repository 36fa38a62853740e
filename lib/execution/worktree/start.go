package worktree

// This file determines the commits from which a new branch starts.

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// startState is the part of the state file that describes how the branch started.
type startState struct {
	BaseName string `json:"baseName,omitempty"` // the order's Worktree when the branch was created
	// StartCommit is where the branch was created, if BaseCommit is or was a merge that is not
	// on the branch: with PendingMerge or with upstream commits, including conflict markers.
	StartCommit string `json:"startCommit,omitempty"`
	// PendingMerge has the prerequisites that conflict with StartCommit, until the branch contains it.
	PendingMerge    string   `json:"pendingMerge,omitempty"`
	ConflictedPaths []string `json:"conflictedPaths,omitempty"` // the files that PendingMerge conflicts in
	// LastTip is the last tip of the branch that Convoy has seen the worktree at.
	LastTip string `json:"lastTip,omitempty"`
	// NextBase is a PendingMerge that has the target branch. It becomes BaseCommit once the branch contains it.
	NextBase string `json:"nextBase,omitempty"`
}

func (t *Tree) getStartCommit() string { return cmp.Or(t.StartCommit, t.BaseCommit) }

// resolveStart sets BaseCommit and the startState. BaseCommit must contain the source's subdirectory.
func (t *Tree) resolveStart(order *record.Order) error {
	commits, err := t.listStartCommits(order)
	if err != nil {
		return err
	}
	t.BaseName = order.Worktree
	if err := t.mergeStartCommits(commits); err != nil {
		return err
	}
	if err := t.inheritForkBase(order, commits); err != nil {
		return err
	}
	subdirectory := t.source.subdirectory
	if subdirectory == "" {
		return nil
	}
	treeHash, err := t.source.git.runQuery("rev-parse", "--quiet", "--verify", t.BaseCommit+":"+subdirectory)
	if err == nil && treeHash == "" {
		baseName := textutil.FormatOneLine(order.Worktree, 200)
		err = exitcode.Usage.Errorf("--worktree: %s is not in %s, so the worktree would not have it", subdirectory, baseName).
			Hintf("commit it first")
	}
	return err
}

// listStartCommits returns at least one commit: the work of the order's parent and
// prerequisites, or else its base.
func (t *Tree) listStartCommits(order *record.Order) (commits []string, err error) {
	sourceBranch := order.SourceBranch
	includesBase := false
	if order.ParentWorktree != "" && order.Worktree == record.DefaultBase {
		commit, err := t.snapshotParent(order.ParentWorktree)
		if err != nil {
			return nil, err
		}
		if commit != "" {
			commits = append(commits, commit)
		} else { // The parent was deleted with its branch, which is done after merging it.
			sourceBranch = ""
		}
	}
	for _, prerequisite := range order.Prerequisites {
		if prerequisite.Deleted {
			includesBase = true
			continue
		}
		commit, err := t.resolvePrerequisite(prerequisite, order.Host)
		if err != nil {
			return nil, err
		}
		if commit != "" {
			commits = append(commits, commit)
		}
	}
	if len(commits) > 0 && !includesBase {
		return commits, nil
	}
	baseCommit, err := t.source.ResolveBase(order.Worktree, sourceBranch)
	return slices.Insert(commits, 0, baseCommit), err
}

// resolvePrerequisite returns the tip of the prerequisite's branch, or "" if that is in another repository.
func (t *Tree) resolvePrerequisite(prerequisite record.Prerequisite, host string) (string, error) {
	if prerequisite.MergedInto != "" {
		return t.source.git.resolveCommit("refs/heads/" + prerequisite.MergedInto)
	}
	needed, err := loadTree(t.runner, prerequisite.WorktreeDir)
	if err != nil {
		return "", err
	}
	revisions := []string{prerequisite.Commit}
	switch {
	case needed.CommonDir == t.CommonDir && prerequisite.IgnoreTip:
	case needed.CommonDir == t.CommonDir:
		revisions = []string{needed.branchRef(), prerequisite.Commit}
	case needed.Branch != "":
		return "", nil
	}
	for _, revision := range slices.DeleteFunc(revisions, func(revision string) bool { return revision == "" }) {
		if commit, err := t.source.git.resolveCommit(revision); err != nil || commit != "" {
			return commit, err
		}
	}
	hint := "name a base with --worktree=BASE"
	if prerequisite.Host != host {
		hint = "fetch it from " + prerequisite.Host + ", or " + hint
	}
	return "", exitcode.Usage.Errorf("--needs %s: the repository at %s lacks its branch %s", prerequisite.Thread, t.SourceDir, prerequisite.Branch).
		Hintf("%s", hint)
}

// snapshotParent returns a commit with the work so far in the worktree at dir, or "" if that has
// been deleted. The parent may be running, so nothing in its worktree or index is changed.
func (t *Tree) snapshotParent(dir string) (string, error) {
	indexFile := t.Dir + ".index"
	parent, err := loadTree(useIndexFile(t.runner, indexFile), dir)
	if err != nil || parent.CommonDir != t.CommonDir {
		return "", err
	}
	if !parent.CheckedOut || !pathExists(parent.Dir) || parent.CurrentJob != JobTurn {
		return t.source.git.resolveCommit(parent.branchRef())
	}
	defer os.Remove(indexFile)
	_ = os.Remove(indexFile + ".lock") // a killed attempt may have left it
	if err := copyFile(parent.adminDir()+"/index", indexFile); err != nil {
		return "", err
	}
	changes, err := parent.listChanges()
	if err != nil {
		return "", err
	}
	changes, _, err = parent.separateWithheldFiles(changes)
	if err != nil {
		return "", err
	}
	if _, err := parent.stageFiles(changes); err != nil {
		return "", err
	}
	git := parent.worktreeGit()
	treeHash, err := git.runCommand("write-tree")
	if err != nil {
		return "", err
	}
	stdout, err := git.runCommand("log", "-1", "--no-show-signature", "--format=%H %T", "HEAD", "--")
	head, headTreeHash, _ := strings.Cut(stdout, " ")
	if err != nil || headTreeHash == treeHash {
		return head, err
	}
	return git.createCommit(treeHash, "Record the uncommitted work on "+parent.Branch, head)
}

// useIndexFile returns a Runner whose git commands use indexFile instead of the worktree's index.
func useIndexFile(runner Runner, indexFile string) Runner {
	return func(command Command) ([]byte, error) {
		command.Env = append(command.Env, "GIT_INDEX_FILE="+indexFile)
		return runner(command)
	}
}
