// Package mcp implements convoy-mcp, which lets an agent delegate tasks through the Model Context Protocol.
package mcp

import (
	"context"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/mcp"
	"convoy/lib/queue/enqueue"
	"convoy/lib/runtime"
	"convoy/lib/store"
)

type command struct {
	config.Options
	config.DBFlags
}

// ListCompletions returns the values that shell completion offers for flag.
func (*command) ListCompletions(flag string) []string { return runtime.ListCompletions(flag) }

func (c *command) Run(ctx context.Context) error {
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	settings, err := enqueue.NewFixedSettings(cfg, c.Options)
	if err != nil {
		return err
	}
	runID := supervise.FindEnclosingRun()
	if runID != "" { // Package enqueue reads the variable to find the run's worktree.
		if err := os.Setenv("CONVOY_RUN", runID); err != nil {
			return err
		}
	}
	server := &mcp.Server{DB: db, Settings: settings, Delegator: store.Delegator{Run: runID}}
	return server.Serve(ctx, &sdk.StdioTransport{})
}

// Main runs convoy-mcp and exits.
func Main() {
	c := &command{}
	c.Args = cli.SplitArgs()
	cli.Main("convoy-mcp", "Let an agent delegate tasks, as an MCP server on stdin and stdout.", c)
}
