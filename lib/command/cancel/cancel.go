// Package cancel implements convoy-cancel, which cancels the runs and queued messages of threads.
package cancel

import (
	"cmp"
	"context"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/store"
)

type command struct {
	Thread []string `arg:"" optional:"" help:"Threads or globs (default: those of the records on stdin)."`
	Scope  string   `placeholder:"KEY" help:"Instead of threads, terminate the run on this host that was started with convoy-spawn --scope KEY."`
	output.Format
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	if c.Scope != "" {
		return c.terminateScope()
	}
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	cancelled, err := database.UpdateThreads(ctx, db, c.Thread, func(name string) (*store.Thread, error) {
		return database.CancelThread(ctx, db, name)
	})
	return cmp.Or(output.PrintThreads(c.Format, cancelled), err)
}

func (c *command) terminateScope() error {
	if len(c.Thread) > 0 {
		return exitcode.Usage.Errorf("give threads or --scope, not both")
	}
	found, err := supervise.TerminateScope(c.Scope)
	if err == nil && !found {
		return exitcode.NoResult.Errorf("nothing runs in scope %s", c.Scope)
	}
	return err
}

// Main runs convoy-cancel and exits.
func Main() {
	cli.Main("convoy-cancel", "Cancel the runs and queued messages of threads.", &command{})
}
