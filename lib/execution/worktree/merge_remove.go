package worktree

// This file removes the worktrees and branches of merged threads.

import (
	"errors"
	"fmt"
	"strings"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

// RemoveMergedWorktrees removes the worktree and branch of each merged thread in results, unless
// they hold other work. It sets each result's WorktreeRemoved, and its Why if there is more to say.
func (m *Merger) RemoveMergedWorktrees(results []record.MergeResult) error {
	branchByID := map[string]string{}
	for _, candidate := range m.batch.Candidates {
		branchByID[candidate.ThreadID] = candidate.Branch
	}
	tipByRef := map[string]string{}
	for index := range results {
		result := &results[index]
		if result.Result != record.MergeMerged {
			continue
		}
		tip, trashDir, err := m.removeMergedCheckout(result)
		switch {
		case err != nil:
			result.Why = "its worktree is kept: " + err.Error()
			continue
		case trashDir != "":
			result.Why = fmt.Sprintf("its ignored files stay in %s for %d days", trashDir, TrashDays)
		}
		result.WorktreeRemoved = true
		tipByRef["refs/heads/"+branchByID[result.ThreadID]] = tip
	}
	return m.deleteBranches(tipByRef)
}

// removeMergedCheckout removes everything of a thread except its branch. It returns the commit
// at which that branch holds no unmerged work.
func (m *Merger) removeMergedCheckout(result *record.MergeResult) (tip, trashDir string, err error) {
	dir, err := createParentDirectory(result.ThreadID)
	if err != nil {
		return "", "", err
	}
	release, err := supervise.AcquireScopeLock(GetLockScope(result.ThreadID))
	if errors.Is(err, supervise.ErrLockHeld) {
		return "", "", errors.New("a run is using it")
	}
	if err != nil {
		return "", "", err
	}
	defer release()
	t, err := loadTree(m.runner, dir)
	if err != nil || t.Branch == "" {
		return result.BranchCommit, "", err
	}
	// What the branch adds to the merged commit is all that is left to merge, also after a squash.
	t.BaseCommit = result.BranchCommit
	if err := t.checkNoUnmergedWork(); err != nil {
		return "", "", errors.Join(err, t.saveState())
	}
	if trashDir, err = t.moveIgnoredFilesToTrash(); err != nil {
		return "", trashDir, err
	}
	if err := t.removeCheckout(); err != nil {
		return "", trashDir, err
	}
	return m.branchTips[result.ThreadID], trashDir, t.removeSiblingFiles()
}

// deleteBranches deletes each branch of tipByRef that is at its tip and is not checked out. It
// takes all at once, because each command reads every worktree of the repository.
func (m *Merger) deleteBranches(tipByRef map[string]string) error {
	if len(tipByRef) == 0 {
		return nil
	}
	stdout, err := m.repositoryGit().runCommand("for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", "refs/heads")
	if err != nil {
		return err
	}
	var commands []string
	for line := range strings.SplitSeq(stdout, "\n") {
		fields := strings.Fields(line)
		if len(fields) == 2 && tipByRef[fields[0]] == fields[1] && fields[0] != m.targetRef() {
			commands = append(commands, "delete "+fields[0]+" "+fields[1])
		}
	}
	if len(commands) == 0 {
		return nil
	}
	_, err = m.runWithLines(commands, "update-ref", "--stdin")
	return err
}
