package cursor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"convoy/lib/record"
)

// A toolCall is the value under the one key of a tool_call object that is not metadata.
type toolCall struct {
	Args   record.RawJSON `json:"args"`
	Result struct {
		Success  record.RawJSON `json:"success"`
		Failure  record.RawJSON `json:"failure"`
		Error    record.RawJSON `json:"error"`
		Rejected record.RawJSON `json:"rejected"`
		Denied   record.RawJSON `json:"permissionDenied"`
	} `json:"result"`

	// A call under the key "function" has these fields instead of a key of its own and Args.
	Name      string         `json:"name"`
	Arguments record.RawJSON `json:"arguments"`
}

// toolDetails holds the fields that Convoy reads from a tool call's arguments or result.
type toolDetails struct {
	Path        string `json:"path"`
	Command     string `json:"command"`
	Pattern     string `json:"pattern"`
	Glob        string `json:"globPattern"`
	Query       string `json:"query"`
	SearchTerm  string `json:"searchTerm"`
	URL         string `json:"url"`
	Description string `json:"description"`

	Content  string  `json:"content"`
	Stdout   *string `json:"stdout"`
	Stderr   string  `json:"stderr"`
	ExitCode int     `json:"exitCode"`
	Diff     string  `json:"diffString"`
	Reason   string  `json:"reason"`
	Todos    []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"todos"`
}

// parseToolDetails returns the zero value if data does not have the expected types, which
// means that an unknown tool uses the same field names.
func parseToolDetails(data []byte) toolDetails {
	var details toolDetails
	if record.Unmarshal(data, &details) != nil {
		return toolDetails{}
	}
	return details
}

// classifyTool returns the action and target of a call of the tool toolName.
func classifyTool(toolName string, details toolDetails) (action, target string) {
	switch toolName {
	case "read", "ls":
		return record.ActionRead, details.Path
	case "write", "edit", "delete":
		return record.ActionEdit, details.Path
	case "shell":
		return record.ActionCommand, details.Command
	case "grep", "glob", "semSearch":
		return record.ActionSearch, cmp.Or(details.Pattern, details.Glob, details.Query)
	case "webFetch", "webSearch":
		return record.ActionFetch, cmp.Or(details.URL, details.SearchTerm)
	case "task":
		return record.ActionAgent, details.Description
	}
	return record.ActionOther, ""
}

// handleToolCall reports whether line was recognized.
func (r *reader) handleToolCall(line *outputLine) bool {
	keys := slices.Sorted(maps.Keys(line.ToolCall))
	index := slices.IndexFunc(keys, func(key string) bool { return key == "function" || strings.HasSuffix(key, "ToolCall") })
	if index < 0 || line.Subtype != "started" && line.Subtype != "completed" {
		return false
	}
	key := keys[index]
	var call toolCall
	if record.Unmarshal(line.ToolCall[key], &call) != nil {
		return false
	}
	event := record.Event{ToolCallID: line.CallID, ToolName: strings.TrimSuffix(key, "ToolCall"), InputJSON: string(call.Args)}
	if key == "function" {
		event.ToolName = call.Name
		event.InputJSON = decodeText(call.Arguments)
	}
	arguments := cmp.Or(event.InputJSON, string(call.Result.Rejected))
	event.Action, event.Target = classifyTool(event.ToolName, parseToolDetails([]byte(arguments)))
	r.turn.Emit(record.KindToolInput, event) // The Turn drops this if the call has already begun.
	if line.Subtype == "completed" {
		r.emitToolResult(line.CallID, &call, line.ToolCall[key])
	}
	return true
}

// emitToolResult emits the output or error of call, which was decoded from rawCall.
func (r *reader) emitToolResult(toolCallID string, call *toolCall, rawCall record.RawJSON) {
	event := record.Event{ToolCallID: toolCallID}
	result := call.Result
	switch {
	case result.Success != nil:
		details := parseToolDetails(result.Success)
		event.OutputJSON = cmp.Or(details.Content, string(result.Success))
		event.Diff = details.Diff
		if details.Stdout != nil {
			event.OutputJSON = *details.Stdout + details.Stderr
		}
		r.turn.Emit(record.KindToolOutput, event)
		r.emitPlanProgress(details)
		return
	case result.Rejected != nil || result.Denied != nil:
		denial := record.Denial{ToolCallID: toolCallID}
		if r.turn.Start.Mode == record.ModePlan {
			denial.By = record.ByMode
		}
		r.turn.RecordDenial(denial)
		event.ErrorText = cmp.Or(parseToolDetails(result.Rejected).Reason, "not allowed")
	case parseToolDetails(result.Failure).Stdout != nil:
		details := parseToolDetails(result.Failure)
		event.ErrorText = fmt.Sprintf("exit status %d\n%s%s", details.ExitCode, *details.Stdout, details.Stderr)
	default: // Each tool has its own field names for an error.
		event.ErrorText = cmp.Or(decodeText(result.Error), decodeText(result.Failure), string(rawCall))
	}
	r.turn.Emit(record.KindToolError, event)
}

// emitPlanProgress emits the to-do list in a tool call's result. The arguments of the call
// are not used, because they may list only the changed items.
func (r *reader) emitPlanProgress(details toolDetails) {
	var steps []record.PlanStep
	for _, todo := range details.Todos {
		status := strings.ToLower(strings.TrimPrefix(todo.Status, "TODO_STATUS_"))
		status = strings.ReplaceAll(status, "_", "-")
		if status != "cancelled" {
			steps = append(steps, record.PlanStep{Text: todo.Content, Status: cmp.Or(status, "pending")})
		}
	}
	if len(steps) > 0 {
		r.turn.Emit(record.KindPlanProgress, record.Event{Steps: steps})
	}
}
