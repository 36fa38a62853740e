package model

import (
	"fmt"
	"os"
	"path/filepath"
)

const codexConfig = `model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }

[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
request_max_retries = 0
stream_max_retries = 0
`

const openCodeConfig = `{
  "model": "mock/m1", "autoupdate": false, "share": "disabled", "enabled_providers": ["mock"],
  "provider": {"mock": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "%s/v1", "apiKey": "{env:MOCK_API_KEY}"},
    "models": {"m1": {
      "limit": {"context": 128000, "output": 4096}, "cost": {"input": 1, "output": 2},
      "modalities": {"input": ["text", "image"], "output": ["text"]}
    }}
  }}
}
`

const convoyConfig = `[runtimes.opencode-acp]
extends = "acp"
command = "opencode"
args = ["acp"]
`

// ConfigureAgents writes configuration files under home, a temporary home directory, so that the
// agents use the model at url. It keeps existing files, and returns the environment variables
// that the agents also need. Retries are disabled for Claude Code and Codex, so that errors appear immediately.
func ConfigureAgents(home, url string) ([]string, error) {
	for name, text := range map[string]string{
		".codex/config.toml":             fmt.Sprintf(codexConfig, url),
		".config/opencode/opencode.json": fmt.Sprintf(openCodeConfig, url),
		".config/convoy/config.toml":     convoyConfig,
	} {
		file := filepath.Join(home, name)
		if _, err := os.Stat(file); err == nil {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return nil, err
		}
	}
	return []string{
		"HOME=" + home,
		"MODEL_URL=" + url,
		"MOCK_API_KEY=dummy",
		"ANTHROPIC_BASE_URL=" + url,
		"ANTHROPIC_API_KEY=dummy",
		"CLAUDE_CODE_MAX_RETRIES=0",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_ERROR_REPORTING=1",
		"DISABLE_AUTOUPDATER=1",
		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	}, nil
}
