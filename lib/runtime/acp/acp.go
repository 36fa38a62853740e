// Package acp drives any agent that implements version 1 of the Agent Client Protocol, and parses
// its output. The protocol lets the agent decide which tool calls need approval. The driver
// therefore selects a mode in which the agent requests approval, and fails the run if the agent
// edits a file that the run's mode does not permit.
package acp

import (
	"crypto/rand"
	"errors"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/opencode"
)

const configHint = `define it in the config: [runtimes.NAME] with extends = "acp", command and args`

// Runtime runs an ACP agent. It has no default command, so the config must set one.
var Runtime = adapter.Runtime{
	Name:        "acp",
	InstallHint: configHint,
	Capabilities: adapter.Capabilities{
		Modes:  []string{record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto},
		Resume: true,
		Ask:    true,
		Files:  true,
		Cost:   true,
		Warm:   true,
	},
	MatchesOutput: matchesOutput,
	NewReader:     func(turn *adapter.Turn) adapter.Reader { return newReader(turn) },
	Launch:        buildLaunch,
	SandboxAccess: getSandboxAccess,
}

func matchesOutput(line []byte) bool {
	var m struct {
		Method string `json:"method"`
		Result result `json:"result"`
	}
	if record.Unmarshal(line, &m) != nil {
		return false
	}
	return m.Result.Version != 0 || m.Result.StopReason != "" ||
		m.Method == "session/update" || m.Method == "session/request_permission"
}

// These are JSON members for OpenCode's configuration. Sub-agents are disabled in the modes that
// request approval, because OpenCode does not forward their requests and the turn would hang. By
// default, OpenCode also ends a turn at the first denial.
const (
	openCodeApprovalRules = `"question**":"deny","task**":"deny"`
	openCodeAutoRules     = `"external_directory":"allow","doom_loop":"allow"`
	openCodeDefaults      = `"experimental":{"continue_loop_on_deny":true}`
)

// buildLaunch sets OpenCode's environment variables for every agent, because a wrapper script can
// hide which agent the command is. Other agents ignore them.
func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	if job.Config.Command == "" {
		return adapter.Launch{}, errors.New("runtime acp has no command of its own; " + configHint)
	}
	permissions := openCodeApprovalRules
	if job.Mode == record.ModeAuto {
		permissions = openCodeAutoRules
	}
	shell, envOverrides, err := opencode.EnforceMode(job, openCodeDefaults, permissions)
	// "opencode acp" also serves HTTP, which every local user can reach unless it has a password.
	env := []string{"OPENCODE_SERVER_PASSWORD=" + rand.Text()}
	return adapter.Launch{Args: job.Args, Env: env, EnvOverrides: envOverrides, Driver: &driver{shell: shell}}, err
}
