package store

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

func (t *thread) getBudget() policy.Budget {
	return policy.Budget{MaxTokens: t.settings.MaxTokens, MaxCostUSD: t.settings.MaxCostUSD, Used: t.usage}
}

// recordUsage adds to r, its thread and its worker the part of total that is not counted yet.
// Total is the run's usage so far, or nil.
func (tx *tx) recordUsage(t *thread, r *run, total *record.Usage) {
	if total == nil {
		return
	}
	increase := total.Subtract(r.usage)
	if increase == (record.Usage{}) {
		return
	}
	r.usage = r.usage.Add(increase)
	t.usage = t.usage.Add(increase)
	tx.execSQL(`UPDATE workers SET tokens = tokens + $2, cost = cost + $3 WHERE id = $1`, r.worker, increase.TotalTokens(), increase.CostUSD)
	tx.notifyOnCommit(QueueTopic)
}
