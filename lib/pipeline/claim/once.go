package claim

import (
	"context"
	"io"
	"time"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// ClaimOnce prints one order to out without registering a worker, so no control or lease record
// follows the order. It returns exitcode.NoResult if no thread is ready.
func ClaimOnce(ctx context.Context, db *store.DB, cfg *config.Config, flags Flags, out io.Writer) error {
	if flags.Follow || flags.Force || flags.StopAt != "" || flags.MaxCost != 0 || flags.MaxTokens != 0 {
		return exitcode.Usage.Errorf("--once registers no worker, so it cannot be used with -f, --force, --stop-at, --max-cost or --max-tokens")
	}
	worker, err := flags.buildWorker(cfg)
	if err != nil {
		return err
	}
	if _, err := db.Reap(ctx, ""); err != nil {
		return err
	}
	claimStartedAt := time.Now()
	claimed, err := db.Claim(ctx, worker, nil, 1)
	if err != nil {
		return err
	}
	if len(claimed) == 0 {
		return exitcode.NoResult
	}
	order := completeOrder(ctx, db, cfg, worker, &claimed[0])
	setLocalExpiry(ctx, db, order, claimStartedAt)
	writer := record.NewWriter(out)
	writer.Write(order)
	return writer.Flush()
}
