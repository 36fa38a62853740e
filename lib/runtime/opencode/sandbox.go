package opencode

import (
	"path/filepath"
	"slices"

	"convoy/lib/execution/sandbox"
	"convoy/lib/runtime/adapter"
)

// providerVariables are the keys of the common model providers, which OpenCode uses without any configuration.
var providerVariables = []string{
	"OPENCODE_*", "ANTHROPIC_API_KEY", "AZURE_API_KEY", "CEREBRAS_API_KEY", "DEEPSEEK_API_KEY", "GEMINI_API_KEY",
	"GOOGLE_GENERATIVE_AI_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "XAI_API_KEY",
}

// GetSandboxAccess returns what OpenCode needs inside a sandbox.
func GetSandboxAccess(job adapter.Job) adapter.SandboxAccess {
	configDir := filepath.Join(sandbox.GetXDGDir(job.Getenv, "XDG_CONFIG_HOME", ".config"), "opencode")
	dataDir := filepath.Join(sandbox.GetXDGDir(job.Getenv, "XDG_DATA_HOME", ".local/share"), "opencode")
	configFiles := []string{configDir + "/opencode.json", configDir + "/opencode.jsonc", configDir + "/config.json", job.Getenv("OPENCODE_CONFIG")}
	return adapter.SandboxAccess{
		StateDirs: []string{configDir, dataDir},
		Mounts: slices.Concat(
			sandbox.NewMounts(sandbox.Visible, append(configFiles, job.Getenv("OPENCODE_CONFIG_DIR"))...),
			sandbox.NewMountsIn(configDir, sandbox.Visible, "AGENTS.md", "agent", "agents", "command", "commands", "plugin", "plugins",
				"skill", "skills", "tool", "tools"),
			sandbox.NewMountsIn(job.Getenv("HOME"), sandbox.Visible, ".agents", ".claude/CLAUDE.md", ".claude/skills"),
			sandbox.NewMounts(sandbox.Writable, dataDir),
			// An OpenCode outside the sandbox runs programs and git in these directories.
			sandbox.NewMountsIn(dataDir, sandbox.Private, "bin", "snapshot"),
		),
		Variables: append(adapter.FindVariableNames(`\{env:(\w+)\}`, configFiles...), providerVariables...),
	}
}
