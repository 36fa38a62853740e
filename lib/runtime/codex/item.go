package codex

import (
	"cmp"
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A toolCall is a tool call that has not ended.
type toolCall struct {
	input             record.Event
	approvalRequested bool
}

// handleItem handles the start or, if ended is true, the end of an item. It reports whether the
// item's type is known.
func (r *reader) handleItem(it *item, threadID string, ended bool) bool {
	parent := r.getParentCallID(threadID)
	var input record.Event
	switch it.Type {
	case "agentMessage", "plan":
		if ended {
			r.emitBlock(record.KindTextDelta, parent, it.ID, it.Text)
			if parent == "" {
				r.answer.Add(it.Phase, it.Text)
			} else if answer := r.subagents[threadID]; answer != nil {
				answer.Add(it.Phase, it.Text)
			}
		}
		return true
	case "reasoning":
		if ended {
			r.emitBlock(record.KindReasoningDelta, parent, it.ID, strings.Join(it.Summary, "\n\n"))
		}
		return true
	case "userMessage":
		r.endPartialBlocks(parent)
		if parent == "" {
			r.answer.Reset()
		}
		return true
	case "contextCompaction":
		r.turn.Compacting = !ended
		if ended {
			r.turn.Emit(record.KindContextCompaction, record.Event{ParentToolCallID: parent, Message: "the context was compacted"})
		}
		return true
	case "subAgentActivity":
		if it.Kind == "started" && !ended {
			r.parentCalls[it.AgentThreadID] = it.ID
			r.subagents[it.AgentThreadID] = cmp.Or(r.subagents[it.AgentThreadID], &AnswerBuilder{})
			r.beginToolCall(it.ID, parent, NewToolEvent("spawn_agent", record.ActionAgent, it.AgentPath))
		}
		return true
	case "hookPrompt", "functionCallOutput", "enteredReviewMode", "exitedReviewMode":
		return true
	case "commandExecution":
		input = NewCommandEvent(it.Command, it.Cwd)
	case "fileChange":
		input = newFileChangeEvent(it.Changes)
	case "mcpToolCall", "dynamicToolCall":
		input = NewMCPEvent(it.Server, it.Tool, it.Arguments)
	case "collabAgentToolCall":
		input = NewToolEvent(it.Tool, record.ActionAgent, it.Prompt)
		for _, id := range it.Receivers {
			r.parentCalls[id] = cmp.Or(r.parentCalls[id], it.ID)
		}
	case "webSearch":
		input = NewToolEvent("web_search", record.ActionFetch, it.Query)
	case "imageView":
		input = NewToolEvent("view_image", record.ActionRead, it.Path)
	case "sleep", "imageGeneration":
		input = NewToolEvent(it.Type, record.ActionOther, "")
		it.Result = nil
	default:
		return false
	}
	c := r.beginToolCall(it.ID, parent, input)
	if ended {
		r.endToolCall(it, c)
	}
	return true
}

// emitBlock emits the complete text of an item, which replaces its deltas.
func (r *reader) emitBlock(deltaKind, parent, itemID, text string) {
	r.setStreamItem(streamKey{deltaKind, parent}, itemID)
	r.turn.Emit(strings.TrimSuffix(deltaKind, "-delta"), record.Event{ParentToolCallID: parent, Text: text})
}

// beginToolCall returns the tool call with the given id. It emits input if the call is new.
func (r *reader) beginToolCall(id, parent string, input record.Event) *toolCall {
	if r.toolCalls[id] == nil {
		input.ToolCallID, input.ParentToolCallID = id, parent
		r.toolCalls[id] = &toolCall{input: input}
		r.turn.Emit(record.KindToolInput, input)
	}
	return r.toolCalls[id]
}

func (r *reader) endToolCall(it *item, c *toolCall) {
	delete(r.toolCalls, it.ID)
	// If an approval request is answered with an error, its command fails without an exit code.
	failedToStart := it.Status == "failed" && it.Type == "commandExecution" && it.ExitCode == nil
	denied := it.Status == "declined" || c.approvalRequested && failedToStart
	if c.approvalRequested {
		r.pendingRequests.InferVerdicts(it.ID, denied)
	} else if denied {
		RecordDenial(r.turn, it.ID)
	}
	result := CallResult{
		Status:   it.Status,
		Output:   cmp.Or(it.Output, it.Error.Message),
		ExitCode: it.ExitCode,
		Result:   it.Result,
	}
	result.Emit(r.turn, record.Event{ToolCallID: it.ID, ParentToolCallID: c.input.ParentToolCallID})
}

// endSubagentCall ends the tool call that started the sub-agent threadID. That call lasts until the
// sub-agent's first turn ends.
func (r *reader) endSubagentCall(threadID string, state *turnState) {
	id := r.getParentCallID(threadID)
	answer := cmp.Or(r.subagents[threadID], &AnswerBuilder{})
	r.endPartialBlocks(id)
	delete(r.subagents, threadID)
	if c := r.toolCalls[id]; c != nil {
		r.endToolCall(&item{ID: id, Status: state.Status, Output: cmp.Or(state.Error.Message, answer.String())}, c)
	}
}

// newFileChangeEvent returns the event for a patch, with changes as a unified diff.
func newFileChangeEvent(changes []fileChange) record.Event {
	var paths []string
	var diff strings.Builder
	for _, c := range changes {
		paths = append(paths, c.Path)
		if c.Kind.MovePath != "" {
			paths = append(paths, c.Kind.MovePath)
		}
		switch c.Kind.Type {
		case "add":
			diff.WriteString(adapter.FormatUnifiedDiff(c.Path, "", c.Diff))
		case "delete":
			diff.WriteString(adapter.FormatUnifiedDiff(c.Path, c.Diff, ""))
		default:
			fmt.Fprintf(&diff, "--- %s\n+++ %s\n%s\n", c.Path, cmp.Or(c.Kind.MovePath, c.Path), strings.TrimSuffix(c.Diff, "\n"))
		}
	}
	e := NewPatchEvent(paths)
	e.Diff = diff.String()
	return e
}
