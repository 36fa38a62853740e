package agent

// This file loads the agent's tools and executes the model's calls of them.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"convoy/lib/agent/chat"
	"convoy/lib/agent/definition"
	"convoy/lib/agent/tool"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/lib/workflow"
)

const (
	maxParallelCalls = 8
	maxToolNameBytes = 100 // in step names and error messages; the model may send any name
	currentVersion   = 0   // makes definition.Load select an agent's current version
)

// A toolCall is a call with its approval: the verdict, and the user's reason in Text.
type toolCall struct {
	chat.Call
	approval record.Event
}

// loadDefinition makes the given version of an agent, and its tools, the active ones.
func (t *turn) loadDefinition(ctx context.Context, name string, version int) error {
	loaded, err := definition.Load(ctx, t.run.DB, name, version)
	if err != nil {
		return err
	}
	// The definition's files are written to disk only when an executable tool is first called.
	directory := filepath.Join(t.TempDirectory, record.NewID())
	writeFiles := sync.OnceValue(func() error { return loaded.Files.Write(directory) })
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		variable, _, _ := strings.Cut(pair, "=")
		return chat.IsKeyVariable(variable)
	})

	tools := tool.NewBuiltins(t.run.DB, t.run.Thread, loaded.AllowedAddresses)
	for _, toolName := range slices.Sorted(maps.Keys(loaded.DeclaredTools)) {
		tools = append(tools, tool.NewExecutable(toolName, loaded.DeclaredTools[toolName], tool.Program{
			Env:     env,
			Timeout: loaded.ToolTimeout.Duration,
			Path: func() (string, error) {
				return filepath.Join(directory, definition.ToolsDir, toolName), writeFiles()
			},
		}))
	}
	t.definition = loaded
	t.tools = slices.DeleteFunc(tools, func(candidate tool.Tool) bool {
		return !slices.Contains(loaded.Tools, candidate.Name)
	})
	return nil
}

// resolveTool returns the tool that call names. It fails if no such tool is enabled, or if the
// call's arguments do not match the tool's schema.
func (t *turn) resolveTool(call chat.Call) (tool.Tool, error) {
	for _, enabled := range t.tools {
		if enabled.Name == call.Function.Name {
			return enabled, enabled.ValidateInput(call.Function.Arguments)
		}
	}
	return tool.Tool{}, fmt.Errorf("there is no tool named %q", textutil.TruncateUTF8(call.Function.Name, maxToolNameBytes))
}

// executePendingCalls executes the pending calls that need no answer from a user. If there are
// none, it requests approval for the remaining calls and executes those.
func (t *turn) executePendingCalls(ctx context.Context) error {
	var decided, undecided []toolCall
	for _, call := range t.conversation.listPendingCalls() {
		if verdict, ok := t.decidePermission(call); ok {
			decided = append(decided, toolCall{Call: call, approval: record.Event{Verdict: verdict}})
		} else {
			undecided = append(undecided, toolCall{Call: call})
		}
	}
	if len(decided) == 0 {
		if err := t.requestApprovals(ctx, undecided); err != nil {
			return err
		}
		decided = undecided
	}

	replyStepID := t.conversation.lastStepID()
	semaphore := make(chan struct{}, maxParallelCalls)
	errs := make([]error, len(decided))
	var group sync.WaitGroup
	for i, call := range decided {
		semaphore <- struct{}{}
		t.emitToolCall(call.Call)
		group.Go(func() {
			errs[i] = t.executeCall(ctx, replyStepID, call)
			<-semaphore
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// executeCall executes one call as a step. A denial or a failure of the tool is recorded as the
// call's result, so the returned error is only a failure of the database.
func (t *turn) executeCall(ctx context.Context, replyStepID string, call toolCall) error {
	step, err := t.run.BeginStep(ctx, store.StepCall{
		Type:   record.StepTool,
		Name:   "tool " + textutil.TruncateUTF8(call.Function.Name, maxToolNameBytes),
		Digest: workflow.HashCommand(replyStepID, call.ID),
	})
	if err != nil {
		return err
	}
	var result *entry
	if call.approval.IsAllowed() {
		output, err := t.runTool(ctx, step, call.Call)
		if err != nil {
			output = err.Error()
		}
		content := t.endpoint.Redact(strings.ToValidUTF8(output, "\ufffd"))
		result = &entry{Message: chat.Message{Content: content}, Failed: err != nil}
	} else {
		result = newDeniedResult(call.approval)
	}
	result.Role = chat.ToolResult
	result.CallID = call.ID
	if err := t.recordEntry(ctx, step, result); err != nil {
		return err
	}
	t.emitToolResult(call.Call, result)
	return nil
}

func (t *turn) runTool(ctx context.Context, step *store.Step, call chat.Call) (string, error) {
	resolved, err := t.resolveTool(call)
	if err != nil {
		return "", err
	}
	return resolved.Run(ctx, tool.Call{
		Input: call.Function.Arguments,
		ID:    step.ID,
		Env:   workflow.ParentVariable + "=" + step.Path(),
	})
}
