package policy

// This file limits the work that runs delegate. A delegation tree is a thread that no run has
// created, which is its root, and all threads that its runs and their descendants have created.

import (
	"slices"

	"convoy/lib/exitcode"
)

const (
	// MaxDelegationDepth is the maximum number of ancestors of a thread.
	MaxDelegationDepth = 2
	// MaxDelegatedMessages limits the messages that a tree delegates after the last message to its root.
	MaxDelegatedMessages = 20
)

// A DelegationNode is a thread of a delegation tree.
type DelegationNode struct {
	Parent string // the id of the thread whose run created it, or ""
	Budget Budget // its own limits and usage
}

// A DelegationTree has the threads of one tree, by id.
type DelegationTree map[string]DelegationNode

// listLineage returns id followed by the ids of its ancestors.
func (tree DelegationTree) listLineage(id string) (lineage []string) {
	for ; id != "" && len(lineage) <= MaxDelegationDepth; id = tree[id].Parent {
		lineage = append(lineage, id)
	}
	return lineage
}

// CheckDelegation returns an error unless the thread parentID may delegate another message,
// after its tree has delegated messageCount of them.
func (tree DelegationTree) CheckDelegation(parentID string, messageCount int) error {
	const hint = "do the task in this thread"
	if len(tree.listLineage(parentID)) > MaxDelegationDepth {
		return exitcode.Conflict.Errorf("the delegation depth is limited to %d", MaxDelegationDepth).Hintf(hint)
	}
	if messageCount >= MaxDelegatedMessages {
		return exitcode.Conflict.Errorf("the limit of %d delegated messages is reached", MaxDelegatedMessages).Hintf(hint)
	}
	if overrun := tree.GetBudget(parentID).FindOverrun(); overrun != nil {
		return exitcode.Conflict.Errorf("%s", overrun.Message)
	}
	return nil
}

// GetBudget returns the budget that applies to the thread id. The limits of each thread cover its
// descendants too, so for tokens and for cost this is the limit in its lineage with the least left.
func (tree DelegationTree) GetBudget(id string) (tightest Budget) {
	for _, ancestorID := range tree.listLineage(id) {
		b := tree.sumSubtree(ancestorID)
		if tightest.MaxTokens == 0 || b.MaxTokens > 0 && b.MaxTokens-b.Used.TotalTokens() < tightest.MaxTokens-tightest.Used.TotalTokens() {
			tightest.MaxTokens = b.MaxTokens
			tightest.Used.InputTokens = b.Used.InputTokens
			tightest.Used.OutputTokens = b.Used.OutputTokens
		}
		if tightest.MaxCostUSD == 0 || b.MaxCostUSD > 0 && b.MaxCostUSD-b.Used.CostUSD < tightest.MaxCostUSD-tightest.Used.CostUSD {
			tightest.MaxCostUSD = b.MaxCostUSD
			tightest.Used.CostUSD = b.Used.CostUSD
		}
	}
	return tightest
}

// sumSubtree returns the limits of the thread id, with the usage of it and its descendants.
func (tree DelegationTree) sumSubtree(id string) Budget {
	budget := tree[id].Budget
	for otherID, other := range tree {
		if otherID != id && slices.Contains(tree.listLineage(otherID), id) {
			budget.Used = budget.Used.Add(other.Budget.Used)
		}
	}
	return budget
}
