// Package agent implements convoy-agent, which runs the built-in agent and manages its definitions.
package agent

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"convoy/lib/agent"
	"convoy/lib/agent/definition"
	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	protocol "convoy/lib/runtime/agent"
	"convoy/lib/store"
)

type command struct {
	Init     initCommand     `cmd:"" help:"Write a working definition into a directory."`
	Deploy   deployCommand   `cmd:"" help:"Store a directory as an agent's next version."`
	Ls       listCommand     `cmd:"" aliases:"list" help:"List the agents, or the versions of one."`
	Rollback rollbackCommand `cmd:"" help:"Make an earlier version the current one."`
	Remove   removeCommand   `cmd:"" aliases:"rm" help:"Deactivate an agent and its schedules."`
	Turn     turnCommand     `cmd:"" hidden:"" help:"Execute a run, for convoy-spawn."`
}

// commonFlags are the flags of the subcommands that open the database.
type commonFlags struct {
	output.Format
	config.DBFlags
}

// runAndPrint opens the database, calls operation, and prints the agent versions that it returns.
func (f commonFlags) runAndPrint(ctx context.Context, operation func(*store.DB, *config.Config) ([]*store.Agent, error)) error {
	db, cfg, err := database.Open(ctx, f.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	versions, err := operation(db, cfg)
	if err != nil {
		return err
	}
	return output.PrintList(f.Format, versions, "AGENT VERSION DEPLOYED STATE", formatVersionRow)
}

func formatVersionRow(version *store.Agent) []string {
	state := "not in use"
	if version.Current {
		state = "current"
	}
	return []string{version.Agent, strconv.Itoa(version.Version), output.FormatAge(version.At), state}
}

type initCommand struct {
	Dir string `arg:"" help:"Directory to write. Its name becomes the agent's name."`
}

func (c *initCommand) Run(context.Context) error {
	if err := definition.StarterFiles().Write(c.Dir); err != nil {
		return err
	}
	cli.PrintDiagnostic("wrote %s; edit it, and then: convoy-agent deploy %[1]s", c.Dir)
	return nil
}

type deployCommand struct {
	Dir  string `arg:"" help:"Directory of the definition."`
	Name string `placeholder:"NAME" help:"Name by which --agent selects it (default: the directory's name)."`
	commonFlags
}

func (c *deployCommand) Run(ctx context.Context) error {
	absoluteDir, err := filepath.Abs(c.Dir)
	if err != nil {
		return err
	}
	files, err := definition.Read(c.Dir)
	if err != nil {
		return err
	}
	parsed, err := definition.Parse(files)
	if err != nil {
		return err
	}
	for _, tool := range slices.Sorted(maps.Keys(parsed.DeclaredTools)) {
		if !slices.Contains(parsed.Tools, tool) {
			cli.PrintDiagnostic("the model is not offered %s, because the tools list in %s omits it", tool, definition.SettingsFile)
		}
	}
	name := cmp.Or(c.Name, filepath.Base(absoluteDir))
	return c.runAndPrint(ctx, func(db *store.DB, cfg *config.Config) ([]*store.Agent, error) {
		version, err := definition.Deploy(ctx, db, cfg, name, files)
		return []*store.Agent{version}, err
	})
}

type listCommand struct {
	Name string `arg:"" optional:"" help:"The agent whose versions to list."`
	commonFlags
}

func (c *listCommand) Run(ctx context.Context) error {
	return c.runAndPrint(ctx, func(db *store.DB, _ *config.Config) ([]*store.Agent, error) {
		return db.ListAgents(ctx, c.Name)
	})
}

type rollbackCommand struct {
	Name    string `arg:"" help:"Name of the agent."`
	Version uint   `arg:"" optional:"" help:"Any of its versions (default: the one before the current)."`
	commonFlags
}

func (c *rollbackCommand) Run(ctx context.Context) error {
	return c.runAndPrint(ctx, func(db *store.DB, _ *config.Config) ([]*store.Agent, error) {
		version, err := db.RollbackAgent(ctx, c.Name, int(c.Version))
		return []*store.Agent{version}, err
	})
}

type removeCommand struct {
	Name string `arg:"" help:"Name of the agent."`
	commonFlags
}

func (c *removeCommand) Run(ctx context.Context) error {
	return c.runAndPrint(ctx, func(db *store.DB, _ *config.Config) ([]*store.Agent, error) {
		version, err := db.RemoveAgent(ctx, c.Name)
		return []*store.Agent{version}, err
	})
}

type turnCommand struct{}

func (turnCommand) Run(ctx context.Context) error {
	var job protocol.Job
	if err := record.NewDecoder(os.Stdin).Decode(&job); err != nil {
		return exitcode.Usage.Errorf("cannot read a job from stdin: %w", err).Hintf("use convoy-run -r agent")
	}
	return agent.RunTurn(ctx, job, os.Stdout)
}

// Main runs convoy-agent and exits.
func Main() {
	cli.Main("convoy-agent", "Define and deploy the built-in agent. Run it with convoy-run --agent NAME.", &command{})
}
