package chat

// This file assembles a reply from the chunks of a streamed response.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"

	"convoy/lib/record"
)

const maxReplyBytes = 8 << 20

type replyBuilder struct {
	text             strings.Builder
	calls            []*partialCall
	reasoningDetails []record.RawJSON
	finishReason     string
	usage            *record.Usage
	size             int // bytes received so far
}

type partialCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
}

func (r *replyBuilder) addChunk(chunk openai.ChatCompletionChunk, onDelta func(kind, text string)) {
	if chunk.JSON.Usage.Valid() {
		r.usage = &record.Usage{
			InputTokens:       chunk.Usage.PromptTokens,
			CachedInputTokens: chunk.Usage.PromptTokensDetails.CachedTokens,
			OutputTokens:      chunk.Usage.CompletionTokens,
			CostUSD:           decodeExtraField[float64](chunk.Usage.JSON.ExtraFields["cost"].Raw()),
		}
	}
	if len(chunk.Choices) == 0 {
		return
	}
	delta := chunk.Choices[0].Delta
	r.finishReason = cmp.Or(chunk.Choices[0].FinishReason, r.finishReason)

	extraFields := delta.JSON.ExtraFields
	reasoning := cmp.Or(
		decodeExtraField[string](extraFields["reasoning"].Raw()),
		decodeExtraField[string](extraFields["reasoning_content"].Raw()),
	)
	if reasoning != "" {
		onDelta(record.KindReasoningDelta, reasoning)
	}
	details := extraFields["reasoning_details"].Raw()
	r.reasoningDetails = append(r.reasoningDetails, decodeExtraField[[]record.RawJSON](details)...)

	text := delta.Content + delta.Refusal
	if text != "" {
		r.text.WriteString(text)
		onDelta(record.KindTextDelta, text)
	}
	r.size += len(text) + len(details)

	for _, fragment := range delta.ToolCalls {
		call := r.findOrAddCall(fragment.Index, fragment.ID)
		call.name = cmp.Or(call.name, fragment.Function.Name)
		call.arguments.WriteString(fragment.Function.Arguments)
		r.size += len(fragment.RawJSON())
	}
}

// decodeExtraField decodes a field that only some servers send. It returns the zero value if
// raw is empty or has another type.
func decodeExtraField[T any](raw string) T {
	var value T
	if raw != "" {
		decodeJSON(raw, &value)
	}
	return value
}

// findOrAddCall returns the call that a fragment belongs to. Some servers give every call the
// same index, so a new id also starts a new call.
func (r *replyBuilder) findOrAddCall(index int64, id string) *partialCall {
	for _, call := range slices.Backward(r.calls) {
		if call.index == index && (id == "" || id == call.id) {
			return call
		}
	}
	call := &partialCall{index: index, id: id}
	r.calls = append(r.calls, call)
	return call
}

// buildMessage returns the reply, or a failure if the reply is incomplete or too large.
func (r *replyBuilder) buildMessage() (Message, error) {
	switch {
	case r.size > maxReplyBytes:
		return Message{}, newFailure(record.ClassPermanent, "the model's reply exceeds %d MiB", maxReplyBytes>>20)
	case r.finishReason == "length":
		return Message{}, newFailure(record.ClassPermanent, "the model's reply was truncated at its output token limit; ask for less at once")
	case r.finishReason == "content_filter":
		return Message{}, newFailure(record.ClassPermanent, "the provider's content filter stopped the reply")
	case r.finishReason == "" || r.finishReason == "error":
		return Message{}, newFailure(record.ClassTransient, "the model's reply ended before it was finished")
	}
	message := Message{Role: Assistant, Content: r.text.String(), ReasoningDetails: r.reasoningDetails}
	for _, partial := range r.calls {
		call := Call{ID: partial.id, Type: "function"}
		call.Function.Name = partial.name
		call.Function.Arguments = cmp.Or(strings.TrimSpace(partial.arguments.String()), "{}")
		message.Calls = append(message.Calls, call)
	}
	return message, nil
}
