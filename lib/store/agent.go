package store

// A version of a deployed agent is immutable and is never deleted, so that a turn in progress can
// always load its version. Only the choice of the current version changes.

import (
	"context"
	"slices"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// KindAgent is the kind of an Agent.
const KindAgent = "agent"

// An Agent is one version of a deployed definition.
type Agent struct {
	record.Head        // At is the time of its deployment
	Agent       string `json:"agent"`
	Version     int    `json:"version"`
	Current     bool   `json:"current"` // new messages use this version

	Files map[string][]byte `json:"-"` // ListAgents does not load them
}

const fromAgentVersions = ` FROM agent_versions v LEFT JOIN agents a ON a.name = v.name AND a.version = v.version `

func (a *Agent) getFields() []any { return []any{&a.Agent, &a.Version, &a.At, &a.Current} }

// ListAgents lists all versions of the named agent or, if name is "", the current version of each agent.
func (db *DB) ListAgents(ctx context.Context, name string) (agents []*Agent, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		rows := tx.queryRows(`SELECT v.name, v.version, v.created, a.name IS NOT NULL`+fromAgentVersions+
			`WHERE v.name = $1 OR $1 = '' AND a.name IS NOT NULL ORDER BY v.name, v.version`, sanitizeText(name))
		agents = collectRows(rows, (*Agent).getFields)
		if name != "" && len(agents) == 0 {
			tx.setError(newAgentNotFoundError(name))
		}
	})
	for _, agent := range agents {
		agent.Kind = KindAgent
	}
	return agents, err
}

func newAgentNotFoundError(name string) error {
	return exitcode.NoResult.Errorf("no agent %q is deployed", textutil.TruncateUTF8(name, maxNameBytes)).
		Hintf("convoy-agent ls lists them; convoy-agent deploy DIR adds one")
}

// checkAgentDeployed returns an error unless name is "" or has a current version. It does not fail tx.
func (tx *tx) checkAgentDeployed(name string) error {
	if name != "" && !tx.hasRows(`SELECT 1 FROM agents WHERE name = $1`, sanitizeText(name)) {
		return newAgentNotFoundError(name)
	}
	return nil
}

// GetAgent returns a version of an agent with its files. Version 0 selects the current one.
func (db *DB) GetAgent(ctx context.Context, name string, version int) (agent *Agent, err error) {
	err = db.runQueries(ctx, func(tx *tx) { agent = tx.loadAgent(name, version) })
	return agent, err
}

// loadAgent fails tx if the version does not exist. It never returns nil.
func (tx *tx) loadAgent(name string, version int) *Agent {
	agent := &Agent{Head: record.Head{Kind: KindAgent}}
	found := tx.queryRows(`SELECT v.name, v.version, v.created, a.name IS NOT NULL, v.files`+fromAgentVersions+
		`WHERE v.name = $1 AND (v.version = $2 OR $2 = 0 AND a.name IS NOT NULL)`, sanitizeText(name), version).
		scanOne(append(agent.getFields(), jsonColumn{&agent.Files})...)
	switch {
	case found:
	case version == 0:
		tx.setError(newAgentNotFoundError(name))
	default:
		tx.setError(exitcode.NoResult.Errorf("agent %s has no version %d", sanitizeText(name), version).
			Hintf("convoy-agent ls NAME lists its versions"))
	}
	return agent
}

// A storedSchedule is an element of the column agent_versions.schedules. It adds the
// ThreadConfig that the JSON form of a Schedule omits.
type storedSchedule struct {
	Schedule *Schedule    `json:"Schedule"`
	Config   ThreadConfig `json:"Setup"`
}

// DeployAgent stores the next version of an agent, and makes it current.
func (db *DB) DeployAgent(ctx context.Context, name string, files map[string][]byte, schedules []*Schedule) (agent *Agent, err error) {
	var stored []storedSchedule
	for _, schedule := range schedules {
		cron, err := ParseCron(schedule.Cron, schedule.Timezone) // this resolves an empty time zone to this host's
		if err != nil {
			return nil, err
		}
		schedule.Cron = cron.Text
		schedule.Timezone = cron.Zone.String()
		stored = append(stored, storedSchedule{Schedule: schedule, Config: schedule.Config})
	}
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		// This upsert locks the name, so that concurrent deployments get different versions.
		tx.execSQL(`INSERT INTO agents VALUES ($1, 0) ON CONFLICT (name) DO UPDATE SET version = 0`, name)
		var version int
		tx.queryRows(`SELECT COALESCE(MAX(version), 0) + 1 FROM agent_versions WHERE name = $1`, name).scanOne(&version)
		tx.execSQL(`INSERT INTO agent_versions VALUES ($1, $2, $3, $4, $5)`, name, version, tx.getTime(), jsonColumn{&files}, jsonColumn{&stored})
		agent = tx.setCurrentVersion(name, version)
	})
	return agent, err
}

// RollbackAgent makes a stored version current. Version 0 selects the one before the current version.
func (db *DB) RollbackAgent(ctx context.Context, name string, version int) (agent *Agent, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		agent = tx.loadAgent(name, version)
		switch {
		case version != 0:
			agent = tx.setCurrentVersion(sanitizeText(name), version)
		case agent.Version == 1:
			tx.setError(exitcode.NoResult.Errorf("agent %s is at its first version", agent.Agent))
		default:
			agent = tx.setCurrentVersion(agent.Agent, agent.Version-1)
		}
	})
	return agent, err
}

// setCurrentVersion makes version current, and replaces the agent's schedules with those that were deployed with it.
func (tx *tx) setCurrentVersion(name string, version int) *Agent {
	tx.execSQL(`INSERT INTO agents VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET version = $2`, name, version)
	var stored []storedSchedule
	tx.queryRows(`SELECT schedules FROM agent_versions WHERE name = $1 AND version = $2`, name, version).scanOne(jsonColumn{&stored})
	var schedules []*Schedule
	for _, entry := range stored {
		entry.Schedule.Config = entry.Config
		schedules = append(schedules, entry.Schedule)
	}
	tx.replaceAgentSchedules(name, schedules)
	return tx.loadAgent(name, version)
}

// replaceAgentSchedules replaces the schedules that run the agent and are named AGENT.NAME.
func (tx *tx) replaceAgentSchedules(agentName string, schedules []*Schedule) {
	for _, existing := range tx.querySchedules(`WHERE s.name LIKE $1 ESCAPE '\'`, toLikePattern(agentName+".*")) {
		isRetained := slices.ContainsFunc(schedules, func(s *Schedule) bool { return s.Schedule == existing.Schedule })
		if existing.Config.Settings.Agent == agentName && !isRetained {
			tx.execSQL(`DELETE FROM schedules WHERE name = $1`, existing.Schedule)
		}
	}
	for _, schedule := range schedules {
		tx.putSchedule(schedule)
	}
}

// RemoveAgent deletes an agent's schedules and leaves it without a current version.
// It returns the version that was current.
func (db *DB) RemoveAgent(ctx context.Context, name string) (agent *Agent, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		agent = tx.loadAgent(name, 0)
		agent.Current = false
		tx.execSQL(`DELETE FROM agents WHERE name = $1`, agent.Agent)
		tx.replaceAgentSchedules(agent.Agent, nil)
	})
	return agent, err
}
