package agent

// This file sends the conversation to the model and records the reply.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"convoy/lib/agent/chat"
	"convoy/lib/agent/definition"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	protocol "convoy/lib/runtime/agent"
	"convoy/lib/store"
)

// minContextBytes is the smallest size to which a conversation is truncated.
const minContextBytes = 2 << 10

// requestReply requests the model's next reply and records it as a step.
func (t *turn) requestReply(ctx context.Context) error {
	if t.conversation.countRepliesSincePrompt() >= t.definition.MaxReplies {
		return exitcode.Usage.Errorf("the model has replied %d times to one message without a final answer", t.definition.MaxReplies).
			Hintf("send a new message to continue, or raise max_replies in %s", definition.SettingsFile)
	}
	step, err := t.run.BeginStep(ctx, store.StepCall{
		Type:   record.StepModel,
		Name:   "model",
		Digest: t.conversation.lastStepID(),
	})
	if err != nil {
		return err
	}
	message, usage, err := t.sendConversation(ctx)
	if err != nil {
		if usage != nil {
			t.emitLine(protocol.Line{Event: protocol.EventUsage, Usage: usage})
		}
		return cmp.Or(t.run.FailStep(ctx, step, err.Error()), err)
	}
	t.emitLine(protocol.Line{Event: protocol.EventUsage, Usage: usage, ContextWindow: int64(t.definition.ContextWindow)})
	t.conversation.assignUniqueCallIDs(message.Calls)
	return t.recordEntry(ctx, step, &entry{Message: message})
}

// sendConversation sends as much of the conversation as fits in the context window. If the
// server rejects the request as too long, it halves the size and tries again.
func (t *turn) sendConversation(ctx context.Context) (chat.Message, *record.Usage, error) {
	system := chat.Message{
		Role:    chat.System,
		Content: strings.TrimSpace(t.definition.Instructions + "\n\n" + t.SystemPrompt),
	}
	request := chat.Request{
		Model:     cmp.Or(t.Model, t.definition.Model),
		Functions: t.listFunctions(),
	}
	emitDelta := func(kind, text string) { t.emitLine(protocol.Line{Event: kind, Text: text}) }

	overhead := len(system.Content) + len(record.Marshal(request.Functions))
	maxBytes := max(minContextBytes, estimateContextBytes(t.definition.ContextWindow)-overhead)
	for {
		messages, size, omittedCount := t.conversation.selectMessages(maxBytes)
		if omittedCount > 0 && !t.truncationReported {
			t.truncationReported = true
			t.emitLine(protocol.Line{
				Event: record.KindContextCompaction,
				Text:  fmt.Sprintf("the oldest messages (%d) are omitted to fit the model's context window", omittedCount),
			})
		}
		request.Messages = append([]chat.Message{system}, messages...)
		message, usage, err := t.endpoint.Complete(ctx, request, emitDelta)
		if !errors.Is(err, chat.ErrTooLong) {
			return message, usage, err
		}
		if size > maxBytes || size <= minContextBytes { // Nothing more can be omitted.
			return message, usage, exitcode.Usage.Errorf("%w", err).Hintf("send a shorter message, or choose another model")
		}
		maxBytes = size / 2
	}
}

// listFunctions describes the enabled tools to the model.
func (t *turn) listFunctions() []chat.Function {
	var functions []chat.Function
	for _, enabled := range t.tools {
		functions = append(functions, chat.Function{
			Name:        enabled.Name,
			Description: enabled.Description,
			Parameters:  record.Marshal(enabled.Schema),
		})
	}
	return functions
}
