// Package agent is the built-in agent. Its only state is the recorded steps of its thread:
// prompts, model replies and tool results. A run loads those steps and continues after the
// last one, so it does not matter how the previous run ended.
package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"convoy/lib/agent/chat"
	"convoy/lib/agent/definition"
	"convoy/lib/agent/tool"
	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	protocol "convoy/lib/runtime/agent"
	"convoy/lib/store"
	"convoy/lib/workflow"
)

// A turn is the work that one run does on a message.
type turn struct {
	protocol.Job
	run          *workflow.Run
	endpoint     chat.Endpoint
	conversation conversation

	definition         *definition.Definition
	tools              []tool.Tool
	truncationReported bool // a context-compaction event has been emitted

	mu  sync.Mutex // guards out and conversation while tool calls run in parallel
	out *record.Writer
}

// These errors end a run early, but are not reported as failures of the agent.
var (
	errSuspended       = errors.New("the run is suspended")
	errApprovalExpired = errors.New("an approval request expired")
)

// RunTurn executes job and writes its events to out as protocol.Line values. The last line
// reports the outcome, so the returned error is only a failure to write to out.
func RunTurn(ctx context.Context, job protocol.Job, out io.Writer) error {
	t := &turn{Job: job, out: record.NewWriter(out)}
	err := t.runUntilAnswered(ctx)

	end := protocol.Line{Event: protocol.EventEnd, Outcome: record.Succeeded}
	switch {
	case errors.Is(err, errSuspended):
		end.Outcome = record.Suspended
	case errors.Is(err, errApprovalExpired):
		// As for any agent, convoy-normalize sees the denial, fails the run and adds a hint.
	case err != nil:
		end.Outcome = record.Failed
		end.Error = classifyError(err)
	default:
		end.Text = t.conversation.lastExchange().Content
	}
	t.emitLine(end)
	return t.out.Flush()
}

// classifyError converts err to a failure. Usage and not-found errors are permanent, and any
// other error that has no failure class is transient.
func classifyError(err error) *record.Failure {
	if failure, ok := errors.AsType[*record.Failure](err); ok {
		return failure
	}
	failure := &record.Failure{Class: record.ClassTransient, Message: err.Error()}
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok {
		failure.Message = strings.TrimSuffix(failure.Message+"; "+commandErr.Hint, "; ")
		if commandErr.Status == exitcode.Usage || commandErr.Status == exitcode.NoResult {
			failure.Class = record.ClassPermanent
		}
	}
	return failure
}

// runUntilAnswered alternates model requests and tool calls until the model gives a final answer.
// It returns errSuspended once yield_after has elapsed, but only after at least one iteration.
func (t *turn) runUntilAnswered(ctx context.Context) error {
	startTime := time.Now()
	if err := t.restoreState(ctx); err != nil {
		return err
	}
	newPrompt := t.conversation.getUnrecordedPrompt(t.Prompt)
	for iteration := 0; newPrompt != "" || !t.conversation.hasFinalAnswer(); iteration++ {
		if iteration > 0 && time.Since(startTime) >= t.definition.YieldAfter.Duration {
			return errSuspended
		}
		if len(t.conversation.listPendingCalls()) > 0 {
			if err := t.executePendingCalls(ctx); err != nil {
				return err
			}
			continue
		}
		if newPrompt != "" {
			if err := t.recordPrompt(ctx, newPrompt); err != nil {
				return err
			}
			newPrompt = ""
		}
		if err := t.requestReply(ctx); err != nil {
			return err
		}
	}
	return nil
}

// restoreState opens the database and loads the conversation, the endpoint and the agent
// definition. It then emits again the events that were retracted with an earlier run.
func (t *turn) restoreState(ctx context.Context) error {
	var err error
	t.run, err = workflow.Open(ctx, func(string, ...any) {})
	if cli.GetExitStatus(err) == exitcode.Usage {
		return exitcode.Usage.Errorf("the built-in agent keeps its conversation in the queue's database").
			Hintf("use convoy-run -r agent")
	}
	if err != nil {
		return &record.Failure{Class: record.ClassRuntime, Message: err.Error()}
	}

	stored, err := t.run.DB.GetConversation(ctx, t.run.ID, maxHistoryBytes)
	if err != nil {
		return err
	}
	t.emitLine(protocol.Line{Event: protocol.EventBegin, Session: stored.Session})
	t.conversation, err = decodeConversation(stored)
	if err != nil {
		return err
	}
	t.endpoint, err = chat.SelectEndpoint(os.Getenv, t.ThreadEnvNames)
	if err != nil {
		return err
	}

	// A turn that is already in progress keeps the version that it started with.
	name, version := t.Agent, currentVersion
	if last := t.conversation.lastExchange(); last.inCurrentMessage && last.Role == chat.Assistant {
		name, version = last.Agent, last.Version
	}
	if err := t.loadDefinition(ctx, name, version); err != nil {
		return err
	}
	for _, x := range t.conversation.exchanges {
		t.emitRetractedEvents(x)
	}
	return nil
}

// recordPrompt adds a user message to the conversation. Each new prompt uses the agent's current version.
func (t *turn) recordPrompt(ctx context.Context, text string) error {
	if t.conversation.lastExchange().inCurrentMessage {
		if err := t.loadDefinition(ctx, t.Agent, currentVersion); err != nil {
			return err
		}
	}
	if t.Summary != "" { // Another runtime has worked on the thread since this agent's last run.
		text = t.Summary + "\n\n" + text
	}
	step, err := t.run.BeginStep(ctx, store.StepCall{
		Type:   record.StepPrompt,
		Name:   "prompt",
		Digest: t.conversation.lastStepID(),
	})
	if err != nil {
		return err
	}
	return t.recordEntry(ctx, step, &entry{
		Message:      chat.Message{Role: chat.User, Content: text},
		PromptLength: len(t.Prompt),
		PromptDigest: workflow.HashCommand(t.Prompt),
	})
}

// recordEntry stores e as the output of step, and adds it to the conversation.
func (t *turn) recordEntry(ctx context.Context, step *store.Step, e *entry) error {
	e.Agent = t.definition.Name
	e.Version = t.definition.Version
	if err := t.run.DB.RecordStep(ctx, t.run.ID, step, record.Marshal(e)); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e.stepID = step.ID
	e.inCurrentMessage = true
	t.conversation.addEntry(e)
	return nil
}
