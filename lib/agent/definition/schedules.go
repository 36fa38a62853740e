package definition

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/schedule"
	"convoy/lib/runtime/agent"
	"convoy/lib/store"
)

// buildSchedules converts the schedule files among files to schedules, each named AGENT.NAME.
func buildSchedules(cfg *config.Config, agentName string, files Files) ([]*store.Schedule, error) {
	var schedules []*store.Schedule
	for _, filePath := range slices.Sorted(maps.Keys(files)) {
		if isMarkdown, _ := path.Match(SchedulesDir+"*.[mM][dD]", filePath); !isMarkdown {
			continue
		}
		file, err := schedule.Parse(filePath, files[filePath])
		if err != nil {
			return nil, err
		}
		name := agentName + "." + file.Name
		switch {
		case len(file.Env) > 0 || len(file.File) > 0 || file.Runtime != "" || file.Agent != "":
			return nil, exitcode.Usage.Errorf("%s: an agent's schedule takes no env, file, runtime or agent", filePath).
				Hintf("the schedule always runs this agent, with the worker's API key")
		case file.Cwd != "" && !filepath.IsAbs(file.Cwd):
			return nil, exitcode.Usage.Errorf("%s: cwd must be absolute, because the agent's directory is not stored", filePath)
		case slices.ContainsFunc(schedules, func(s *store.Schedule) bool { return s.Schedule == name }):
			return nil, exitcode.Usage.Errorf("%s: duplicate schedule name %q", filePath, file.Name)
		}
		file.Runtime = agent.Runtime.Name
		file.Agent = agentName
		built, err := schedule.New(cfg, name, file.Prompt, file.Spec)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filePath, err)
		}
		clear(built.Config.Env) // The deploying user's profile may have set variables.
		schedules = append(schedules, built)
	}
	return schedules, nil
}
