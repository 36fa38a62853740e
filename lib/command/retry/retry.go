// Package retry implements convoy-retry, which queues failed or cancelled messages again.
package retry

import (
	"cmp"
	"context"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
)

type command struct {
	Thread    []string `arg:"" optional:"" help:"Threads or globs (default: those of the records on stdin)."`
	CheckOnly bool     `help:"Run only the check again, on the existing work. If it fails, the agent gets no turn."`
	config.Options
	output.Format
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	retryThread := db.RetryThread
	if c.CheckOnly {
		retryThread = db.RecheckThread
	}
	updated, err := database.UpdateThreads(ctx, db, c.Thread, func(name string) (*store.Thread, error) {
		return retryThread(ctx, name, enqueue.NewSettingsUpdater(cfg, c.Options))
	})
	for _, thread := range updated {
		if thread.State == record.StateDead {
			cli.PrintDiagnostic("thread %s is dead again: %s", thread.Thread, thread.Why)
			err = cmp.Or(err, error(exitcode.Conflict))
		}
	}
	return cmp.Or(output.PrintThreads(c.Format, updated), err)
}

// Main runs convoy-retry and exits.
func Main() {
	c := &command{}
	c.Args = cli.SplitArgs()
	cli.Main("convoy-retry", "Queue failed or cancelled messages again, optionally with new settings, or skip a retry delay.", c)
}
