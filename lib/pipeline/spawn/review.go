package spawn

// This file has the steps that give a reviewer the change, and tie its verdict to that change.

import (
	"fmt"

	"convoy/lib/execution/worktree"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// prepareReview adds the branch's diff and its protected files to the prompt of a review.
func (r *run) prepareReview() (err error) {
	if !policy.IsReview(r.GetPhase()) {
		return nil
	}
	if r.reviewedCommit, err = r.tree.BeginReview(); err != nil {
		return err
	}
	protection := &worktree.Protection{}
	if !r.NoProtect {
		if protection, err = r.compareProtectedFiles(); err != nil {
			return err
		}
	}
	options := worktree.DiffOptions{MaxBytes: policy.GetReviewDiffLimit(r.Prompt), SkipBinary: true}
	patch, err := r.tree.Diff(r.tree.BaseCommit, r.reviewedCommit, options)
	if err != nil {
		return err
	}
	r.Prompt = policy.AppendReviewedChange(r.Prompt, patch, protection.Files)
	return nil
}

// verifyReviewedCommit fails a review during which a user moved the branch, so that it is repeated.
func (r *run) verifyReviewedCommit() {
	if r.reviewedCommit != "" && r.end.CommitError == nil && r.end.Commit != r.reviewedCommit {
		message := fmt.Sprintf("branch %s moved during its review", r.start.Branch)
		r.end.CommitError = &record.Failure{Class: record.ClassTransient, Message: message}
	}
}
