package codex

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// Only these shells, in these directories, are stripped from a command. The model can name any
// program as its shell, and a permission rule must then allow that program.
var (
	shells    = []string{"bash", "zsh", "sh", "dash"}
	shellDirs = []string{"", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/", "/run/current-system/sw/bin/"}
)

// stripShellWrapper returns command as the model wrote it, without the "bash -lc" that Codex adds.
func stripShellWrapper(command string) string {
	shell, rest, _ := strings.Cut(command, " ")
	flag, quoted, _ := strings.Cut(rest, " ")
	dir, name := path.Split(shell)
	isSystemShell := slices.Contains(shellDirs, dir) && slices.Contains(shells, name)
	if isSystemShell && (flag == "-lc" || flag == "-c") {
		if script, ok := unquoteShellWord(quoted); ok && script != "" {
			return script
		}
	}
	return command
}

// unquoteShellWord removes the shell quoting from word. It returns false unless word is exactly one
// argument.
func unquoteShellWord(word string) (string, bool) {
	var out strings.Builder
	out.Grow(len(word))
	var quote byte
	for i := 0; i < len(word); i++ {
		switch c := word[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && strings.IndexByte(" \t\n;&|<>()$`", c) >= 0:
			return "", false
		case c == '\\' && i+1 < len(word) && (quote == 0 || quote == '"' && strings.IndexByte("$`\"\\", word[i+1]) >= 0):
			i++
			out.WriteByte(word[i])
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), quote == 0
}

// NewCommandEvent returns the event for a tool call that runs command in dir, which may be empty.
func NewCommandEvent(command, dir string) record.Event {
	input := struct {
		Command string `json:"command"`
		Cwd     string `json:"cwd,omitempty"`
	}{stripShellWrapper(command), dir}
	return record.Event{
		ToolName:  "exec_command",
		Action:    record.ActionCommand,
		Target:    input.Command,
		InputJSON: string(record.Marshal(&input)),
	}
}

// NewPatchEvent returns the event for a tool call that changes the files at paths.
func NewPatchEvent(paths []string) record.Event {
	input := struct {
		Paths []string `json:"paths"`
	}{paths}
	e := record.Event{ToolName: "apply_patch", Action: record.ActionEdit, InputJSON: string(record.Marshal(&input))}
	if len(paths) > 0 {
		e.Target = paths[0]
	}
	if len(paths) > 1 {
		e.Targets = paths
	}
	return e
}

// NewToolEvent returns the event for a tool call for which Codex reports only a target.
func NewToolEvent(name, action, target string) record.Event {
	return record.Event{ToolName: name, Action: action, Target: target, InputJSON: "{}"}
}

// NewMCPEvent returns the event for a call of tool on an MCP server.
func NewMCPEvent(server, tool string, arguments []byte) record.Event {
	return record.Event{
		ToolName:  strings.TrimPrefix(server+"."+tool, "."),
		Action:    record.ActionOther,
		InputJSON: cmp.Or(string(arguments), "{}"),
	}
}

// A CallResult is the result of a tool call.
type CallResult struct {
	Status   string
	Output   string
	ExitCode *int
	Result   []byte // JSON, from an MCP server
}

// Emit emits the tool-output or tool-error event for the tool call that e identifies.
func (result CallResult) Emit(turn *adapter.Turn, e record.Event) {
	switch {
	case result.ExitCode != nil && *result.ExitCode != 0:
		e.ErrorText = strings.TrimSpace(fmt.Sprintf("exit status %d\n%s", *result.ExitCode, result.Output))
	case result.Status != "completed" && result.Status != "":
		e.ErrorText = cmp.Or(result.Output, result.Status)
	case len(result.Result) > 0 && string(result.Result) != "null":
		e.OutputJSON = string(result.Result)
	default:
		e.OutputJSON = string(record.Marshal(result.Output))
	}
	if e.ErrorText != "" {
		turn.Emit(record.KindToolError, e)
	} else {
		turn.Emit(record.KindToolOutput, e)
	}
}

// RecordDenial records a tool call that Codex denied without an approval request.
func RecordDenial(turn *adapter.Turn, toolCallID string) {
	by := record.ByNobody
	if turn.Start.Mode == record.ModePlan {
		by = record.ByMode
	}
	turn.RecordDenial(record.Denial{ToolCallID: toolCallID, By: by})
}
