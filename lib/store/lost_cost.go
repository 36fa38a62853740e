package store

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

// markCostIncomplete records that the cost of r, whose own run-end never arrived, is a lower
// bound. It does nothing for a script, a check, or a run that has no stored record.
func (tx *tx) markCostIncomplete(t *thread, r *run) {
	if r.position == (RecordPosition{}) || policy.IsCheck(r.phase) || r.runtime == record.ShellRuntime {
		return
	}
	if m := tx.findFirstMessage(t, record.StateStreaming); m == nil || !m.isScript {
		tx.recordUsage(t, r, &record.Usage{CostIncomplete: true})
	}
}
