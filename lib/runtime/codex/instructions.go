package codex

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"convoy/lib/runtime/adapter"
)

// BuildDeveloperInstructions returns the developer instructions for job, or "" to leave Codex's own.
// They replace those in Codex's config.toml, so they include those unless job has a system prompt.
func BuildDeveloperInstructions(job adapter.Job) string {
	if job.SystemPrompt != "" || job.Instructions == "" {
		return job.BuildSystemPrompt()
	}
	if job.HasArgumentPrefix("developer_instructions") {
		return ""
	}
	var settings struct {
		Instructions string `toml:"developer_instructions"`
	}
	// A missing file has no instructions, and Codex reports a malformed one itself.
	data, _ := os.ReadFile(filepath.Join(cmp.Or(job.Getenv("CODEX_HOME"), job.Getenv("HOME")+"/.codex"), "config.toml"))
	_ = toml.Unmarshal(data, &settings)
	job.SystemPrompt = settings.Instructions
	return job.BuildSystemPrompt()
}
