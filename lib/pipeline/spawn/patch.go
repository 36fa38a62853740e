package spawn

// This file emits the patch of a thread's branch, which the store keeps for convoy-diff.

import (
	"fmt"

	"convoy/lib/execution/worktree"
	"convoy/lib/record"
)

// emitPatch emits the patch of the branch that finalizeWorktree has measured, unless it is
// empty or the store has it. A failure does not fail the run, and the next run tries again.
func (r *run) emitPatch() {
	branch := r.end.BranchState
	if r.tree == nil || branch.Commit == "" || branch.HasNoChanges() || r.StoredPatch == record.FormatRevisionRange(branch.Base, branch.Commit) {
		return
	}
	options := worktree.DiffOptions{MaxBytes: record.MaxPatchBytes}
	if secrets := r.redaction.secrets; secrets != nil {
		options.Redact = secrets.RedactText
	}
	patch, err := r.tree.Diff(branch.Base, branch.Commit, options)
	if err != nil {
		r.emitSetupOutput(fmt.Appendf(nil, "cannot make the patch of %s: %v\n", r.tree.Branch, err))
		return
	}
	r.emitRunStart()
	patch.Head = r.allocateHead(record.KindPatch)
	r.emitRecord(patch)
}
