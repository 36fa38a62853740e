package policy

import (
	"fmt"

	"convoy/lib/record"
)

// A Budget is a thread's limits and its usage so far. A limit of 0 is no limit.
type Budget struct {
	MaxTokens  int64
	MaxCostUSD float64
	Used       record.Usage
}

// FindOverrun returns the failure of a thread whose usage has reached a limit, or nil.
func (b Budget) FindOverrun() *record.Failure {
	var amount, flag string
	switch {
	case b.MaxTokens > 0 && b.Used.TotalTokens() >= b.MaxTokens:
		amount = fmt.Sprintf("%d of %d tokens", b.Used.TotalTokens(), b.MaxTokens)
		flag = "--max-tokens"
	case b.MaxCostUSD > 0 && b.Used.CostUSD >= b.MaxCostUSD:
		amount = fmt.Sprintf("$%.4g of $%.4g", b.Used.CostUSD, b.MaxCostUSD)
		flag = "--max-cost"
	default:
		return nil
	}
	return &record.Failure{
		Class:   record.ClassPermanent,
		Code:    record.WhyBudget,
		Message: fmt.Sprintf("the budget is spent: %s; convoy-retry %s raises it", amount, flag),
	}
}

// CheckBeforeRun returns the failure that prevents a run of phase from starting, or nil.
// A check costs nothing, so work that used up the budget can still be completed.
func (b Budget) CheckBeforeRun(phase record.Phase) *record.Failure {
	if IsCheck(phase) {
		return nil
	}
	return b.FindOverrun()
}
