package web

// This file loads the data of templates/agent.html, the form that creates or edits an agent.

import (
	"maps"
	"slices"
	"strconv"

	"convoy/lib/agent/definition"
	"convoy/lib/agent/tool"
	"convoy/lib/store"
)

// A toolOption is a tool that the agent can be given.
type toolOption struct {
	Name                string
	Enabled             bool
	NeedsApproval       bool
	AlwaysNeedsApproval bool // regardless of the agent's definition
}

type agentData struct {
	*definition.Definition
	ToolOptions []toolOption
	Schedules   []definition.ScheduleSummary // the last is blank, for adding a schedule
	Versions    []*store.Agent               // newest first
}

func loadAgentPage(r *pageRequest) (*agentData, error) {
	agentName := r.httpRequest.PathValue("name") // "" for a new agent
	agent, err := definition.Load(r.ctx, r.db, agentName, 0)
	if err != nil {
		return nil, err
	}
	schedules := agent.Files.ListSchedules()
	schedules = append(schedules, definition.ScheduleSummary{Name: findUnusedScheduleName(schedules)})
	data := &agentData{Definition: agent, Schedules: schedules}
	toolNames := append(tool.ListBuiltinNames(), slices.Sorted(maps.Keys(agent.DeclaredTools))...)
	for _, toolName := range toolNames {
		data.ToolOptions = append(data.ToolOptions, toolOption{
			Name:                toolName,
			Enabled:             slices.Contains(agent.Tools, toolName),
			NeedsApproval:       agent.NeedsApproval(toolName),
			AlwaysNeedsApproval: toolName == tool.ClearNotes,
		})
	}
	if agentName == "" {
		return data, nil
	}
	r.Title = agentName
	data.Versions, err = r.db.ListAgents(r.ctx, agentName)
	slices.Reverse(data.Versions)
	return data, err
}

// findUnusedScheduleName returns the first of "schedule", "schedule-2" and so on that is not in schedules.
func findUnusedScheduleName(schedules []definition.ScheduleSummary) string {
	name := "schedule"
	hasName := func(schedule definition.ScheduleSummary) bool { return schedule.Name == name }
	for suffix := 2; slices.ContainsFunc(schedules, hasName); suffix++ {
		name = "schedule-" + strconv.Itoa(suffix)
	}
	return name
}
