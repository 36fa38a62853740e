package store

// The needs table has a row for each prerequisite (--needs) of a message, until that prerequisite succeeds.

import (
	"context"
	"slices"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// lockDependencyGraph serializes the transactions that add prerequisites. Two transactions
// that lock no thread in common could otherwise each add one half of a cycle.
func (tx *tx) lockDependencyGraph() {
	tx.queryRows(`SELECT version FROM convoy FOR UPDATE`).scanOne(new(int))
}

// resolvePrerequisites returns the threads that match names, which may be globs.
// It returns an error for an unknown name, and for a cycle through t.
func (tx *tx) resolvePrerequisites(t *thread, names []string) (prerequisites []*thread, err error) {
	isUnmetByID := map[string]bool{}
	hasUnmet := false
	for _, name := range names {
		matches := tx.lockMatchingThreads(name)
		if IsGlob(name) {
			matches = slices.DeleteFunc(matches, func(match *thread) bool { return match.id == t.id })
		}
		if len(matches) == 0 {
			return nil, exitcode.NoResult.Errorf("--needs %s: no such thread", textutil.FormatOneLine(name, maxNameBytes)).
				Hintf("send the prerequisite first; convoy-ls lists the threads")
		}
		for _, match := range matches {
			if match.id == t.id {
				return nil, exitcode.Usage.Errorf("thread %s cannot need itself", t.name)
			}
			if _, isListed := isUnmetByID[match.id]; !isListed {
				isUnmetByID[match.id] = !match.hasSucceeded()
				hasUnmet = hasUnmet || !match.hasSucceeded()
				prerequisites = append(prerequisites, match)
			}
		}
	}
	if !hasUnmet {
		return prerequisites, nil
	}
	dependents := tx.queryRows(`WITH RECURSIVE dependents (id) AS (
			SELECT thread FROM needs WHERE prerequisite = $1
			UNION SELECT needs.thread FROM needs JOIN dependents ON needs.prerequisite = dependents.id)
		SELECT id FROM dependents`, t.id).collectStrings()
	for _, id := range dependents {
		if isUnmetByID[id] {
			var name string
			tx.queryRows(`SELECT name FROM threads WHERE id = $1`, id).scanOne(&name)
			return nil, exitcode.Usage.Errorf("--needs makes a cycle: %s already waits for %s", name, t.name)
		}
	}
	return prerequisites, nil
}

// applyDraftConfig is applyConfig for draft, which needs prerequisites.
func (t *thread) applyDraftConfig(isNew bool, draft *Draft, prerequisites []*thread) (isScript bool, err error) {
	return t.applyConfig(isNew, func(config *ThreadConfig) error {
		// An earlier message that is still queued creates the worktree first.
		config.HasWorktree = config.HasWorktree || t.settings.Worktree != "" && !t.isFinished()
		config.prerequisites = prerequisites
		return draft.Configure(config)
	})
}

// MayStartFromPrerequisite reports whether base can mean the branch of a thread that the new message needs.
func (c *ThreadConfig) MayStartFromPrerequisite(base string) bool {
	return slices.ContainsFunc(c.prerequisites, func(needed *thread) bool {
		return base == record.DefaultBase || policy.IsThreadBranch(base, needed.name, needed.checkout.Branch)
	})
}

// insertPrerequisites stores the prerequisites of m, a new message of t.
func (tx *tx) insertPrerequisites(t *thread, m *message, prerequisites []*thread) {
	var ids []string
	for _, needed := range prerequisites {
		ids = append(ids, needed.id)
		if !needed.hasSucceeded() {
			m.hasPrerequisites = true
			tx.execSQL(`INSERT INTO needs VALUES ($1, $2, $3)`, t.id, m.id, needed.id)
		}
	}
	if len(ids) > 0 { // also without a worktree, because convoy-edit can add one
		tx.execSQL(`UPDATE messages SET prerequisites = $2 WHERE id = $1`, m.id, jsonColumn{&ids})
	}
}

// lockMatchingThreads locks the threads that match a name, id or glob. It loads only their id, name, state, outcome and branch.
func (tx *tx) lockMatchingThreads(name string) []*thread {
	condition := `name = $1 OR id = $1`
	argument := sanitizeText(name)
	if IsGlob(name) {
		condition = `NOT is_internal AND name LIKE $1 ESCAPE '\'`
		argument = toLikePattern(name)
	}
	rows := tx.queryRows(`SELECT id, name, state, outcome, branch FROM threads WHERE `+condition+` ORDER BY name FOR UPDATE`, argument)
	return collectRows(rows, func(t *thread) []any { return []any{&t.id, &t.name, &t.state, &t.outcome, &t.checkout.Branch} })
}

// releaseDependents removes t, which has succeeded, from the prerequisites of other threads, and reschedules them.
func (tx *tx) releaseDependents(t *thread) {
	ids := tx.queryRows(`SELECT DISTINCT thread FROM needs WHERE prerequisite = $1 ORDER BY thread`, t.id).collectStrings()
	if len(ids) > 0 {
		tx.saveThread(t) // scheduling a dependent reads the host and the branch of t
	}
	for _, id := range ids {
		if dependent := tx.lockThread(id); dependent != nil {
			tx.execSQL(`DELETE FROM needs WHERE thread = $1 AND prerequisite = $2`, id, t.id)
			tx.advanceForkPoint(dependent, t)
			tx.rescheduleAndSave(dependent)
		}
	}
}

// FindDependentThread returns the name of a thread that waits for the thread with this id, or "".
func (db *DB) FindDependentThread(ctx context.Context, id string) (name string, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		tx.queryRows(`SELECT t.name FROM needs n JOIN messages m ON m.id = n.message JOIN threads t ON t.id = n.thread
			WHERE n.prerequisite = $1 AND m.state = 'pending' ORDER BY t.id LIMIT 1`, id).scanOne(&name)
	})
	return name, err
}
