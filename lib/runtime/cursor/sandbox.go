package cursor

import (
	"cmp"
	"path/filepath"
	"slices"

	"convoy/lib/execution/sandbox"
	"convoy/lib/runtime/adapter"
)

func getSandboxAccess(job adapter.Job) adapter.SandboxAccess {
	home := job.Getenv("HOME")
	dir := cmp.Or(job.Getenv("CURSOR_CONFIG_DIR"), filepath.Join(home, ".cursor"))
	configDir := filepath.Join(sandbox.GetXDGDir(job.Getenv, "XDG_CONFIG_HOME", ".config"), "cursor")
	access := adapter.SandboxAccess{
		StateDirs: []string{dir, configDir},
		Mounts: slices.Concat(
			sandbox.NewMountsIn(home, sandbox.Visible, ".local/share/cursor-agent"),
			sandbox.NewMountsIn(dir, sandbox.Visible, "commands", "hooks.json", "mcp.json", "rules", "skills"),
			sandbox.NewMountsIn(configDir, sandbox.Synced, "auth.json"),
		),
		Variables: []string{"CURSOR_*"},
	}
	for _, stateDir := range access.StateDirs { // Cursor uses the second if XDG_CONFIG_HOME is set
		access.Mounts = slices.Concat(access.Mounts,
			sandbox.NewMountsIn(stateDir, sandbox.Copied, "cli-config.json"), sandbox.NewMountsIn(stateDir, sandbox.Writable, "chats"))
	}
	return access
}
