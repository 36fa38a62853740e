// Package append implements convoy-append, which stores records and finalizes runs.
package append

import (
	"cmp"
	"context"
	"os"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/ingest"
	"convoy/lib/record"
)

type command struct {
	Thread string `short:"t" placeholder:"THREAD" help:"Thread for runs that no worker claimed (default: a new one for each)."`
	output.Format
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	if cli.IsTerminal(os.Stdin) {
		return exitcode.Usage.Errorf("stdin is a terminal, and records are expected there").
			Hintf("try convoy-spawn -- COMMAND | convoy-normalize | convoy-append")
	}
	cli.SetUpFilterSignals(ctx)
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	out := cli.NewSpool(os.Stdout)
	printRunEnd := func(end *record.RunEnd) { out.WriteLine(record.Marshal(end)) }
	if c.IsHumanReadable() {
		printRunEnd = func(end *record.RunEnd) { out.WriteLine([]byte(output.FormatRunEnd(end))) }
	}
	err = ingest.Run(ctx, db, os.Stdin, ingest.Options{
		Thread:      c.Thread,
		OnRunEnd:    printRunEnd,
		CheckOutput: out.Err,
		ReportError: cli.ReportError,
	})
	_ = os.Stdin.Close() // After a failure, the earlier stages must stop even if stdout is stalled.
	return cmp.Or(out.Close(), err)
}

// Main runs convoy-append and exits.
func Main() {
	cli.Main("convoy-append", "Store the records on stdin, renew their leases, and print each run's end.", &command{})
}
