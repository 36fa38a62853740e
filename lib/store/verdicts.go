package store

import (
	"context"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// CheckVerdicts maps each check phase to the policy.GetCheckVerdict of its last run.
type CheckVerdicts map[record.Phase]string

// ListCheckVerdicts returns the verdicts of the threads that match filter, by thread id. It omits
// the checks that precede a thread's last turn or fix, because those tested older work.
func (db *DB) ListCheckVerdicts(ctx context.Context, filter Filter) (verdicts map[string]CheckVerdicts, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		verdicts = map[string]CheckVerdicts{}
		where, args := filter.buildWhereClause(tx, "t.state", "t.updated")
		var threadID string
		var phase record.Phase
		var end *record.RunEnd
		tx.queryRows(`SELECT t.id, r.phase, r.run_end FROM threads t CROSS JOIN runs r `+where+`
			AND r.thread = t.id AND r.phase IN ('check', 'base-check') AND r.after_seq >= COALESCE((SELECT l.after_seq FROM runs l
				WHERE l.thread = t.id AND l.phase IN ('turn', 'fix') AND l.retracted = 0 ORDER BY l.created DESC LIMIT 1), 0)
			ORDER BY r.after_seq`, args...).
			scanEach([]any{&threadID, &phase, jsonColumn{&end}}, func() bool {
				if verdicts[threadID] == nil {
					verdicts[threadID] = CheckVerdicts{}
				}
				verdicts[threadID][phase] = ""
				if end != nil {
					verdicts[threadID][phase] = policy.GetCheckVerdict(end)
				}
				end = nil // scanning null would keep it
				return true
			})
	})
	return verdicts, err
}
