// Package leasereaper implements convoy-lease-reaper, which processes expired leases, approvals and timers once.
package leasereaper

import (
	"context"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/store"
)

type command struct {
	output.Format
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	changes, err := database.Reap(ctx, db)
	if err != nil {
		return err
	}
	return output.PrintList(c.Format, changes, "THREAD WHAT STATE WHY", func(change store.ReapChange) []string {
		return []string{change.Thread, change.What, change.State, change.Message}
	})
}

// Main runs convoy-lease-reaper and exits.
func Main() {
	cli.Main("convoy-lease-reaper", "Release expired leases, expire approvals, fire schedules and purge old dead threads.", &command{})
}
