package store

// This file records which threads an agent has delegated, and enforces the limits on delegation.

import (
	"cmp"
	"context"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
)

// A Delegator is an agent that sends messages. It reaches only the threads that it has created,
// and to which no other sender has sent since. All delegators outside runs count as one.
type Delegator struct {
	Run string // any run of the thread in which the agent works, or ""
}

// delegation is the position of a thread in a policy.DelegationTree.
type delegation struct {
	isDelegated bool   // a Delegator has sent all of its messages
	parent      string // the id of the thread whose run created it, or ""
	root        string // the id of its tree's root, or "" if it is in no tree
}

// lockDelegatingThread returns the thread in which delegator works, or nil if it is outside a run.
func (tx *tx) lockDelegatingThread(delegator *Delegator) (*thread, error) {
	if delegator.Run == "" {
		return nil, nil
	}
	parent, _ := tx.lockRun(delegator.Run)
	switch {
	case parent == nil:
		return nil, exitcode.Usage.Errorf("run %s is not in this database, so its limits are unknown", sanitizeText(delegator.Run)).
			Hintf("start convoy-mcp with --db and the worker's database")
	case !parent.isLeased():
		return nil, exitcode.Conflict.Errorf("thread %s is no longer running, so it cannot delegate", parent.name)
	}
	return parent, nil
}

// checkDelegatedBy returns an error unless t belongs to the delegator in parent, which may be nil.
func (t *thread) checkDelegatedBy(parent *thread) error {
	if t.delegation.isDelegated && t.delegation.parent == cmp.Or(parent, &thread{}).id {
		return nil
	}
	return exitcode.Conflict.Errorf("thread %s has messages from another sender", t.name).
		Hintf("only threads that this caller has created can be continued or cancelled")
}

// CheckDelegatedThread returns an error unless delegator may change the thread called name.
func (db *DB) CheckDelegatedThread(ctx context.Context, delegator Delegator, name string) (*Thread, error) {
	return db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		parent, err := tx.lockDelegatingThread(&delegator)
		if err = cmp.Or(err, t.checkDelegatedBy(parent)); err != nil {
			tx.setError(err)
		}
	})
}

// admitDelegation returns an error unless delegator, which may be nil, may send to t. It changes t only in memory.
func (tx *tx) admitDelegation(t *thread, isNew bool, delegator *Delegator) error {
	if delegator == nil {
		return nil
	}
	parent, err := tx.lockDelegatingThread(delegator)
	if err == nil && !isNew {
		err = t.checkDelegatedBy(parent)
	}
	t.delegation.isDelegated = true
	if err != nil || parent == nil {
		return err
	}
	root := cmp.Or(parent.delegation.root, parent.id)
	tx.lockThread(root) // this serializes the sends of one tree
	tree := tx.loadDelegationTree(parent)
	if isNew {
		t.delegation.parent = parent.id
		t.delegation.root = root
		// With the limit among its settings, a runtime that reports no cost is rejected.
		t.settings.MaxCostUSD = tree.GetBudget(parent.id).MaxCostUSD
	}
	var messageCount int
	tx.queryRows(`SELECT COUNT(*) FROM threads t JOIN messages m ON m.thread = t.id
		WHERE t.delegation_root = $1 AND t.delegation_root <> '' AND t.id <> $1
		AND m.created >= COALESCE((SELECT MAX(created) FROM messages WHERE thread = $1), 0)`, root).scanOne(&messageCount)
	return tree.CheckDelegation(parent.id, messageCount)
}

// saveDelegation stores what follows from a message of delegator, which may be nil, to the stored thread t.
func (tx *tx) saveDelegation(t *thread, delegator *Delegator) {
	switch {
	case delegator == nil && t.delegation.isDelegated:
		tx.execSQL(`UPDATE threads SET delegated = FALSE WHERE id = $1`, t.id)
	case delegator != nil && delegator.Run != "":
		tx.execSQL(`UPDATE threads SET delegation_root = id WHERE id = $1`, t.delegation.root)
	}
}

// loadDelegationTree returns the tree of t. It takes t itself from memory, where its usage may be newer.
func (tx *tx) loadDelegationTree(t *thread) policy.DelegationTree {
	var members []*thread
	if t.delegation.root != "" {
		members = tx.queryThreads(`SELECT `+threadColumns+` FROM threads WHERE delegation_root = $1 AND delegation_root <> ''`, t.delegation.root)
	}
	tree := policy.DelegationTree{}
	for _, member := range append(members, t) {
		tree[member.id] = policy.DelegationNode{Parent: member.delegation.parent, Budget: member.getBudget()}
	}
	return tree
}

// loadSharedBudget returns the budget of t, with the limits and the usage of its delegation tree.
func (tx *tx) loadSharedBudget(t *thread) policy.Budget {
	if t.delegation.root == "" {
		return t.getBudget()
	}
	return tx.loadDelegationTree(t).GetBudget(t.id)
}

// addCostLimitToOrder tells the runtime what t may still spend, because some runtimes report cost only after a turn.
func (tx *tx) addCostLimitToOrder(order *ClaimedOrder, t *thread) {
	budget := tx.loadSharedBudget(t)
	order.SpentUSD = budget.Used.CostUSD
	if t.delegation.root != "" {
		order.MaxCostUSD = budget.MaxCostUSD
	}
}
