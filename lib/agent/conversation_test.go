package agent

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"convoy/lib/agent/chat"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/workflow"
)

func newPrompt(text string) *entry {
	return &entry{
		Message:          chat.Message{Role: chat.User, Content: text},
		PromptLength:     len(text),
		PromptDigest:     workflow.HashCommand(text),
		inCurrentMessage: true,
	}
}

func newReply(text string, callIDs ...string) *entry {
	e := &entry{Message: chat.Message{Role: chat.Assistant, Content: text}, inCurrentMessage: true}
	for _, id := range callIDs {
		e.Calls = append(e.Calls, chat.Call{ID: id})
	}
	return e
}

func newResult(callID, text string) *entry {
	return &entry{Message: chat.Message{Role: chat.ToolResult, CallID: callID, Content: text}}
}

func newConversation(entries ...*entry) *conversation {
	c := &conversation{usedCallIDs: map[string]bool{}}
	for _, e := range entries {
		c.addEntry(e)
	}
	return c
}

func TestGetUnrecordedPrompt(t *testing.T) {
	retractedAnswer := newReply("done")
	retractedAnswer.retracted = true
	for _, test := range []struct {
		name             string
		entries          []*entry
		prompt, expected string
	}{
		{"first run", nil, " one\n", "one"},
		{"empty prompt", nil, " ", "(The message is empty.)"},
		{"retry", []*entry{newPrompt("one"), newReply("", "a")}, "one", ""},
		{"retry with another message", []*entry{newPrompt("one")}, "one\n\ntwo", "two"},
		{"retry with a different prompt", []*entry{newPrompt("one")}, "other", "other"},
		{"retry after a retracted answer", []*entry{newPrompt("one"), retractedAnswer}, "one", ""},
		{"repeated check failure", []*entry{newPrompt("failed"), newReply("done")}, "failed", "failed"},
	} {
		if actual := newConversation(test.entries...).getUnrecordedPrompt(test.prompt); actual != test.expected {
			t.Errorf("%s: expected %q, actual %q", test.name, test.expected, actual)
		}
	}
}

func TestListPendingCalls(t *testing.T) {
	reply := newReply("", "a", "b")
	c := newConversation(newPrompt("one"), reply, newResult("a", "ok"))
	if actual := c.listPendingCalls(); len(actual) != 1 || actual[0].ID != "b" {
		t.Errorf("expected only call b, actual %+v", actual)
	}
	reply.inCurrentMessage = false
	if actual := c.listPendingCalls(); len(actual) != 0 {
		t.Errorf("expected no calls from an earlier message, actual %+v", actual)
	}
}

func TestAssignUniqueCallIDs(t *testing.T) {
	calls := []chat.Call{{ID: "used"}, {ID: ""}, {ID: "new"}, {ID: "new"}}
	newConversation(newReply("", "used")).assignUniqueCallIDs(calls)
	for i, expectedPrefix := range []string{"call_", "call_", "new", "call_"} {
		if !strings.HasPrefix(calls[i].ID, expectedPrefix) {
			t.Errorf("call %d: expected an ID with prefix %q, actual %q", i, expectedPrefix, calls[i].ID)
		}
	}
}

func TestSelectMessagesOmitsOldestExchanges(t *testing.T) {
	c := newConversation(
		newPrompt(strings.Repeat("old ", 500)),
		newReply("old answer"),
		newPrompt("new"),
		newReply("calling", "a", "b"),
		newResult("a", strings.Repeat("x", 5000)),
	)
	messages, size, omittedCount := c.selectMessages(1000)
	var actual []string
	for _, message := range messages {
		actual = append(actual, message.Content)
	}
	expected := []string{
		"new",
		"calling",
		strings.Repeat("x", 250) + "\n[The rest is cut off.]",
		"Error: the turn was ended before this call was done.",
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("expected messages %q, actual %q", expected, actual)
	}
	if size > 1000 || omittedCount != 2 {
		t.Errorf("expected at most 1000 bytes and 2 omitted exchanges, actual %d and %d", size, omittedCount)
	}
}

func TestEntryDecodesStoredKeys(t *testing.T) {
	var actual entry
	err := record.Unmarshal([]byte(`{"role":"user","content":"one","heard":3,"digest":"abc"}`), &actual)
	if err != nil || actual.PromptLength != 3 || actual.PromptDigest != "abc" {
		t.Errorf("expected prompt length 3 and digest abc, actual %+v (error %v)", actual, err)
	}
}

func TestClassifyError(t *testing.T) {
	for _, test := range []struct {
		err                            error
		expectedClass, expectedMessage string
	}{
		{errors.New("disk error"), record.ClassTransient, "disk error"},
		{exitcode.Usage.Errorf("invalid").Hintf("fix it"), record.ClassPermanent, "invalid; fix it"},
		{exitcode.NoResult.Errorf("no agent"), record.ClassPermanent, "no agent"},
		{&record.Failure{Class: record.ClassQuota, Message: "limit"}, record.ClassQuota, "limit"},
	} {
		if actual := classifyError(test.err); actual.Class != test.expectedClass || actual.Message != test.expectedMessage {
			t.Errorf("expected %s failure %q, actual %+v", test.expectedClass, test.expectedMessage, actual)
		}
	}
}
