package acp

import (
	"path/filepath"

	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/opencode"
)

// getSandboxAccess knows only OpenCode. The configuration of any other agent declares its paths.
func getSandboxAccess(job adapter.Job) adapter.SandboxAccess {
	if filepath.Base(job.Config.Command) == opencode.Runtime.Command {
		return opencode.GetSandboxAccess(job)
	}
	return adapter.SandboxAccess{}
}
