// Package opencode drives OpenCode through `opencode serve`. The server's events are recorded as
// lines of stdout, and each HTTP request that changes state as a line of stdin. The reader also
// parses the output of `opencode run --format json`.
package opencode

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// Runtime runs OpenCode as a local HTTP server.
var Runtime = adapter.Runtime{
	Name:        "opencode",
	Command:     "opencode",
	InstallHint: "npm install -g opencode-ai",
	Capabilities: adapter.Capabilities{
		Modes:    []string{record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto},
		Resume:   true,
		Ask:      true,
		Question: true,
		Steer:    true,
		Files:    true,
		Cost:     true,
		Warm:     true,
	},
	MatchesOutput: matchesOutput,
	NewReader:     func(turn *adapter.Turn) adapter.Reader { return newReader(turn) },
	Launch:        buildLaunch,
	SandboxAccess: GetSandboxAccess,
	NativeArgs:    func(sessionID string) []string { return []string{"--session", sessionID} },
}

func matchesOutput(line []byte) bool {
	var e event
	if record.Unmarshal(line, &e) != nil {
		return false
	}
	e = *cmp.Or(e.Payload, &e)
	return e.Type != "" && (strings.HasPrefix(e.ID, "evt_") || strings.HasPrefix(e.SessionID, "ses_"))
}

func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	if job.Model != "" && !strings.Contains(job.Model, "/") {
		return adapter.Launch{}, fmt.Errorf("model %q: OpenCode needs PROVIDER/MODEL, as `opencode models` lists them", job.Model)
	}
	password := rand.Text()
	shell, envOverrides, err := EnforceMode(job, "", "")
	if err != nil {
		return adapter.Launch{}, err
	}
	return adapter.Launch{
		Args:              append([]string{"serve", "--hostname", "127.0.0.1", "--port", "0"}, job.Args...),
		Env:               []string{"OPENCODE_SERVER_USERNAME=" + username, "OPENCODE_SERVER_PASSWORD=" + password},
		EnvOverrides:      envOverrides,
		IgnoresStdinClose: true,
		Driver:            newDriver(job.Cwd, password, shell),
	}, nil
}
