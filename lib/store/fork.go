package store

// A fork stores only a reference to its source thread. Its first run branches the worktree and
// the session, and nothing in the source is changed.

import (
	"slices"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// maxForkDepth limits the ancestors whose history a summary includes.
const maxForkDepth = 100

// A ForkPoint is the state of a source thread from which a fork continues. The threads table stores it as JSON.
type ForkPoint struct {
	ThreadID string              `json:"threadId"`
	Seq      int64               `json:"seq"` // of the source's last event that the fork inherits
	Branch   record.Prerequisite `json:"branch"`
}

// beginFork makes t, which is not stored yet, a fork of the thread that draft names. If that
// thread is running or has yet to run, it returns its id, which the message then needs.
func (tx *tx) beginFork(t *thread, isNew bool, draft *Draft) (needs []string, err error) {
	if !isNew {
		return nil, exitcode.Conflict.Errorf("--fork begins a new thread, but thread %s exists", t.name).Hintf("give -t another name, or omit --fork")
	}
	source := tx.lockThreadByName(draft.Fork)
	switch {
	case source == nil:
		return nil, newThreadNotFoundError(draft.Fork)
	case draft.Host != "" && draft.Host != source.host && source.checkout.Branch != "":
		return nil, exitcode.Usage.Errorf("thread %s has its branch on %s, so its fork cannot run on %s", source.name, source.host, draft.Host)
	}
	t.settings = source.settings
	t.settings.Merge = nil // a fork is an alternative to its source, so it is merged only on request
	t.env = source.env
	t.queue = source.queue
	t.priority = source.priority
	t.setForkPoint(source)
	if source.isLeased() || !source.isFinished() && !tx.hasRows(`SELECT 1 FROM runs WHERE thread = $1`, source.id) {
		needs = []string{source.id}
	}
	return needs, nil
}

// setForkPoint makes t continue from the current state of source.
func (t *thread) setForkPoint(source *thread) {
	t.fork = &ForkPoint{ThreadID: source.id, Seq: source.seq, Branch: record.Prerequisite{
		Thread:   source.name,
		Host:     source.host,
		Checkout: source.checkout,
		Commit:   source.branchState.Commit,
		ForkBase: source.branchState.Base,
	}}
	t.acceptedCommit = source.acceptedCommit
	if !t.pinned {
		t.host = source.host
		t.pinned = source.pinned
	}
}

// advanceForkPoint moves the fork point of t to the end of succeeded, if t is a fork that has waited for it.
func (tx *tx) advanceForkPoint(t, succeeded *thread) {
	if t.fork != nil && t.fork.ThreadID == succeeded.id && !tx.hasRows(`SELECT 1 FROM runs WHERE thread = $1`, t.id) {
		t.setForkPoint(succeeded)
	}
}

func (t *thread) hasForkBranch() bool { return t.fork != nil && t.fork.Branch.Branch != "" }

// hasSourceAdvanced reports whether the source's agent has run since the fork point.
func (tx *tx) hasSourceAdvanced(fork *ForkPoint) bool {
	return tx.hasRows(`SELECT 1 FROM runs WHERE thread = $1 AND after_seq >= $2 AND phase IN `+agentPhasesSQL, fork.ThreadID, fork.Seq)
}

// addForkBranch returns prerequisites with the branch of the source of t, if it has one, as the first.
func (tx *tx) addForkBranch(t *thread, prerequisites []record.Prerequisite) []record.Prerequisite {
	if !t.hasForkBranch() {
		return prerequisites
	}
	branch := t.fork.Branch
	branch.IgnoreTip = branch.Commit != "" && tx.hasSourceAdvanced(t.fork)
	others := slices.DeleteFunc(prerequisites, func(other record.Prerequisite) bool { return other.Thread == branch.Thread })
	return slices.Insert(others, 0, branch)
}

// addForkToOrder adds the history that t inherits. If t has no conversation of its own yet, and the
// source's session still ends at the fork point, it also offers that session to be forked.
func (tx *tx) addForkToOrder(order *ClaimedOrder, t *thread, r *run, first *message) {
	if t.fork == nil || first.isScript {
		return
	}
	order.NeedsSummary = order.NeedsSummary || t.lastRuntime == ""
	if !order.NeedsSummary {
		return
	}
	for fork := t.fork; fork != nil && len(order.Ancestors) < maxForkDepth; {
		ancestor := *fork
		fork = nil
		if !tx.queryRows(`SELECT fork FROM threads WHERE id = $1`, ancestor.ThreadID).scanOne(jsonColumn{&fork}) {
			warning := "thread " + ancestor.Branch.Thread + " was deleted, so this fork lacks its conversation"
			tx.logEvent(t, "", &record.Event{Head: record.Head{Kind: record.KindWarning}, Code: "fork-source-deleted", Message: warning})
			break
		}
		order.Ancestors = slices.Insert(order.Ancestors, 0, ancestor)
	}
	if t.lastRuntime == "" && !first.isFresh && !tx.hasSourceAdvanced(t.fork) {
		source := &order.ForkableSession
		tx.queryRows(`SELECT s.id, s.usage FROM sessions s JOIN threads t ON t.id = s.thread AND t.last_runtime = s.runtime
			WHERE s.thread = $1 AND s.runtime = $2 AND s.host IN ('', $3)`, t.fork.ThreadID, r.runtime, r.host).
			scanOne(&source.ID, jsonColumn{&source.Usage})
	}
}

// abandonSourceSession makes the next run of t, whose run r found no session to fork, use a
// summary. It reports whether t is a fork that would otherwise try that session again.
func (t *thread) abandonSourceSession(r *run) bool {
	if t.fork == nil || t.lastRuntime != "" {
		return false
	}
	t.lastRuntime = r.runtime
	return true
}
