package web

// This file loads the data of templates/new.html.

import (
	"convoy/lib/runtime"
	"convoy/lib/runtime/agent"
	"convoy/lib/store"
)

type newThreadData struct {
	Runtimes       []string
	Agents         []*store.Agent
	BuiltInRuntime string
	DefaultRuntime string // used if the form selects no runtime
}

func loadNewThreadPage(r *pageRequest) (*newThreadData, error) {
	r.Title = "New thread"
	agents, err := r.db.ListAgents(r.ctx, "")
	if err != nil {
		return nil, err
	}
	data := &newThreadData{
		Runtimes:       runtime.ListNames(r.cfg.Runtimes),
		Agents:         agents,
		BuiltInRuntime: agent.Runtime.Name,
	}
	if r.cfg.Profile.Agent != "" && r.cfg.Profile.Runtime == "" {
		data.DefaultRuntime = data.BuiltInRuntime
	} else if definition, err := runtime.Find(r.cfg.Profile.Runtime, r.cfg.Runtimes); err == nil {
		data.DefaultRuntime = definition.ConfiguredName
	}
	return data, nil
}
