package spawn

// This file has the steps that give a turn the conflicts between its prerequisites' branches.

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

// beginPrerequisiteMerge starts the merge that the worktree's start has left pending, if any, and
// adds its conflicts to an agent's prompt. A script cannot be asked to resolve them, so its run fails.
func (r *run) beginPrerequisiteMerge() error {
	if !policy.IsAgent(r.GetPhase()) {
		return nil
	}
	if r.Upstream != nil {
		if err := r.tree.QueueUpstreamMerge(r.Upstream); err != nil {
			return err
		}
	}
	started, err := r.tree.BeginPendingMerge()
	if err != nil {
		return err
	}
	paths, err := r.tree.ListPendingConflicts()
	switch {
	case err != nil || len(paths) == 0:
		return err
	case r.Upstream != nil && r.GetPhase() == record.PhaseFix: // the feedback names the conflicts
	case !r.Runtime.Capabilities.Script:
		r.Prompt = policy.AppendMergeNotice(r.Prompt, paths)
	case started:
		failure := policy.NewPrerequisiteConflict(paths)
		failure.Message += "; resolve them in " + r.tree.Dir + ", and retry"
		return failure
	}
	return nil
}

// verifyPrerequisiteMerge fails a turn that has aborted the merge, or left its markers on the branch.
func (r *run) verifyPrerequisiteMerge() {
	if !r.jobBegun || r.end.CommitError != nil || !policy.IsAgent(r.GetPhase()) {
		return
	}
	paths, err := r.tree.ListPendingConflicts()
	if err != nil {
		r.end.CommitError = newCommitFailure(r.start.Branch, err)
	} else if len(paths) > 0 {
		r.end.CommitError = policy.NewPrerequisiteConflict(paths)
	}
}
