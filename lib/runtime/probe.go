package runtime

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"convoy/lib/config"
	"convoy/lib/execution/sandbox"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// Info reports whether a runtime can run on this machine, and its capabilities.
type Info struct {
	Kind       string `json:"kind"`
	Runtime    string `json:"runtime"`
	Extends    string `json:"extends,omitempty"`
	Executable string `json:"executable,omitempty"`
	Version    string `json:"version,omitempty"`
	adapter.Capabilities
	Why string `json:"why,omitempty"` // the reason that it cannot run; empty if it can

	Sandbox    bool   `json:"sandbox"`              // whether it can run with --sandbox
	SandboxWhy string `json:"sandboxWhy,omitempty"` // the reason that it cannot
}

const (
	// versionTimeout is long enough for an agent that starts a JavaScript engine.
	versionTimeout = 5 * time.Second
	// maxVersionOutputBytes is the size after which the output of --version is discarded.
	maxVersionOutputBytes = 4 << 10
)

// Probe describes every runtime, in the order of ListNames. It runs each executable that it
// finds with --version, except for the runtimes that run scripts.
func Probe(configured map[string]config.Runtime) []Info {
	names := ListNames(configured)
	infos := make([]Info, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { infos[i] = probeRuntime(name, configured) })
	}
	sandboxErr := sandbox.Probe()
	group.Wait()
	for i, name := range names {
		if definition, err := Find(name, configured); err == nil {
			err = cmp.Or(definition.GetSandboxAccess(record.Order{Mode: record.ModeAuto}).Refusal, sandboxErr)
			infos[i].Sandbox, infos[i].SandboxWhy = err == nil, formatWithHint(err)
		}
	}
	return infos
}

func probeRuntime(name string, configured map[string]config.Runtime) Info {
	info := Info{Kind: "runtime", Runtime: name, Extends: configured[name].Extends}
	definition, err := Find(name, configured)
	if err == nil {
		info.Capabilities = definition.Capabilities
		info.Executable, err = definition.FindExecutable(".")
	}
	if err != nil {
		info.Why = formatWithHint(err)
		return info
	}
	if !definition.Capabilities.Script {
		info.Version = readVersion(info.Executable, definition.Config)
	}
	return info
}

// readVersion returns the first line that executable prints for --version, or "" if that
// fails. Not every CLI has the flag, so a failure does not mean that the CLI cannot run.
func readVersion(executable string, table config.Runtime) string {
	var pool supervise.Pool
	defer pool.Close()
	treeID := record.NewID()
	variables := map[string]string{"CONVOY_TREE": treeID}
	maps.Copy(variables, table.Env)
	unsetNames := slices.Concat(table.UnsetEnv, []string{"CONVOY_DB", record.RunDBVariable, "CONVOY_API_KEY"})
	process, err := pool.Start(supervise.Command{
		Path:           executable,
		Args:           []string{table.Command, "--version"},
		Dir:            "/", // so that the agent does not load a repository's settings
		Env:            supervise.BuildEnvironment(os.Environ(), unsetNames, variables),
		MarkerVariable: "CONVOY_TREE=" + treeID,
		Deadline:       time.Now().Add(versionTimeout),
	})
	if err != nil {
		return ""
	}
	var stdout []byte
	event := <-process.Events
	for event.Exit == nil {
		if event.Stream == record.Stdout && len(stdout) < maxVersionOutputBytes {
			stdout = append(stdout, event.Data...)
		}
		event = <-process.Events
	}
	if status := event.Exit.Status; status == nil || status.ExitStatus() != 0 {
		return ""
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(string(stdout)), "\n")
	return textutil.FormatOneLine(firstLine, 80)
}

// formatWithHint returns the message of err followed by its hint, or "" if err is nil.
func formatWithHint(err error) string {
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok {
		return textutil.JoinNonEmpty("; ", err.Error(), commandErr.Hint)
	} else if err != nil {
		return err.Error()
	}
	return ""
}
