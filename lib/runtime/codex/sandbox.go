package codex

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"convoy/lib/execution/sandbox"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// GetSandboxAccess returns what Codex needs inside a sandbox.
func GetSandboxAccess(job adapter.Job) adapter.SandboxAccess {
	home := job.Getenv("HOME")
	dir := cmp.Or(job.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
	profiles, _ := filepath.Glob(filepath.Join(dir, "*.config.toml"))
	providerKeys := adapter.FindVariableNames(`(?:env_key|bearer_token_env_var)\s*=\s*["'](\w+)`, append(profiles, dir+"/config.toml")...)
	access := adapter.SandboxAccess{
		StateDirs: []string{dir},
		Mounts: slices.Concat(
			sandbox.NewMountsIn(dir, sandbox.Visible, "config.toml", "AGENTS.md", "AGENTS.override.md", "agents", "hooks.json",
				"packages", "prompts", "rules", "skills"),
			sandbox.NewMounts(sandbox.Visible, append(profiles, filepath.Join(home, ".agents"))...),
			sandbox.NewMountsIn(dir, sandbox.Synced, "auth.json"),
			sandbox.NewMountsIn(dir, sandbox.Writable, "sessions"),
		),
		Variables: append(providerKeys, "OPENAI_*", "CODEX_*"),
	}
	if os.Geteuid() == 0 && job.Mode != record.ModeAuto {
		access.Refusal = &record.Failure{
			Class:   record.ClassPermanent,
			Message: "Codex's own sandbox, which mode " + job.Mode + " needs, cannot start inside --sandbox as root; run the worker as another user, or give --mode auto",
		}
	}
	return access
}
