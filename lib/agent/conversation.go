package agent

// This file rebuilds a conversation from recorded steps, and determines what remains to be done.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"convoy/lib/agent/chat"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/workflow"
)

// maxHistoryBytes limits how much of the earlier turns is loaded. It fills a context window of a million tokens.
const maxHistoryBytes = 3 << 20

// An entry is the output of one step: a prompt, a model reply or a tool result. Its JSON keys are a stored format.
type entry struct {
	chat.Message
	Agent   string `json:"agent,omitempty"`
	Version int    `json:"version,omitempty"`

	// A retried run's prompt is longer if more messages were queued in the meantime.
	// These fields identify the prefix of that prompt which is already in the conversation.
	PromptLength int    `json:"heard,omitempty"`
	PromptDigest string `json:"digest,omitempty"`

	Failed   bool   `json:"failed,omitempty"`
	DeniedBy string `json:"deniedBy,omitempty"`

	stepID           string
	inCurrentMessage bool // the step belongs to the message that this run processes
	retracted        bool // the run that emitted the entry was retracted
}

// An exchange is a prompt, or a reply with the results of its tool calls.
// It is sent to the model as a unit, or omitted as a unit.
type exchange struct {
	*entry
	results map[string]*entry // by call ID
}

func newExchange(e *entry) *exchange {
	return &exchange{entry: e, results: map[string]*entry{}}
}

type conversation struct {
	exchanges   []*exchange
	usedCallIDs map[string]bool
}

func decodeConversation(stored store.Conversation) (conversation, error) {
	c := conversation{usedCallIDs: map[string]bool{}}
	for _, step := range stored.Steps {
		e := &entry{
			stepID:           step.ID,
			inCurrentMessage: step.Message == stored.Message,
			retracted:        step.Replayed,
		}
		if err := record.Unmarshal(step.Output, e); err != nil {
			return c, fmt.Errorf("step %s: %w", step.Path(), err)
		}
		c.addEntry(e)
	}
	return c, nil
}

func (c *conversation) addEntry(e *entry) {
	if e.Role == chat.ToolResult {
		c.lastExchange().results[e.CallID] = e
		return
	}
	c.exchanges = append(c.exchanges, newExchange(e))
	for _, call := range e.Calls {
		c.usedCallIDs[call.ID] = true
	}
}

// lastExchange returns the newest exchange, or an empty one if there is none.
func (c *conversation) lastExchange() *exchange {
	if len(c.exchanges) == 0 {
		return newExchange(&entry{})
	}
	return c.exchanges[len(c.exchanges)-1]
}

// lastStepID returns the step ID of the newest exchange. As part of a digest, it distinguishes
// the next step from all other steps of the same name.
func (c *conversation) lastStepID() string { return c.lastExchange().stepID }

func (c *conversation) countRepliesSincePrompt() int {
	count := 0
	for _, x := range slices.Backward(c.exchanges) {
		if x.Role == chat.User {
			break
		}
		count++
	}
	return count
}

// findLastPromptIndex returns the index in exchanges of the newest prompt, or 0 if there is none.
func (c *conversation) findLastPromptIndex() int {
	return max(0, len(c.exchanges)-1-c.countRepliesSincePrompt())
}

// hasFinalAnswer reports whether the newest exchange is a reply to the current message that calls no tool.
func (c *conversation) hasFinalAnswer() bool {
	last := c.lastExchange()
	return last.inCurrentMessage && last.Role == chat.Assistant && len(last.Calls) == 0
}

// listPendingCalls returns the calls of the current message's newest reply that have no result yet.
func (c *conversation) listPendingCalls() []chat.Call {
	last := c.lastExchange()
	if !last.inCurrentMessage {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(last.Calls), func(call chat.Call) bool {
		return last.results[call.ID] != nil
	})
}

// getUnrecordedPrompt returns the part of a run's prompt that is not in the conversation yet.
// After a final answer that was not retracted, the whole prompt is new: it reports a failed
// check, and its text may equal that of the previous failure.
func (c *conversation) getUnrecordedPrompt(prompt string) string {
	last := c.lastExchange()
	if last.inCurrentMessage && (!c.hasFinalAnswer() || last.retracted) {
		recorded := c.exchanges[c.findLastPromptIndex()]
		length := recorded.PromptLength
		if length <= len(prompt) && recorded.PromptDigest == workflow.HashCommand(prompt[:length]) {
			return strings.TrimSpace(prompt[length:])
		}
	}
	return cmp.Or(strings.TrimSpace(prompt), "(The message is empty.)")
}

// assignUniqueCallIDs gives a new ID to each call whose ID is empty or already in use.
func (c *conversation) assignUniqueCallIDs(calls []chat.Call) {
	for i := range calls {
		if calls[i].ID == "" || c.usedCallIDs[calls[i].ID] {
			calls[i].ID = "call_" + record.NewID()
		}
		c.usedCallIDs[calls[i].ID] = true
	}
}
