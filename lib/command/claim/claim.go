// Package claim implements convoy-claim, which leases threads and prints their orders.
package claim

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/claim"
)

type command struct {
	ClaimFlags claim.Flags `embed:""`
	Once       bool        `help:"Print one order and exit, or exit 3 if there is no work. No control or lease record follows that order."`
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	if cli.IsTerminal(os.Stdout) {
		return exitcode.Usage.Errorf("orders are for convoy-spawn, not for a terminal").
			Hintf("run convoy-work, or convoy-claim | convoy-spawn | convoy-normalize | convoy-append")
	}
	ctx = cli.NotifyOnShutdown(ctx)
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	if c.Once {
		return claim.ClaimOnce(ctx, db, cfg, c.ClaimFlags, os.Stdout)
	}
	claimer, err := claim.New(ctx, db, cfg, c.ClaimFlags, nil)
	if err != nil {
		return err
	}
	claimer.ReportError = cli.ReportError
	stdoutClosed := cli.NotifyOnStdoutClose(context.Background()).Done()
	err = claimer.Run(ctx, os.Stdout, stdoutClosed)
	if errors.Is(err, claim.ErrHangup) {
		err = syscall.EPIPE
	}
	return cmp.Or(err, claimer.Close())
}

// Main runs convoy-claim and exits.
func Main() {
	cli.Main("convoy-claim", "Lease threads and print their orders, until nothing is due or running.", &command{})
}
