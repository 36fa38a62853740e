// Package cursor runs Cursor's CLI in print mode, with one process per turn.
// It is based on Cursor's documentation and has not been tested against the real CLI.
package cursor

import (
	"cmp"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// Runtime is Cursor. In print mode it edits files without requesting approval, so it does
// not support mode ask.
var Runtime = adapter.Runtime{
	Name:          "cursor",
	Command:       "cursor-agent",
	InstallHint:   "see https://cursor.com/docs/cli/installation",
	Capabilities:  adapter.Capabilities{Modes: []string{record.ModePlan, record.ModeEdit, record.ModeAuto}, Resume: true},
	MatchesOutput: isCursorOutput,
	NewReader:     func(turn *adapter.Turn) adapter.Reader { return &reader{turn: turn} },
	Launch:        buildLaunch,
	SandboxAccess: getSandboxAccess,
	NativeArgs:    func(sessionID string) []string { return []string{"--resume=" + sessionID} },
}

func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	// Cursor saves the last --model as its default, even one that it rejected, so the flag
	// is always passed.
	args := []string{
		"-p",
		"--output-format", "stream-json",
		"--stream-partial-output",
		"--trust",
		"--workspace", job.Cwd,
		"--model=" + cmp.Or(job.Model, "auto"),
	}
	switch job.Mode {
	case record.ModePlan:
		args = append(args, "--mode", "plan")
	case record.ModeAuto:
		args = append(args, "--force")
	}
	if job.SessionID != "" {
		args = append(args, "--resume="+job.SessionID)
	}
	prompt := job.Prompt
	if prefix := job.BuildPromptPrefix(); prefix != "" { // Cursor has no flag for a system prompt.
		prompt = prefix + "\n\n" + prompt
	}
	return adapter.Launch{Args: append(args, job.Args...), Stdin: []byte(prompt)}, nil
}

// isCursorOutput reports whether data is a line of Cursor's output. Claude Code's lines are
// similar, but have uuid, tools or num_turns.
func isCursorOutput(data []byte) bool {
	var line struct {
		Type          string   `json:"type"`
		SessionID     string   `json:"session_id"`
		APIKeySource  string   `json:"apiKeySource"`
		CallID        string   `json:"call_id"`
		APIDurationMs *float64 `json:"duration_api_ms"`

		UUID      string   `json:"uuid"`
		Tools     []string `json:"tools"`
		TurnCount *int     `json:"num_turns"`
	}
	if record.Unmarshal(data, &line) != nil || line.SessionID == "" {
		return false
	}
	if line.UUID != "" || line.Tools != nil || line.TurnCount != nil {
		return false
	}
	return line.Type == "system" && line.APIKeySource != "" ||
		line.Type == "tool_call" && line.CallID != "" ||
		line.Type == "result" && line.APIDurationMs != nil
}
