// Package await implements convoy-await, which suspends a script until a time, an approval or a hook.
package await

import (
	"context"
	"os"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/workflow"
)

type command struct {
	Sleep   *config.Duration `xor:"condition" placeholder:"TIME" help:"Wait this long."`
	Approve *string          `xor:"condition" placeholder:"TEXT" help:"Ask a user for approval. Exit 0 if it is allowed, and 1 otherwise."`
	Hook    *string          `xor:"condition" placeholder:"TOKEN" help:"Print the TEXT of convoy-answer TOKEN TEXT. A command after -- is run once the hook exists."`
	Timeout config.Duration  `placeholder:"TIME" help:"Stop waiting after this long: a hook exits 124, and an approval is denied."`

	hookCommand []string // the arguments after --
}

func (c *command) validateFlags() error {
	switch {
	case c.Sleep == nil && c.Approve == nil && c.Hook == nil:
		return exitcode.Usage.Errorf("missing --sleep, --approve or --hook").Hintf("give --sleep TIME, --approve TEXT or --hook TOKEN")
	case len(c.hookCommand) > 0 && c.Hook == nil:
		return exitcode.Usage.Errorf("only --hook takes a command").Hintf("run it with convoy-step")
	case c.Sleep != nil && c.Timeout.Duration != 0:
		return exitcode.Usage.Errorf("--sleep cannot be used with --timeout")
	case c.Approve != nil && strings.TrimSpace(*c.Approve) == "":
		return exitcode.Usage.Errorf("the value of --approve must not be blank")
	}
	return nil
}

func (c *command) Run(ctx context.Context) error {
	if err := c.validateFlags(); err != nil {
		return err
	}
	run, err := workflow.Open(ctx, cli.PrintDiagnostic)
	if err != nil {
		return err
	}
	defer run.DB.Close()
	switch {
	case c.Sleep != nil:
		return run.Sleep(ctx, c.Sleep.Duration)
	case c.Approve != nil:
		return run.RequestApproval(ctx, *c.Approve, c.Timeout.Duration)
	}
	text, err := run.WaitForHook(ctx, *c.Hook, c.Timeout.Duration, c.hookCommand)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

// Main runs convoy-await and exits.
func Main() {
	cli.Main("convoy-await", "Suspend a queued script until a time, an approval or a hook. It has no process while it waits.", &command{hookCommand: cli.SplitArgs()})
}
