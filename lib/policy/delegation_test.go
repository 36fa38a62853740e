package policy

import (
	"testing"

	"convoy/lib/record"
)

func TestDelegationTreeSelectsTightestLimits(t *testing.T) {
	used := record.Usage{InputTokens: 10, CostUSD: 1}
	tree := DelegationTree{
		"root":       {Budget: Budget{MaxTokens: 100, MaxCostUSD: 5, Used: used}},
		"child":      {Parent: "root", Budget: Budget{MaxTokens: 30, MaxCostUSD: 5, Used: used}},
		"sibling":    {Parent: "root", Budget: Budget{Used: used}},
		"grandchild": {Parent: "child", Budget: Budget{Used: used}},
	}
	rootBudget := Budget{MaxTokens: 100, MaxCostUSD: 5, Used: record.Usage{InputTokens: 40, CostUSD: 4}}
	childBudget := Budget{MaxTokens: 30, MaxCostUSD: 5, Used: record.Usage{InputTokens: 20, CostUSD: 4}}
	for id, expected := range map[string]Budget{"root": rootBudget, "sibling": rootBudget, "child": childBudget, "grandchild": childBudget} {
		if actual := tree.GetBudget(id); actual != expected {
			t.Errorf("%s: expected %+v, actual %+v", id, expected, actual)
		}
	}
}
