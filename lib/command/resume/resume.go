// Package resume implements convoy-resume, which ends the pause of threads or a queue.
package resume

import (
	"cmp"
	"context"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/queue/pausing"
	"convoy/lib/store"
)

type command struct {
	pausing.Flags
}

func (c *command) Run(ctx context.Context) error {
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	selection, err := c.SetPaused(ctx, db, cfg, false)
	if selection.Queue != "" {
		warnIfNoWorker(ctx, db, selection.Queue)
	}
	return cmp.Or(c.PrintSelection(ctx, db, selection), err)
}

// warnIfNoWorker is needed because a worker without -f exits during a pause.
// The queue is already resumed, so it ignores database errors.
func warnIfNoWorker(ctx context.Context, db *store.DB, name string) {
	queue, err := db.GetQueue(ctx, name)
	if err != nil || queue.Pending == 0 {
		return
	}
	workers, err := db.ListWorkers(ctx)
	if err == nil && !slices.ContainsFunc(workers, func(worker *store.WorkerStatus) bool { return worker.AcceptsQueue(name) }) {
		cli.PrintDiagnostic("no worker is running for this queue; start one with: convoy-work --queue %s", name)
	}
}

// Main runs convoy-resume and exits.
func Main() {
	cli.Main("convoy-resume", "Let paused threads, or a paused queue, start work again.", &command{})
}
