// Package attach implements convoy-attach, which attaches to a run's terminal, or opens a thread in its agent's own interface.
package attach

import (
	"context"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/attach"
)

type command struct {
	Thread string `arg:"" help:"Thread to attach to."`
	Native bool   `help:"Continue the thread's session in the agent's own interface, and pass it the arguments after --. No run starts until it exits."`
	config.DBFlags

	agentArgs []string // the arguments after --
}

func (c *command) Run(ctx context.Context) error {
	if len(c.agentArgs) > 0 && !c.Native {
		return exitcode.Usage.Errorf("arguments after -- require --native")
	}
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	if c.Native {
		return attach.OpenNativeSession(ctx, db, cfg, c.Thread, c.agentArgs)
	}
	return attach.JoinTerminal(ctx, db, c.Thread)
}

// Main runs convoy-attach and exits.
func Main() {
	cli.Main("convoy-attach", "Attach to a run's terminal, to see its output and send it input. Ctrl-] detaches.", &command{agentArgs: cli.SplitArgs()})
}
