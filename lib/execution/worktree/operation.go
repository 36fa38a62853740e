package worktree

// This file finds the merge, rebase, cherry-pick, revert or git am that is in progress.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A headState is where the worktree's HEAD and its branch are, and what git is in the middle of.
type headState struct {
	tip  string // of the branch, or "" if it has been deleted
	head string
	// parents are the commits from which the next commit must descend so that none is lost.
	parents []string

	operation    string   // the git subcommand that is in progress, or ""
	operationRef string   // the ref that records it, if any
	incoming     []string // the commits that it applies
	// needsContinue says that the operation has steps left that a commit of the files would drop.
	needsContinue bool
}

// readHeadState asks git for the refs, because a reftable repository does not store them as files.
func (t *Tree) readHeadState() (headState, error) {
	names := []string{t.branchRef(), "HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH"}
	git := t.worktreeGit()
	git.stdin = []byte(strings.Join(names, "\n") + "\n")
	stdout, err := git.runCommand("cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return headState{}, err
	}
	commits := map[string]string{}
	for index, line := range strings.SplitN(stdout, "\n", len(names)) {
		if !strings.HasSuffix(line, " missing") {
			commits[names[index]] = line
		}
	}

	heads := headState{tip: commits[t.branchRef()], head: commits["HEAD"]}
	var mergeHeads []string
	switch {
	case pathExists(t.adminDir() + "/rebase-apply/applying"):
		heads.operation, heads.needsContinue = "am", true
	case pathExists(t.adminDir()+"/rebase-apply") || pathExists(t.adminDir()+"/rebase-merge"):
		heads.operation, heads.needsContinue = "rebase", true
	case commits["MERGE_HEAD"] != "":
		mergeHeads = strings.Fields(t.readAdminFile("MERGE_HEAD")) // a file with every ref format; an octopus merge has several lines
		heads.operation, heads.needsContinue = "merge", commits["MERGE_AUTOSTASH"] != ""
	case commits["CHERRY_PICK_HEAD"] != "":
		heads.operation, heads.operationRef = "cherry-pick", "CHERRY_PICK_HEAD"
	case commits["REVERT_HEAD"] != "":
		heads.operation, heads.operationRef = "revert", "REVERT_HEAD"
	}
	// The first line of the list is the step at which git stopped.
	if steps := strings.TrimSpace(t.readAdminFile("sequencer/todo")); strings.Contains(steps, "\n") {
		heads.needsContinue = true
		if strings.HasPrefix(steps, "revert") {
			heads.operation = cmp.Or(heads.operation, "revert")
		}
		heads.operation = cmp.Or(heads.operation, "cherry-pick")
	}
	heads.incoming = listDistinct(append([]string{commits[heads.operationRef]}, mergeHeads...))
	heads.parents = listDistinct(append([]string{heads.tip, heads.head}, mergeHeads...))
	if len(heads.parents) == 0 {
		heads.parents = []string{t.BaseCommit}
	}
	return heads, nil
}

// listDistinct returns the first occurrence of each hash that is not empty.
func listDistinct(hashes []string) (distinct []string) {
	for _, hash := range hashes {
		if hash != "" && !slices.Contains(distinct, hash) {
			distinct = append(distinct, hash)
		}
	}
	return distinct
}

// readAdminFile returns the content of a file in adminDir, or "" if there is none.
func (t *Tree) readAdminFile(name string) string {
	data, _ := os.ReadFile(filepath.Join(t.adminDir(), name))
	return string(data)
}

// clearOperation discards git's record of the operation in heads. It changes no file of the worktree.
func (t *Tree) clearOperation(heads headState) (err error) {
	if heads.operationRef != "" {
		_, err = t.worktreeGit().runCommand("update-ref", "--no-deref", "-d", heads.operationRef)
	}
	for _, name := range []string{"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "SQUASH_MSG", "rebase-merge", "rebase-apply", "sequencer"} {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(t.adminDir(), name)))
	}
	return err
}
