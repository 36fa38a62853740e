// Package agent is the runtime of the built-in agent. It also defines the protocol between
// that agent and spawn: one Job on the agent's stdin, and a sequence of Lines on its stdout.
package agent

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// Runtime is the built-in agent. Its conversation is stored in the database, as steps.
var Runtime = adapter.Runtime{
	Name:        "agent",
	Command:     "convoy-agent",
	Bundled:     true,
	InstallHint: "install convoy-agent in the same directory as convoy-spawn",
	Capabilities: adapter.Capabilities{
		Modes:  []string{record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto},
		Resume: true,
		Ask:    true,
		Steps:  true,
	},
	MatchesOutput: func(data []byte) bool {
		var line Line
		return record.Unmarshal(data, &line) == nil && line.Event == EventBegin && line.Session != ""
	},
	NewReader:     func(turn *adapter.Turn) adapter.Reader { return reader{turn} },
	Launch:        buildLaunch,
	SandboxAccess: getSandboxAccess,
}

// A Job describes a run to the agent. It contains no secrets.
type Job struct {
	record.Settings
	Prompt         string         `json:"prompt"`
	Summary        string         `json:"summary,omitempty"`
	Grants         []record.Grant `json:"grants,omitempty"`
	ThreadEnvNames []string       `json:"own,omitempty"` // the names of the environment variables that the thread sets
	TempDirectory  string         `json:"scratch"`       // a private directory that is removed when the run ends
}

func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	if len(job.Args) > 0 {
		return adapter.Launch{}, exitcode.Usage.Errorf("the built-in agent takes no arguments after --")
	}
	// The empty file is written only to obtain the run's temporary directory.
	tempFile, err := job.WriteTempFile("run", nil)
	job.SystemPrompt = job.BuildSystemPrompt()
	agentJob := Job{
		Settings:       job.Settings,
		Prompt:         strings.TrimPrefix(job.Prompt, job.Summary+"\n\n"),
		Summary:        job.Summary,
		Grants:         job.Grants,
		ThreadEnvNames: slices.Sorted(maps.Keys(job.Env)),
		TempDirectory:  filepath.Dir(tempFile),
	}
	return adapter.Launch{Args: []string{"turn"}, Stdin: record.Marshal(agentJob)}, err
}

// The values of Line.Event that are not record kinds.
const (
	EventBegin  = "begin"
	EventUsage  = "usage"  // one model call has ended
	EventDenied = "denied" // a tool call was denied
	EventEnd    = "end"
)

// A Line is one line of the agent's stdout.
type Line struct {
	Event   string `json:"event"` // an Event constant, or the kind of the record to emit
	Session string `json:"session,omitempty"`
	Text    string `json:"text,omitempty"` // text, or a tool call's input, output or error

	ToolCallID string `json:"call,omitempty"`
	ToolName   string `json:"tool,omitempty"`
	Action     string `json:"action,omitempty"`
	Target     string `json:"target,omitempty"`
	By         string `json:"by,omitempty"`

	Usage         *record.Usage `json:"usage,omitempty"`
	ContextWindow int64         `json:"window,omitempty"` // the size of the context window, in tokens

	Outcome string          `json:"outcome,omitempty"`
	Error   *record.Failure `json:"error,omitempty"`
}
