package definition

// This file stores definitions in the database and loads them from it.

import (
	"context"
	"fmt"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// Load returns a deployed version of an agent. Version 0 selects the current version, and an
// empty name selects Default.
func Load(ctx context.Context, db *store.DB, name string, version int) (*Definition, error) {
	if name == "" {
		return Default(), nil
	}
	stored, err := db.GetAgent(ctx, name, version)
	if err != nil {
		return nil, err
	}
	d, err := Parse(stored.Files)
	if err != nil {
		return nil, fmt.Errorf("agent %s, version %d: %w", name, stored.Version, err)
	}
	d.Name = stored.Agent
	d.Version = stored.Version
	return d, nil
}

// Deploy validates files and stores them as the agent's next version, which becomes the current one.
func Deploy(ctx context.Context, db *store.DB, cfg *config.Config, name string, files Files) (*store.Agent, error) {
	if !namePattern.MatchString(name) {
		return nil, exitcode.Usage.Errorf("invalid agent name %q", textutil.TruncateUTF8(name, 100)).Hintf(nameHint)
	}
	if _, err := Parse(files); err != nil {
		return nil, err
	}
	schedules, err := buildSchedules(cfg, name, files)
	if err != nil {
		return nil, err
	}
	return db.DeployAgent(ctx, name, files, schedules)
}
