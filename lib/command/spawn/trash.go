package spawn

// This file expires the trash of removed worktrees. Spawn is the stage that runs on their host.

import (
	"context"
	"time"

	"convoy/lib/cli"
	"convoy/lib/execution/worktree"
)

const trashExpiryInterval = time.Hour

// startTrashExpiry deletes expired trash in the background, at once and every trashExpiryInterval.
// stop waits for a deletion in progress, which only the cancellation of ctx interrupts.
func startTrashExpiry(ctx context.Context) (stop func()) {
	stopRequests := make(chan struct{})
	go func() {
		ticks := time.Tick(trashExpiryInterval)
		for {
			if err := worktree.DeleteExpiredTrash(ctx); err != nil && ctx.Err() == nil {
				cli.PrintDiagnostic("deleting expired trash: %v", err)
			}
			select {
			case <-ticks:
			case <-stopRequests:
				return
			}
		}
	}()
	return func() { stopRequests <- struct{}{} }
}
