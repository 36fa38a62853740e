// Package normalize implements convoy-normalize, which converts the output of any agent to a common event format.
package normalize

import (
	"context"
	"os"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/pipeline/normalize"
)

type command struct {
	Runtime string `short:"r" placeholder:"NAME" help:"Runtime that wrote the agent output on stdin (default: detect it)."`
	Bundle  bool   `help:"Pack the events of one line into one metadata event."`
	config.Flags
}

func (c *command) Run(ctx context.Context) error {
	definition, err := normalize.ResolveRuntime(c.Runtime, c.Flags)
	if err != nil {
		return err
	}
	cli.SetUpFilterSignals(ctx)
	return normalize.Run(os.Stdin, os.Stdout, normalize.Options{Runtime: definition, Bundle: c.Bundle, ReportError: cli.ReportError})
}

// Main runs convoy-normalize and exits.
func Main() {
	cli.Main("convoy-normalize", "Add events to the records or agent output on stdin, and decide how each run ended.", &command{})
}
