package claude

// Even in plan mode, Claude runs the commands and MCP tools that its settings allow. An "ask"
// rule takes precedence over an "allow" rule, so mode plan adds an "ask" rule for each of
// them. A single rule for all commands would also block those that Claude knows are read-only.

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// settingsFile is the part of Claude's settings.json that affects plan mode.
type settingsFile struct {
	// If UseAutoModeDuringPlan is true, a model decides whether a command may run.
	UseAutoModeDuringPlan bool `json:"useAutoModeDuringPlan"`
	Permissions           struct {
		Allow []string `json:"allow,omitempty"`
		Ask   []string `json:"ask,omitempty"`
	} `json:"permissions"`
}

// buildPlanModeSettings returns the content of the --settings file for mode plan.
func buildPlanModeSettings(job adapter.Job) []byte {
	var overrides settingsFile
	for _, path := range listSettingsPaths(job) {
		// A file that is missing or malformed is skipped, as Claude skips it.
		var settings settingsFile
		data, _ := os.ReadFile(path)
		_ = record.Unmarshal(data, &settings)
		for _, rule := range settings.Permissions.Allow {
			if strings.HasPrefix(rule, "Bash") || strings.HasPrefix(rule, "mcp__") {
				overrides.Permissions.Ask = append(overrides.Permissions.Ask, rule)
			}
		}
	}
	return record.Marshal(&overrides)
}

// listSettingsPaths returns the paths of the user's settings, and of the project settings in
// job.Cwd and its ancestors. For a git worktree, it includes those of the main checkout.
func listSettingsPaths(job adapter.Job) []string {
	configDirectory := cmp.Or(job.Getenv("CLAUDE_CONFIG_DIR"), job.Getenv("HOME")+"/.claude")
	paths := []string{filepath.Join(configDirectory, "settings.json")}
	addProject := func(directory string) {
		paths = append(paths, directory+"/.claude/settings.json", directory+"/.claude/settings.local.json")
	}
	previous := ""
	for directory := job.Cwd; directory != previous; directory = filepath.Dir(directory) {
		previous = directory
		addProject(directory)
		gitFile, _ := os.ReadFile(directory + "/.git")
		gitDirectory := strings.TrimPrefix(string(gitFile), "gitdir: ")
		if mainCheckout, _, ok := strings.Cut(gitDirectory, "/.git/worktrees/"); ok {
			addProject(mainCheckout)
		}
	}
	return paths
}
