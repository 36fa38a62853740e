package spawn

// This file keeps an agent in a worktree from editing the source checkout: it denies such a
// request, and fails the run if the agent made the edit without one.

import (
	"fmt"

	"convoy/lib/execution/sourceguard"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// startSourceGuard begins to follow the tool calls of the agent for job, if it runs in a worktree.
func (r *run) startSourceGuard(job adapter.Job) {
	if r.tree != nil && !r.Runtime.PlainTextOutput {
		directories := sourceguard.Directories{SourceDir: r.tree.SourceDir, WorktreeDir: r.tree.Dir, WorkDir: r.Cwd}
		r.sourceGuard = sourceguard.New(directories, job.Getenv)
	}
}

// guardSourceCheckout passes event to the guard. It returns a denial if event is a request to edit
// the source checkout, and otherwise nil.
func (r *run) guardSourceCheckout(event *record.Event) *record.Control {
	if r.sourceGuard == nil {
		return nil
	}
	r.sourceGuard.ObserveEvent(event)
	if event.Kind != record.KindApprovalRequest || !r.sourceGuard.IsSourceEdit(*event) {
		return nil
	}
	r.sourceGuard.DiscardCall(event.ToolCallID)
	return &record.Control{
		ApprovalID: event.ApprovalID,
		Verdict:    record.Verdict{Decision: record.DecisionDeny, By: record.ByMode},
		Text:       policy.FormatSourceEditDenial(r.tree.SourceDir, r.tree.Dir),
	}
}

// checkSourceCheckout fails the run if its agent edited the source checkout, unless a user
// cancelled it. The failure replaces one that would be retried, because the edit remains.
func (r *run) checkSourceCheckout() {
	if r.sourceGuard == nil || r.end.Why == record.WhyUser {
		return
	}
	paths, err := r.sourceGuard.ListEditedPaths(r.tree.ListSourceFiles)
	if err != nil {
		r.emitSetupOutput(fmt.Appendf(nil, "the source checkout %s was not checked for edits: %v\n", r.tree.SourceDir, err))
	}
	if len(paths) > 0 {
		r.end.Error = policy.NewOutsideWorktreeFailure(paths)
	}
}
