package codexexec

import (
	"cmp"
	"strconv"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/codex"
)

// An event is one line of "codex exec --json".
type event struct {
	Type     string      `json:"type"`
	ThreadID string      `json:"thread_id"`
	Message  string      `json:"message"`
	Error    codex.Error `json:"error"`
	Item     item        `json:"item"`
	Usage    struct {
		Input  int64 `json:"input_tokens"`
		Cached int64 `json:"cached_input_tokens"`
		Output int64 `json:"output_tokens"`
	} `json:"usage"`
}

type item struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Status   string `json:"status"`
	Text     string `json:"text"`
	Phase    string `json:"phase"`
	Message  string `json:"message"`
	Command  string `json:"command"`
	Output   string `json:"aggregated_output"`
	ExitCode *int   `json:"exit_code"`
	Changes  []struct {
		Path string `json:"path"`
	} `json:"changes"`
	Items []struct {
		Text      string `json:"text"`
		Completed bool   `json:"completed"`
	} `json:"items"`
	Server    string         `json:"server"`
	Tool      string         `json:"tool"`
	Arguments record.RawJSON `json:"arguments"`
	Result    record.RawJSON `json:"result"`
	Error     codex.Error    `json:"error"`
	Query     string         `json:"query"`
	Prompt    string         `json:"prompt"`
}

type reader struct {
	turn       *adapter.Turn
	decoded    event // reused for each line
	answer     codex.AnswerBuilder
	totalUsage record.Usage // the thread's cumulative usage before this turn
	turnCount  int
	hasItems   bool   // the model has produced an item in this turn
	idSuffix   string // makes the item IDs of later turns unique, since each process counts from item_0
}

func newReader(turn *adapter.Turn) adapter.Reader { return &reader{turn: turn} }

func (r *reader) Close(exit adapter.Exit) { codex.ReportStartupFailure(r.turn, exit) }

func (r *reader) Read(stream string, line []byte) {
	if stream != record.Stdout {
		return
	}
	e := &r.decoded
	*e = event{}
	if record.Unmarshal(line, e) != nil {
		r.turn.EmitUnknown(adapter.ReasonParseError, "", line)
		return
	}
	switch e.Type {
	case "thread.started":
		if start := r.turn.Start; e.ThreadID != r.turn.SessionID {
			r.totalUsage = record.Usage{}
			if e.ThreadID == start.SessionID && start.UsageBase != nil {
				r.totalUsage = *start.UsageBase
			}
		}
		r.turn.Result = nil
		r.turn.SetSessionID(e.ThreadID)
	case "turn.started":
		r.turnCount++
		if r.turnCount > 1 {
			r.turn.Close()
			r.idSuffix = "." + strconv.Itoa(r.turnCount)
		}
		r.turn.Result = nil
		r.answer.Reset()
		r.hasItems = false
	case "turn.completed":
		total := record.Usage{InputTokens: e.Usage.Input, CachedInputTokens: e.Usage.Cached, OutputTokens: e.Usage.Output}
		r.turn.Usage = r.turn.Usage.Add(codex.ComputeUsageDelta(total, r.totalUsage))
		modelResponded := r.hasItems || total != r.totalUsage && total.TotalTokens() > 0
		r.totalUsage = total
		r.turn.UsageTotal = &r.totalUsage
		if !modelResponded { // This format has no event for a hook.
			r.turn.Fail(record.ClassPermanent, "the model did not run, as happens when a hook blocks the prompt; -r codex reports the hook's reason")
			return
		}
		r.turn.Succeed(r.answer.String())
	case "turn.failed":
		e.Error.FailTurn(r.turn, record.ClassTransient)
	case "error":
		if strings.HasPrefix(e.Message, "Reconnecting...") {
			r.turn.EmitNotice(adapter.CodeRetry, e.Message)
		} else {
			r.turn.EmitNotice("error", e.Message)
		}
	case "item.started", "item.updated", "item.completed":
		r.hasItems = r.hasItems || e.Item.Type != "error"
		if !r.handleItem(&e.Item, e.Type == "item.completed") {
			r.turn.EmitUnknown(adapter.ReasonUnknownType, e.Item.Type, line)
		}
	default:
		r.turn.EmitUnknown(adapter.ReasonUnknownType, e.Type, line)
	}
}

// handleItem handles an update or, if ended is true, the end of an item. It reports whether the
// item's type is known.
func (r *reader) handleItem(it *item, ended bool) bool {
	var input record.Event
	denied := it.Status == "declined"
	switch it.Type {
	case "agent_message":
		if ended {
			r.turn.Emit(record.KindText, record.Event{Text: it.Text})
			r.answer.Add(it.Phase, it.Text)
		}
		return true
	case "reasoning":
		if ended {
			r.turn.Emit(record.KindReasoning, record.Event{Text: it.Text})
		}
		return true
	case "error":
		r.turn.EmitNotice("error", it.Message)
		return true
	case "todo_list":
		if !ended { // item.completed only repeats the last update
			r.emitPlan(it)
		}
		return true
	case "command_execution":
		input = codex.NewCommandEvent(it.Command, "")
		// A denied request appears only as a command that failed without an exit code.
		denied = denied || it.Status == "failed" && it.ExitCode == nil
	case "file_change":
		var paths []string
		for _, change := range it.Changes {
			paths = append(paths, change.Path)
		}
		input = codex.NewPatchEvent(paths)
		// A patch that does not apply produces no item, so a failed item means a denial.
		denied = denied || it.Status == "failed"
	case "mcp_tool_call":
		input = codex.NewMCPEvent(it.Server, it.Tool, it.Arguments)
	case "collab_tool_call":
		input = codex.NewToolEvent(it.Tool, record.ActionAgent, it.Prompt)
	case "web_search":
		input = codex.NewToolEvent("web_search", record.ActionFetch, it.Query)
	case "tool_call": // a call without an item type of its own; it has no arguments, result or status
		switch it.Tool {
		case "exec", "wait":
			// These start and poll a script. Each tool call of the script is a separate item.
			return true
		case "view_image":
			input = codex.NewToolEvent(it.Tool, record.ActionRead, "")
		default:
			input = codex.NewToolEvent(it.Tool, record.ActionOther, "")
		}
	default:
		return false
	}
	input.ToolCallID = it.ID + r.idSuffix
	r.turn.Emit(record.KindToolInput, input)
	if !ended {
		return true
	}
	if denied {
		codex.RecordDenial(r.turn, input.ToolCallID)
		it.Output = cmp.Or(it.Output, "refused: codex exec cannot ask for approval")
	}
	result := codex.CallResult{
		Status:   it.Status,
		Output:   cmp.Or(it.Output, it.Error.Message),
		ExitCode: it.ExitCode,
		Result:   it.Result,
	}
	result.Emit(r.turn, record.Event{ToolCallID: input.ToolCallID})
	return true
}

func (r *reader) emitPlan(it *item) {
	var steps []record.PlanStep
	for _, todo := range it.Items {
		step := record.PlanStep{Text: todo.Text, Status: "pending"}
		if todo.Completed {
			step.Status = "completed"
		}
		steps = append(steps, step)
	}
	r.turn.Emit(record.KindPlanProgress, record.Event{Steps: steps})
}
