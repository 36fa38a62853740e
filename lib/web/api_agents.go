package web

// This file is the API for deployed agents, as in convoy-agent(1).

import (
	"net/http"

	"convoy/lib/agent/definition"
	"convoy/lib/cli"
	"convoy/lib/exitcode"
)

// getAgents lists the deployed agents, or the versions of the one that the path names.
func (s *Server) getAgents(w http.ResponseWriter, r *http.Request) error {
	agents, err := s.db.ListAgents(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return writeJSONArray(w, agents)
}

// postAgent applies an edit to the files of the agent's current version, if any, and deploys the result.
func (s *Server) postAgent(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		BaseVersion *int `json:"base"` // the version that the client edited; 0 for a new agent
		definition.Edit
	}
	if err := decodeBody(r, &body); err != nil {
		return err
	}
	name := r.PathValue("name")
	current, err := s.db.GetAgent(r.Context(), name, 0)
	if err != nil && cli.GetExitStatus(err) != exitcode.NoResult {
		return err
	}
	if body.BaseVersion != nil && *body.BaseVersion != current.Version {
		return newVersionConflictError(name, *body.BaseVersion)
	}
	files, err := body.Apply(current.Files)
	if err != nil {
		return err
	}
	agent, err := definition.Deploy(r.Context(), s.db, s.cfg, name, files)
	if err != nil {
		return err
	}
	return writeJSON(w, agent)
}

// newVersionConflictError reports that baseVersion is not the current version of the agent name.
func newVersionConflictError(name string, baseVersion int) error {
	if baseVersion == 0 {
		return exitcode.Conflict.Errorf("agent %s already exists", name).Hintf("edit it, or choose another name")
	}
	return exitcode.Conflict.Errorf("agent %s is no longer at version %d", name, baseVersion).
		Hintf("load it again, and repeat the change")
}

func (s *Server) postRollback(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Version int `json:"version"`
	}
	if err := decodeBody(r, &body); err != nil {
		return err
	}
	agent, err := s.db.RollbackAgent(r.Context(), r.PathValue("name"), body.Version)
	if err != nil {
		return err
	}
	return writeJSON(w, agent)
}

func (s *Server) deleteAgent(w http.ResponseWriter, r *http.Request) error {
	agent, err := s.db.RemoveAgent(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return writeJSON(w, agent)
}
