// Package pause implements convoy-pause, which keeps threads or a queue from starting work.
package pause

import (
	"cmp"
	"context"
	"os"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/queue/pausing"
	"convoy/lib/store"
)

type command struct {
	Wait bool `help:"Wait until the work that is running has finished."`
	pausing.Flags
}

func (c *command) Run(ctx context.Context) error {
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	selection, pauseErr := c.SetPaused(ctx, db, cfg, true)
	if c.Wait {
		if err := waitUntilReleased(cli.NotifyOnShutdown(ctx), db, selection); err != nil {
			return err
		}
		for index, thread := range selection.Threads {
			if current, err := db.GetThread(ctx, thread.Thread); err == nil { // it may have been deleted
				selection.Threads[index] = current
			}
		}
	}
	return cmp.Or(c.PrintSelection(ctx, db, selection), pauseErr)
}

// waitUntilReleased waits until no selected thread is leased, except for the one whose run
// executes this command. It also reaps, because the last worker may have died with a lease.
func waitUntilReleased(ctx context.Context, db *store.DB, selection pausing.Selection) error {
	return db.WatchTopic(ctx, store.QueueTopic, func() (done bool, err error) {
		if _, err := db.Reap(ctx, ""); err != nil {
			return false, err
		}
		queueByThread, err := db.ListLeasedThreads(ctx, os.Getenv("CONVOY_RUN"))
		if err != nil {
			return false, err
		}
		for _, queue := range queueByThread {
			if queue == selection.Queue {
				return false, nil
			}
		}
		isLeased := func(thread *store.Thread) bool { return queueByThread[thread.Thread] != "" }
		return !slices.ContainsFunc(selection.Threads, isLeased), nil
	})
}

// Main runs convoy-pause and exits.
func Main() {
	cli.Main("convoy-pause", "Keep threads, or a whole queue, from starting work. What is running finishes.", &command{})
}
