package codex

// Codex reports a turn as completed even if a hook kept the model from receiving the prompt.

import (
	"cmp"
	"slices"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A hookRun is the result of one hook, in a hook/completed notification.
type hookRun struct {
	EventName string `json:"eventName"`
	Status    string `json:"status"`
	Entries   []struct {
		Text string `json:"text"`
	} `json:"entries"`
}

// promptHookEvents are the events whose hooks can end a turn before the model has answered.
var promptHookEvents = []string{"sessionStart", "userPromptSubmit", "preModelRequest"}

// trackBlockingHook sets r.hookFailure while the model has not responded since a hook blocked it.
// The notification belongs to the main thread.
func (r *reader) trackBlockingHook(method string, p *notificationParams) {
	switch hook := p.Hook; {
	case method == "item/started" && p.Item != nil && p.Item.Type != "userMessage" && p.Item.Type != "hookPrompt":
		r.hookFailure = ""
	case hook != nil && (hook.Status == "blocked" || hook.Status == "stopped") && slices.Contains(promptHookEvents, hook.EventName):
		reason := ""
		for _, entry := range hook.Entries {
			reason = textutil.JoinNonEmpty("; ", reason, entry.Text)
		}
		r.hookFailure = "a hook blocked the prompt: " + cmp.Or(reason, "it gave no reason")
	}
}

// completeTurn sets the result of a turn that Codex reports as completed.
func (r *reader) completeTurn() {
	if r.hookFailure != "" {
		r.turn.Fail(record.ClassPermanent, r.hookFailure)
	} else {
		r.turn.Succeed(r.answer.String())
	}
	r.hookFailure = ""
}
