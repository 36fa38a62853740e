package spawn

// This file has the steps that handle a worktree's protected files.

import (
	"fmt"

	"convoy/lib/execution/worktree"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// maxListedFiles limits each list of protected files in a run-end.
const maxListedFiles = 1000

func (r *run) compareProtectedFiles() (*worktree.Protection, error) {
	check := r.Check
	if policy.IsCheck(r.GetPhase()) {
		check = r.start.Prompt // revertProtectedFiles may have changed r.Prompt
	}
	return r.tree.CompareProtectedFiles(&r.Order, check)
}

// revertProtectedFiles prepares the files and the command of a base-check.
func (r *run) revertProtectedFiles() error {
	if r.GetPhase() != record.PhaseBaseCheck {
		return nil
	}
	protection, err := r.compareProtectedFiles()
	if err != nil {
		return err
	}
	r.Prompt, err = r.tree.RevertProtectedFiles(protection)
	return err
}

// removeRestoredFiles begins to undo revertProtectedFiles. finalizeWorktree does the rest.
func (r *run) removeRestoredFiles() {
	if r.jobBegun && r.GetPhase() == record.PhaseBaseCheck && !r.isWorktreeLockLost() {
		r.failProtection(r.tree.RemoveRestoredFiles())
	}
}

// reportProtectedFiles adds the protected files that the branch changes to the run-end.
func (r *run) reportProtectedFiles() {
	isCheck := policy.IsCheck(r.GetPhase())
	if !r.jobBegun || r.NoProtect || r.start.Script && !isCheck {
		return
	}
	protection, err := r.compareProtectedFiles()
	if err != nil {
		r.failProtection(err)
		return
	}
	r.end.Commit = protection.Commit
	r.end.ProtectedFiles = protection.Files[:min(len(protection.Files), maxListedFiles)]
	if isCheck {
		r.end.UnacceptedFiles = protection.UnacceptedFiles[:min(len(protection.UnacceptedFiles), maxListedFiles)]
	}
}

// failProtection keeps the run from succeeding if err is not nil, because its work is then unverified.
func (r *run) failProtection(err error) {
	if err == nil || r.end.CommitError != nil {
		return
	}
	r.end.CommitError = newCommitFailure(r.start.Branch, err)
	r.end.CommitError.Message = fmt.Sprintf("verifying the protected files of %s: %v", r.start.Branch, err)
	if r.end.CommitError.Class == record.ClassPermanent { // which would count as a failed check
		r.end.CommitError.Class = record.ClassTransient
	}
}
