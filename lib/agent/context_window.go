package agent

// This file selects the part of a conversation that fits in the model's context window.

import (
	"slices"

	"convoy/lib/agent/chat"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// estimateContextBytes returns how many bytes can be sent to a context window of windowTokens
// tokens. It reserves a quarter of the window for the reply.
func estimateContextBytes(windowTokens int) int {
	const bytesPerToken = 3 // a conservative estimate
	return windowTokens / 4 * 3 * bytesPerToken
}

// buildMessages returns the messages of x and their encoded size. Each tool result is truncated
// to an equal share of maxResultBytes.
func (x *exchange) buildMessages(maxResultBytes int) (messages []chat.Message, size int) {
	messages = []chat.Message{x.Message}
	for _, call := range x.Calls {
		content := formatToolResult(x.results[call.ID])
		if limit := maxResultBytes / len(x.Calls); len(content) > limit {
			content = textutil.TruncateUTF8(content, limit) + "\n[The rest is cut off.]"
		}
		messages = append(messages, chat.Message{Role: chat.ToolResult, CallID: call.ID, Content: content})
	}
	return messages, len(record.Marshal(messages))
}

// formatToolResult returns the text that the model receives for result, which is nil if the call never finished.
func formatToolResult(result *entry) string {
	switch {
	case result == nil:
		return "Error: the turn was ended before this call was done."
	case result.Failed:
		return "Error: " + result.Content
	}
	return result.Content
}

// selectMessages returns the messages of the newest exchanges that fit in maxBytes, their size,
// and the number of omitted exchanges. The newest prompt and the newest exchange are always
// selected, so size can exceed maxBytes.
func (c *conversation) selectMessages(maxBytes int) (messages []chat.Message, size, omittedCount int) {
	lastIndex := len(c.exchanges) - 1
	promptIndex := c.findLastPromptIndex()
	selected := make([][]chat.Message, len(c.exchanges))
	selected[promptIndex], size = c.exchanges[promptIndex].buildMessages(0)
	for i, x := range slices.Backward(c.exchanges) {
		if i == promptIndex {
			continue
		}
		group, groupSize := x.buildMessages(maxBytes / 2)
		if size+groupSize > maxBytes && i != lastIndex {
			break
		}
		selected[i] = group
		size += groupSize
	}
	for _, group := range selected {
		switch {
		case group == nil:
			omittedCount++
		case messages == nil && group[0].Role != chat.User:
			omittedCount++ // Some servers require the first message to be a prompt.
		case group[0].Content == "" && len(group[0].Calls) == 0:
			// Some servers reject an empty reply.
		default:
			messages = append(messages, group...)
		}
	}
	return messages, size, omittedCount
}
