package store

import (
	"context"

	"convoy/lib/record"
)

// usageBucketMs is 15 minutes. In every time zone, a day starts at a multiple of it.
const usageBucketMs = `900000`

// A UsageBucket is the usage of one runtime's runs that started within the 15 minutes from At.
type UsageBucket struct {
	At      record.Time
	Runtime string
	Runs    int
	Usage   record.Usage
}

func (b *UsageBucket) getFields() []any {
	return []any{&b.At, &b.Runtime, &b.Runs, &b.Usage.InputTokens, &b.Usage.CachedInputTokens, &b.Usage.OutputTokens, &b.Usage.CostUSD,
		&b.Usage.CostIncomplete}
}

// ListUsage sums the usage of the runs that started at or after since, oldest bucket first.
// It includes retracted runs and those of deleted threads, because they were billed too.
func (db *DB) ListUsage(ctx context.Context, since record.Time) (buckets []*UsageBucket, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		rows := tx.queryRows(`SELECT created / `+usageBucketMs+` * `+usageBucketMs+`, runtime, COUNT(*), CAST(SUM(input_tokens) AS BIGINT),
				CAST(SUM(cached_tokens) AS BIGINT), CAST(SUM(output_tokens) AS BIGINT), SUM(cost),
				COUNT(*) FILTER (WHERE cost_incomplete) > 0
			FROM (SELECT `+runUsageColumns+` FROM runs UNION ALL SELECT `+runUsageColumns+` FROM deleted_runs) AS all_runs
			WHERE created >= $1 GROUP BY 1, 2 ORDER BY 1, 2`, since)
		buckets = collectRows(rows, (*UsageBucket).getFields)
	})
	return buckets, err
}
