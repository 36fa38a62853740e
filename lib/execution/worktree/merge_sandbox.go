package worktree

// This file decides whether a merge run is sandboxed, and confines its git commands in the user's
// checkouts. The scripts of filters and merge drivers there are among the files that it updates.

import (
	"slices"

	"convoy/lib/execution/sandbox"
	"convoy/lib/record"
)

// mergeSandbox is the part of a Merger that concerns the sandbox. Unlike the Tree's state, it outlasts CheckOutCommit.
type mergeSandbox struct {
	isSandboxed  bool
	secretMounts []sandbox.Mount
	gitSandboxes map[sandbox.Mount]*gitSandbox // by the mount of the checkout
}

// IsMergeSandboxed reports whether the merge run of order needs a sandbox. If a worker has imposed
// one on a candidate, only the state file of that candidate's worktree records it.
func IsMergeSandboxed(order *record.Order) bool {
	return order.Sandbox ||
		slices.ContainsFunc(order.Batch.Checks, func(check record.MergeCheck) bool { return check.Sandbox }) ||
		slices.ContainsFunc(order.Batch.Candidates, func(candidate record.MergeCandidate) bool {
			t, err := loadTree(nil, getWorktreePath(candidate.ThreadID))
			return err != nil || t.Sandboxed
		})
}

// confineCheckoutGit returns git, a client for checkout, with its filters and merge drivers in a sandbox.
func (m *Merger) confineCheckoutGit(git gitClient, checkout sandbox.Mount) gitClient {
	if m.gitSandboxes[checkout] == nil {
		m.gitSandboxes[checkout] = &gitSandbox{git: git, listMounts: func() []sandbox.Mount { return m.listDriverMounts(checkout, m.secretMounts) }}
	}
	git.sandbox = m.gitSandboxes[checkout]
	return git
}

// mergeTreeGit returns the client for mergeTrees. A merge driver writes its result to a temporary
// file that git creates in the root of the checkout, so that directory must be writable.
func (m *Merger) mergeTreeGit() gitClient {
	if !m.isSandboxed {
		return m.source.git
	}
	return m.confineCheckoutGit(m.source.git, sandbox.Mount{Path: m.source.rootDir, Access: sandbox.Writable})
}
