// Package claude runs Claude Code over its bidirectional stream-json protocol. It parses
// output in that format, and the output of --output-format json.
package claude

import (
	"path/filepath"
	"strconv"
	"strings"
	"uuid"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// Runtime is Claude Code.
var Runtime = adapter.Runtime{
	Name:        "claude-code",
	Command:     "claude",
	InstallHint: "npm install -g @anthropic-ai/claude-code",
	Capabilities: adapter.Capabilities{
		Modes:    []string{record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto},
		Resume:   true,
		Fork:     true,
		Ask:      true,
		Question: true,
		Steer:    true,
		Files:    true,
		Cost:     true,
		Warm:     true,
	},
	MatchesOutput: isClaudeOutput,
	NewReader:     func(turn *adapter.Turn) adapter.Reader { return newReader(turn) },
	Launch:        buildLaunch,
	SandboxAccess: getSandboxAccess,
	NativeArgs:    func(sessionID string) []string { return []string{"--resume=" + sessionID} },
}

// parentSessionVariables are the environment variables that Claude Code sets for its child
// processes. An agent that inherited them would behave as a part of the parent's session.
var parentSessionVariables = []string{
	"CLAUDECODE",
	"CLAUDE_CODE_ENTRYPOINT",
	"CLAUDE_CODE_SESSION_ID",
	"CLAUDE_CODE_CHILD_SESSION",
	"CLAUDE_CODE_SSE_PORT",
	"CLAUDE_CODE_MESSAGING_SOCKET",
	"CLAUDE_CODE_MESSAGING_TOKEN",
	"CLAUDE_CODE_EXECPATH",
	"CLAUDE_PID",
	"CLAUDE_CODE_CHILD_NOTES_DIR",
	"CLAUDE_CODE_SESSION_ATTENDED",
	"CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
}

// withheldTools promise a turn after the run has ended, or move the work to a worktree that
// Convoy does not commit.
var withheldTools = []string{
	"ScheduleWakeup", "CronCreate", "CronDelete", "CronList", "RemoteTrigger",
	"EnterWorktree", "ExitWorktree", "Agent(isolation:worktree)",
}

// getPermissionMode returns the --permission-mode for a Convoy mode. It leaves the decisions
// to spawn, which answers every request according to the run's mode. Claude's acceptEdits
// also allows rm and mv, which mode edit must not, and Claude rejects bypassPermissions when
// it runs as root.
func getPermissionMode(mode string) string {
	switch mode {
	case record.ModePlan:
		return "plan"
	case record.ModeAuto:
		return "acceptEdits"
	}
	return "manual"
}

func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	if !job.HasArgumentPrefix("--append-system-prompt") { // Claude appends only one system prompt.
		job.SystemPrompt = job.BuildSystemPrompt()
	}
	// The file is written even if it is empty, to obtain the directory for attachments.
	systemPromptPath, err := job.WriteTempFile("system-prompt", []byte(job.SystemPrompt))
	if err != nil {
		return adapter.Launch{}, err
	}
	launch := adapter.Launch{
		Args: []string{
			"-p",
			"--input-format", "stream-json",
			"--output-format", "stream-json",
			"--verbose",
			"--include-partial-messages",
			"--forward-subagent-text",
			"--permission-prompt-tool", "stdio",
			"--allowedTools=Read(/" + filepath.Dir(systemPromptPath) + "/**)",
			"--disallowedTools=" + strings.Join(withheldTools, ","),
			"--permission-mode", getPermissionMode(job.Mode),
		},
		Env:      []string{"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS=1"},
		UnsetEnv: parentSessionVariables,
		Driver:   &driver{},
	}
	if job.Mode == record.ModePlan {
		settingsPath, err := job.WriteTempFile("settings.json", buildPlanModeSettings(job))
		if err != nil {
			return adapter.Launch{}, err
		}
		launch.Args = append(launch.Args, "--settings="+settingsPath)
	}
	if job.SessionID != "" {
		launch.Args = append(launch.Args, "--resume="+job.SessionID)
	} else {
		launch.SessionID = uuid.NewV4().String()
		launch.Args = append(launch.Args, "--session-id="+launch.SessionID)
	}
	if job.ForkFrom != "" {
		launch.Args = append(launch.Args, "--fork-session", "--resume="+job.ForkFrom)
	}
	if job.Model != "" {
		launch.Args = append(launch.Args, "--model="+job.Model)
	}
	if remainingUSD := job.MaxCostUSD - job.SpentUSD; remainingUSD > 0 {
		// Claude reports cost only at the end of a turn, so it must enforce the budget itself.
		// It counts from the start of its process, even in a resumed session.
		launch.Args = append(launch.Args, "--max-budget-usd="+strconv.FormatFloat(remainingUSD, 'f', -1, 64))
	}
	if job.SystemPrompt != "" {
		// With the snapshot enabled, a resumed session would keep its first system prompt.
		launch.Args = append(launch.Args, "--append-system-prompt-file", systemPromptPath, "--system-prompt-snapshot", "off")
	}
	launch.Args = append(launch.Args, job.Args...)
	return launch, nil
}

// isClaudeOutput reports whether data is a line of Claude Code's output, or an array of such
// lines. Cursor's lines have the same types and a session_id, but no uuid or claude_code_version.
func isClaudeOutput(data []byte) bool {
	type lineHead struct {
		Type      string `json:"type"`
		UUID      string `json:"uuid"`
		SessionID string `json:"session_id"`
		Version   string `json:"claude_code_version"`
	}
	lines := make([]lineHead, 1)
	if record.Unmarshal(data, &lines[0]) != nil && record.Unmarshal(data, &lines) != nil {
		return false
	}
	return len(lines) > 0 && lines[0].Type != "" && (lines[0].UUID != "" || lines[0].Version != "") && lines[0].SessionID != ""
}
