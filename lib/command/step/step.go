// Package step implements convoy-step, which runs a command once, and replays its output after that.
package step

import (
	"cmp"
	"context"
	"os"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/store"
	"convoy/lib/workflow"
)

type command struct {
	Name       string          `arg:"" help:"Name of the step. The command follows it, after --."`
	Stray      []string        `arg:"" optional:"" hidden:""` // parsed only to reject a command without --
	Retries    uint            `placeholder:"N" help:"Retry a command that fails up to N times."`
	RetryDelay config.Duration `default:"1s" placeholder:"TIME" help:"Wait this long before the first retry, and double the delay for each further retry (default: 1s)."`

	commandArgs []string // the arguments after --
}

func (c *command) Run(ctx context.Context) error {
	if len(c.commandArgs) == 0 || len(c.Stray) > 0 || c.Name == "" {
		return exitcode.Usage.Errorf("a step needs a name, and a command after --").Hintf("convoy-step NAME -- COMMAND [ARG...]")
	}
	if err := store.ValidateName("step", c.Name); err != nil {
		return err
	}
	run, err := workflow.Open(ctx, cli.PrintDiagnostic)
	if err != nil {
		return err
	}
	defer run.DB.Close()
	output, err := run.RunCommand(ctx, workflow.Command{
		Name:    c.Name,
		Args:    c.commandArgs,
		Retries: int(c.Retries),
		Delay:   c.RetryDelay.Duration,
	})
	_, writeErr := os.Stdout.Write(output)
	return cmp.Or(err, writeErr)
}

// Main runs convoy-step and exits.
func Main() {
	cli.Main("convoy-step", "Run a command in a queued script and record its output, or replay the recorded output.", &command{commandArgs: cli.SplitArgs()})
}
