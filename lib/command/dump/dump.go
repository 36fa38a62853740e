// Package dump implements convoy-dump, which writes the whole database as JSONL, or restores such a dump.
package dump

import (
	"context"
	"os"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

type command struct {
	Restore bool `xor:"direction" help:"Load the dump on stdin into an empty database."`
	Env     bool `xor:"direction" help:"Include the values that were given with --env."`
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	if c.Restore {
		return c.restoreDump(ctx)
	}
	cfg, err := c.Load()
	if err != nil {
		return err
	}
	db, err := store.OpenExisting(ctx, cfg.ResolveDatabase(c.DB))
	if err != nil {
		return err
	}
	defer db.Close()
	strippedCount, err := db.Dump(ctx, record.NewWriter(os.Stdout), c.Env)
	if strippedCount > 0 {
		cli.PrintDiagnostic("the variables of threads, messages or schedules were left out (%d); --env includes them, and restored work needs them", strippedCount)
	}
	return err
}

func (c *command) restoreDump(ctx context.Context) error {
	if database.IsStdinEmpty() {
		return exitcode.Usage.Errorf("--restore reads a dump on stdin").Hintf("convoy-dump --restore <FILE")
	}
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	rowCount, err := db.Restore(ctx, os.Stdin)
	if err == nil {
		cli.PrintDiagnostic("restored %d rows to %s", rowCount, db.Name)
	}
	return err
}

// Main runs convoy-dump and exits.
func Main() {
	cli.Main("convoy-dump", "Write a snapshot of the whole database as JSONL, or load one into an empty database.", &command{})
}
