package store

// A message that may create a worktree keeps the ids of all of its prerequisites, also after
// they have succeeded, because the worktree starts from their branches.

import (
	"slices"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// lacksWorktree reports whether a run of m would create the worktree of t.
func (t *thread) lacksWorktree(m *message) bool {
	return m.settings.Worktree != "" && t.checkout.WorktreeDir == ""
}

// listPrerequisiteBranches returns the prerequisites from whose branches a run of m, the next
// message of t, would create the worktree. It omits those that were sent in another repository.
func (tx *tx) listPrerequisiteBranches(t *thread, m *message) (prerequisites []record.Prerequisite) {
	if !t.lacksWorktree(m) {
		return nil
	}
	// A message that failed before it created the worktree passes its prerequisites on.
	rows := tx.queryRows(`SELECT prerequisites FROM messages WHERE thread = $1 AND state = 'failed'
		UNION ALL SELECT prerequisites FROM messages WHERE id = $2`, t.id, m.id)
	var ids []string
	for _, messageIDs := range collectRows(rows, func(ids *[]string) []any { return []any{jsonColumn{ids}} }) {
		ids = append(ids, *messageIDs...)
	}
	slices.Sort(ids)
	base := m.settings.Worktree
	for _, id := range slices.Compact(ids) {
		needed := tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE id = $1`, id)
		switch {
		case needed == nil:
			if base == record.DefaultBase {
				prerequisites = append(prerequisites, record.Prerequisite{Deleted: true})
			}
		case needed.checkout.Branch == "" && needed.mergedInto == "" || isOtherRepository(needed.settings.Repository, m.settings.Repository):
		case base == record.DefaultBase || policy.IsThreadBranch(base, needed.name, needed.checkout.Branch):
			prerequisites = append(prerequisites, record.Prerequisite{
				Thread:     needed.name,
				Host:       needed.host,
				Checkout:   needed.checkout,
				Commit:     needed.branchState.Commit,
				MergedInto: needed.mergedInto,
			})
		}
	}
	return tx.addForkBranch(t, prerequisites)
}

// isOtherRepository reports whether both repositories are known, and differ.
func isOtherRepository(first, second string) bool {
	return first != "" && second != "" && first != second
}

// pinToPrerequisiteHost pins t, whose next message is m, to the host of the branches that it starts from.
func (tx *tx) pinToPrerequisiteHost(t *thread, m *message) {
	if t.pinned || m.hasPrerequisites {
		return
	}
	for _, prerequisite := range tx.listPrerequisiteBranches(t, m) {
		if prerequisite.Host != "" {
			t.host = prerequisite.Host
			t.pinned = true
			return
		}
	}
}
