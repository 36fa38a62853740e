// Package spawn implements convoy-spawn, which runs agents and commands under a supervisor,
// and prints their output as records.
package spawn

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/spawn"
	"convoy/lib/runtime"
)

type command struct {
	Prompt *string `arg:"" optional:"" help:"Execute one run with this prompt (- reads it from stdin). Arguments after -- are passed to the runtime; without a prompt, they are the command to run."`
	config.RunOptions
	Stdin   string `enum:",inherit,open,closed" default:"" placeholder:"MODE" help:"A command's or script's stdin: inherit, open or closed (default: inherit for a command or terminal, else closed)."`
	Scope   string `placeholder:"KEY" help:"Refuse to start while another run on this host has this key."`
	Replace bool   `help:"With --scope, terminate the other run instead of refusing to start."`
	config.Flags
}

func (c *command) Run(ctx context.Context) error {
	cfg, err := c.Load()
	if err != nil {
		return err
	}
	opts := spawn.Options{
		Runtimes:     cfg.Runtimes,
		Database:     cfg.ResolveDatabase(os.Getenv("CONVOY_DB")),
		ConfigPath:   cfg.Path,
		ReportError:  cli.ReportError,
		OutputClosed: cli.NotifyOnStdoutClose(ctx).Done(),
	}
	if c.Prompt == nil && c.Args == nil && !c.PTY {
		return c.executeOrders(ctx, cfg, opts)
	}
	return c.executeSingleRun(ctx, cfg, opts)
}

// executeOrders executes the orders on stdin.
func (c *command) executeOrders(ctx context.Context, cfg *config.Config, opts spawn.Options) error {
	if err := c.validateFlagsForOrders(); err != nil {
		return err
	}
	opts.Env = map[string]string{}
	for _, layer := range []config.RunOptions{cfg.EnvironmentOptions.RunOptions, c.RunOptions} {
		if err := layer.Apply(&opts.Defaults, opts.Env); err != nil {
			return err
		}
	}
	ctx = cli.NotifyOnShutdown(ctx)
	stopTrashExpiry := startTrashExpiry(ctx)
	defer stopTrashExpiry()
	return spawn.Run(ctx, os.Stdin, os.Stdout, opts)
}

// validateFlagsForOrders rejects the flags that would have no effect, because each order has its own settings.
func (c *command) validateFlagsForOrders() error {
	if cli.IsTerminal(os.Stdin) || c.Runtime != "" {
		return exitcode.Usage.Errorf("nothing to run").
			Hintf("give a PROMPT (- reads it from stdin), or -- COMMAND, or pipe in orders from convoy-claim")
	}
	hasTextFlag := cmp.Or(c.Model, c.Mode, c.Cwd, c.SystemPrompt, c.Stdin, c.Scope) != ""
	if hasTextFlag || c.Replace || c.IgnoreDenials || len(c.Allow) > 0 || c.Cols != 0 || c.Rows != 0 {
		return exitcode.Usage.Errorf("orders on stdin carry their own settings").
			Hintf("only --timeout, --no-output-timeout, --grace, --env and the sandbox flags apply to them; give the others to convoy-send")
	}
	return nil
}

// executeSingleRun executes the run that the command line describes.
func (c *command) executeSingleRun(ctx context.Context, cfg *config.Config, opts spawn.Options) error {
	request, err := c.buildRunRequest(cfg)
	if err != nil {
		return err
	}
	ctx = cli.NotifyOnShutdown(ctx)
	if request.PTY && request.Stdin != nil && cli.IsTerminal(request.Stdin) {
		restoreTerminal, err := supervise.EnableRawInput(request.Stdin)
		if err != nil {
			return fmt.Errorf("stdin: %w", err)
		}
		defer restoreTerminal()
		if request.Cols == 0 && request.Rows == 0 {
			request.ForwardWindowSize()
		}
		// A second signal exits without running deferred calls, so the first one restores the terminal.
		context.AfterFunc(ctx, restoreTerminal)
	}
	return spawn.RunOnce(ctx, request, os.Stdout, opts)
}

// UnexpectedArgumentHint returns the hint for an unexpected argument. The usual cause is a command
// without -- before it, as timeout(1) would take it.
func (*command) UnexpectedArgumentHint() string {
	return "put -- before a command, or quotes around a prompt"
}

// ListCompletions implements cli.Completer.
func (*command) ListCompletions(flag string) []string { return runtime.ListCompletions(flag) }

// Main runs convoy-spawn and exits.
func Main() {
	c := &command{}
	c.Args = cli.SplitArgs()
	cli.Main("convoy-spawn", "Execute the orders on stdin, or a single run, and print the output as records.", c)
}
