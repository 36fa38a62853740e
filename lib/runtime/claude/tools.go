package claude

// This file converts Claude's tool calls and their results to events.

import (
	"bytes"
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// toolArguments holds the arguments of Claude's built-in tools that identify a call's target.
type toolArguments struct {
	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
	Command      string `json:"command"`
	Pattern      string `json:"pattern"`
	Path         string `json:"path"`
	Query        string `json:"query"`
	URL          string `json:"url"`
	Description  string `json:"description"`
	Skill        string `json:"skill"`
	Plan         string `json:"plan"`
	Todos        []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"todos"`
	Questions []adapter.Question `json:"questions"`
}

// describeToolCall returns the event and the decoded arguments of call. Permission rules are
// matched against the event's action and target, so the action of an MCP tool is always
// "other", regardless of the names of its arguments.
func describeToolCall(call toolCall) (record.Event, toolArguments) {
	var args toolArguments
	if record.Unmarshal(call.Input, &args) != nil {
		args = toolArguments{}
	}
	event := record.Event{ToolCallID: call.ToolUseID, ToolName: call.ToolName, InputJSON: string(call.Input)}
	event.Action, event.Target = classifyTool(call.ToolName, &args)
	return event, args
}

func classifyTool(toolName string, args *toolArguments) (action, target string) {
	switch toolName {
	case "Read":
		return record.ActionRead, args.FilePath
	case "Write", "Edit", "MultiEdit":
		return record.ActionEdit, args.FilePath
	case "NotebookEdit":
		return record.ActionEdit, args.NotebookPath
	case "Bash", "Monitor":
		return record.ActionCommand, args.Command
	case "Grep", "Glob":
		return record.ActionSearch, args.Pattern
	case "WebFetch":
		return record.ActionFetch, args.URL
	case "WebSearch":
		return record.ActionFetch, args.Query
	case "Agent", "Task":
		return record.ActionAgent, args.Description
	case "Skill":
		return record.ActionOther, args.Skill
	}
	return record.ActionOther, ""
}

func (r *reader) emitToolInput(parentToolUseID string, call toolCall) {
	event, args := describeToolCall(call)
	event.ParentToolCallID = parentToolUseID
	r.turn.Emit(record.KindToolInput, event)
	if call.ToolName == "TodoWrite" {
		plan := record.Event{ParentToolCallID: parentToolUseID}
		for _, todo := range args.Todos {
			status := strings.ReplaceAll(todo.Status, "_", "-")
			plan.Steps = append(plan.Steps, record.PlanStep{Text: todo.Content, Status: status})
		}
		r.turn.Emit(record.KindPlanProgress, plan)
	}
}

func (r *reader) emitToolProgress(toolUseID, text string) {
	if r.turn.IsCallOpen(toolUseID) {
		r.turn.Emit(record.KindToolProgress, record.Event{ToolCallID: toolUseID, Text: text})
	}
}

// handleUserMessage emits the tool results in a user line. It ignores the other content
// blocks, which are echoes of input and summaries.
func (r *reader) handleUserMessage(line *outputLine) {
	for _, meta := range line.ToolResultMeta {
		rejectedByConfig := meta.Permission.Decision == "reject" && meta.Permission.Source == "config"
		if rejectedByConfig && r.deniedBy[meta.ID] == record.ByUser {
			r.deniedBy[meta.ID] = record.ByNobody // Stdin was closed before the answer arrived.
		}
		deniedByHook := meta.Permission.Decision == "reject" && meta.Permission.Source == "hook"
		if r.deniedBy[meta.ID] == "" && (meta.RefusedBy == "rule" || deniedByHook) {
			r.deniedBy[meta.ID] = record.ByRule
		}
	}
	for _, block := range line.Message.Content {
		if block.Type == "tool_result" {
			r.emitToolResult(line, block)
		}
	}
}

func (r *reader) emitToolResult(line *outputLine, block contentBlock) {
	event := record.Event{ToolCallID: block.ToolUseID, ParentToolCallID: line.ParentToolUseID}
	if block.IsError {
		text := strings.TrimPrefix(string(block.Content), "<tool_use_error>")
		event.ErrorText = strings.TrimSuffix(text, "</tool_use_error>")
		r.turn.Emit(record.KindToolError, event)
		return
	}
	event.OutputJSON = string(block.Content)
	event.Diff = formatDiff(line.ToolUseResult)
	r.turn.Emit(record.KindToolOutput, event)
}

// formatDiff returns the file change in toolUseResult as a unified diff, or "" if there is none.
func formatDiff(toolUseResult []byte) string {
	var change struct {
		Type    string `json:"type"`
		Path    string `json:"filePath"`
		Content string `json:"content"`
		Hunks   []struct {
			OldStart int      `json:"oldStart"`
			OldLines int      `json:"oldLines"`
			NewStart int      `json:"newStart"`
			NewLines int      `json:"newLines"`
			Lines    []string `json:"lines"`
		} `json:"structuredPatch"`
	}
	if !bytes.Contains(toolUseResult, []byte(`"structuredPatch"`)) || record.Unmarshal(toolUseResult, &change) != nil {
		return ""
	}
	var diff strings.Builder
	if change.Type == "create" && change.Content != "" {
		body, hasFinalNewline := strings.CutSuffix(change.Content, "\n")
		fmt.Fprintf(&diff, "--- /dev/null\n+++ %s\n", change.Path)
		fmt.Fprintf(&diff, "@@ -0,0 +1,%d @@\n", strings.Count(body, "\n")+1)
		fmt.Fprintf(&diff, "+%s\n", strings.ReplaceAll(body, "\n", "\n+"))
		if !hasFinalNewline {
			diff.WriteString("\\ No newline at end of file\n")
		}
	} else if len(change.Hunks) > 0 {
		fmt.Fprintf(&diff, "--- %s\n+++ %s\n", change.Path, change.Path)
		for _, hunk := range change.Hunks {
			fmt.Fprintf(&diff, "@@ -%d,%d +%d,%d @@\n", hunk.OldStart, hunk.OldLines, hunk.NewStart, hunk.NewLines)
			fmt.Fprintf(&diff, "%s\n", strings.Join(hunk.Lines, "\n"))
		}
	}
	return diff.String()
}
