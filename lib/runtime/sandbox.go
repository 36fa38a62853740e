package runtime

import (
	"maps"
	"slices"

	"convoy/lib/config"
	"convoy/lib/execution/sandbox"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// GetSandboxAccess returns what the runtime's directory and its configuration declare for order.
func (d Definition) GetSandboxAccess(order record.Order) (access adapter.SandboxAccess) {
	if d.SandboxAccess != nil {
		access = d.SandboxAccess(adapter.Job{Order: order, Config: d.Config})
	}
	access.Mounts = append(access.Mounts, sandbox.NewUserMounts(d.Config.SandboxRead, d.Config.SandboxWrite)...)
	access.Variables = append(access.Variables, d.Config.SandboxEnv...)
	return access
}

// ListStateDirs returns the directories with the logins and sessions of all runtimes.
func ListStateDirs(configured map[string]config.Runtime) []string {
	dirs := map[string]bool{}
	for _, name := range ListNames(configured) {
		if definition, err := Find(name, configured); err == nil {
			for _, dir := range definition.GetSandboxAccess(record.Order{}).StateDirs {
				dirs[dir] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}
