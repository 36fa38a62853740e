package store

// This file adds pause, edit and fork to the model of model_test.go.

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

type steeringModel struct {
	isQueuePaused bool
	pausedThreads map[string]bool
	prompts       map[string]string // by message
	forkSources   map[string]string // the id of the source, by the name of the fork
}

func newSteeringModel() steeringModel {
	return steeringModel{pausedThreads: map[string]bool{}, prompts: map[string]string{}, forkSources: map[string]string{}}
}

func (m *steeringModel) isPaused(thread string) bool {
	return m.isQueuePaused || m.pausedThreads[thread]
}

// drawForkSource may make draft a fork. It then returns the source, if that exists.
func (w *stateMachine) drawForkSource(t *rapid.T, draft *Draft) *Thread {
	if rapid.IntRange(0, 3).Draw(t, "fork") != 3 {
		return nil
	}
	draft.Fork = w.drawThreadName(t)
	source, _ := w.GetThread(t.Context(), draft.Fork)
	return source
}

// recordDraft adds the stored draft to the model, and asserts that a fork has left its source unchanged.
func (w *stateMachine) recordDraft(t *rapid.T, draft *Draft, messageID string, source *Thread) {
	w.prompts[messageID] = draft.Prompt
	if draft.Fork == "" {
		return
	}
	if actual := mustSucceed(w.GetThread(t.Context(), draft.Fork)); !reflect.DeepEqual(actual, source) {
		t.Fatalf("expected a fork to leave its source as %+v, actual %+v", source, actual)
	}
	w.forkSources[draft.Thread] = source.ID
	hasRun := slices.ContainsFunc(w.orders, func(o *issuedOrder) bool { return o.Thread == source.Thread })
	if isLeased(source) || !source.IsFinished() && !hasRun {
		w.needs[messageID] = append(w.needs[messageID], source.Thread)
	}
}

func isLeased(thread *Thread) bool {
	return thread.State == record.StateClaimed || thread.State == record.StateStreaming
}

func (w *stateMachine) toggleRandomPause(t *rapid.T) {
	paused := rapid.IntRange(0, 2).Draw(t, "paused") == 2
	if rapid.Bool().Draw(t, "wholeQueue") {
		w.assertNoError(w.SetQueuePaused(t.Context(), w.workers[0].Queue, paused))
		w.isQueuePaused = paused
		return
	}
	name := w.drawThreadName(t)
	if _, err := w.SetThreadPaused(t.Context(), name, paused); err == nil {
		w.pausedThreads[name] = paused
	}
}

func (w *stateMachine) resumeAll(t *rapid.T) {
	w.assertNoError(w.SetQueuePaused(t.Context(), w.workers[0].Queue, false))
	for name := range w.pausedThreads {
		mustSucceed(w.SetThreadPaused(t.Context(), name, false))
	}
	w.isQueuePaused = false
	clear(w.pausedThreads)
}

// editRandomThread edits one pending message, and asserts that a rejected edit changes nothing.
func (w *stateMachine) editRandomThread(t *rapid.T) {
	name := w.drawThreadName(t)
	before, err := w.GetThread(t.Context(), name)
	if err != nil {
		t.Skip("no thread")
	}
	pending := mustSucceed(w.ListMessages(t.Context(), Filter{Thread: name, State: record.StatePending}))
	if len(pending) == 0 {
		t.Skip("no message")
	}
	id := pending[rapid.IntRange(0, len(pending)-1).Draw(t, "message")].Message
	edit := &Edit{Message: id, Prompt: fmt.Sprint("edited ", before.Seq)}
	switch rapid.IntRange(0, 3).Draw(t, "change") {
	case 0:
		edit.Needs = []string{}
	case 1:
		edit.Needs = []string{w.drawThreadName(t)}
	case 2:
		edit.At = record.TimeOf(w.now.Add(time.Hour))
	}
	if _, err := w.EditThread(t.Context(), name, edit); err != nil {
		after := mustSucceed(w.GetThread(t.Context(), name))
		if err.(*exitcode.CommandError).Status > exitcode.Conflict || !reflect.DeepEqual(before, after) { //nolint:errorlint // any other is a failure
			t.Fatalf("expected a rejection that leaves %+v, actual %v and %+v", before, err, after)
		}
		return
	}
	if isLeased(before) {
		t.Fatalf("expected the edit of a running thread to fail, actual success: %+v", before)
	}
	w.prompts[id] = edit.Prompt
	if edit.Needs != nil {
		w.needs[id] = edit.Needs
	}
}

// assertOrderIsSteered asserts that a new order respects pauses, and has the edited prompts and the history of a fork's source.
func (w *stateMachine) assertOrderIsSteered(t *rapid.T, order *issuedOrder, wasLeased bool) {
	isTurn := order.GetPhase() == record.PhaseTurn
	if w.isPaused(order.Thread) && (isTurn || !wasLeased) {
		t.Fatalf("expected paused thread %s to start nothing, actual a %s", order.Thread, order.GetPhase())
	}
	var prompts []string
	for _, id := range order.messages {
		prompts = append(prompts, w.prompts[id])
	}
	if expected := strings.Join(prompts, "\n\n"); isTurn && order.Prompt != expected {
		t.Fatalf("expected the prompt %q, actual %q", expected, order.Prompt)
	}
	actualSource := ""
	if count := len(order.Ancestors); count > 0 {
		actualSource = order.Ancestors[count-1].ThreadID
	}
	if expected := w.forkSources[order.Thread]; order.NeedsSummary && actualSource != expected {
		t.Fatalf("expected the summary of %s to continue from %q, actual %q", order.Thread, expected, actualSource)
	}
}
