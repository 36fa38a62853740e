package web

// This file loads the data of templates/thread.html.

import (
	"cmp"
	"slices"

	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/agent"
	"convoy/lib/store"
)

// detailsRowLimit is the number of runs, and of notes, in the details panel.
const detailsRowLimit = 12

type threadData struct {
	*store.Thread
	Transcript        *transcriptView
	Approvals         []approvalCard
	Runs              []*store.Run // newest first
	Notes             []*store.Note
	HasPendingMessage bool
	Capabilities      adapter.Capabilities
	UsesBuiltInAgent  bool // only that runtime has a notepad and uses the model key stored in the browser
}

func loadThreadPage(r *pageRequest) (*threadData, error) {
	thread, err := r.db.GetThread(r.ctx, r.httpRequest.PathValue("thread"))
	if err != nil {
		return nil, err
	}
	if r.transcript == nil {
		r.transcript, err = loadTranscriptView(r, thread)
		if err != nil {
			return nil, err
		}
	}
	r.Title = thread.Thread
	redactThreads(r.role, thread)
	data := &threadData{
		Thread:           thread,
		Transcript:       r.transcript,
		UsesBuiltInAgent: thread.Runtime == agent.Runtime.Name,
	}
	if definition, err := runtime.Find(thread.Runtime, r.cfg.Runtimes); err == nil {
		data.Capabilities = definition.Capabilities
	}
	data.Runs, err = r.db.ListRuns(r.ctx, store.Filter{Thread: thread.ID, Last: detailsRowLimit})
	if err != nil {
		return nil, err
	}
	slices.Reverse(data.Runs)
	if data.UsesBuiltInAgent {
		data.Notes, err = r.loadNewestNotes(detailsRowLimit)
		if err != nil {
			return nil, err
		}
	}
	if thread.IsFinished() {
		return data, nil
	}
	pending, err := r.db.ListMessages(r.ctx, store.Filter{Thread: thread.ID, State: record.StatePending, Last: 1})
	if err != nil {
		return nil, err
	}
	data.HasPendingMessage = len(pending) > 0
	data.Approvals, err = r.loadApprovalCards(thread.ID)
	return data, err
}

// IsRetryable reports whether convoy-retry would have any effect on the thread.
func (d *threadData) IsRetryable() bool {
	switch d.Reason {
	case record.WaitBackoff, record.WaitQuota, record.WaitRuntime:
		return true
	}
	return d.IsFinished() && d.Outcome != record.Succeeded
}

// GetContextPercent returns how full the context window is. Transcript.LastContextMessage must not be nil.
func (d *threadData) GetContextPercent() int64 {
	message := d.Transcript.LastContextMessage
	return min(100, 100*message.UsedTokens/cmp.Or(message.MaxTokens, 1))
}
