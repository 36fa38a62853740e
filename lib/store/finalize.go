package store

// Every run ends in finalizeRun. It gathers the input of policy.Decide, and applies the decision
// in the transaction that stores the run-end.

import (
	"cmp"
	"math/rand/v2"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// finalizeRun ends the thread's active run r, whose run-end is in the log. The caller saves r and t.
func (tx *tx) finalizeRun(t *thread, r *run) {
	r.state = record.RunExited
	t.run = ""
	tx.releaseSteps(t)
	tx.unblockResources(r)
	sessionDropped := tx.finalizeSession(t, r)
	if r.end.Why == record.WhyShutdown {
		tx.execSQL(`UPDATE workers SET stopping = TRUE WHERE id = $1`, r.worker)
	}
	decision := policy.Decide(tx.gatherDecisionInput(t, r, sessionDropped))
	if t.isInternal {
		tx.finalizeMergeRun(t, r, decision)
	}
	tx.applyDecision(t, r, decision)
}

func (tx *tx) gatherDecisionInput(t *thread, r *run, sessionDropped bool) policy.Input {
	m := cmp.Or(tx.findFirstMessage(t, record.StateStreaming), &message{})
	input := policy.Input{
		Phase:           r.phase,
		End:             r.end,
		Settings:        m.settings,
		Counters:        t.counters,
		LastFailure:     t.failure,
		Budget:          tx.loadSharedBudget(t),
		IsScript:        m.isScript,
		Started:         r.position != RecordPosition{},
		SessionDropped:  sessionDropped,
		CancelRequested: r.cancelReason == record.WhyUser,
		Unclaimed:       !r.claimed,
		Now:             tx.getTime(),
		Jitter:          rand.Float64(),
	}
	// Each of these costs a query, so it is gathered only where Decide reads it.
	if input.Unclaimed {
		input.HasPendingMessages = tx.findFirstMessage(t, record.StatePending) != nil
	}
	if r.end.Error != nil && r.end.Error.Class == record.ClassRuntime {
		input.Interactive = tx.hasRows(`SELECT 1 FROM workers WHERE id = $1 AND thread <> ''`, r.worker)
	}
	if policy.IsReview(r.phase) {
		input.LastCheck = tx.findLastCheckEnd(t, m.settings)
	}
	if policy.IsProviderFailure(r.end) {
		input.Incident = tx.recordIncident(t, r)
	}
	return input
}

func (tx *tx) applyDecision(t *thread, r *run, decision policy.Decision) {
	t.counters = decision.Counters
	t.failure = decision.Failure
	tx.updateIncident(t, r, decision.Outage)
	if decision.WaitReason == record.WaitQuota {
		tx.blockRuntimeForQuota(r.runtime, tx.getTime().Add(decision.WaitDuration), r.end.Error.Message)
	}
	t.acceptedCommit = cmp.Or(decision.AcceptedCommit, t.acceptedCommit)
	if decision.Request != nil {
		tx.openChangesRequest(t, r, decision.Request)
	}
	if decision.NextPhase != "" {
		tx.execSQL(`UPDATE messages SET phase = $2 WHERE thread = $1 AND state = 'streaming'`, t.id, decision.NextPhase)
	}
	if decision.Feedback != "" {
		tx.execSQL(`UPDATE messages SET feedback = $2 WHERE thread = $1 AND state = 'streaming'`, t.id, toBlob(decision.Feedback))
	}
	switch {
	case decision.ThreadDead:
		tx.changeMessageStates(t, record.StateStreaming, decision.MessageState)
		tx.markThreadDead(t, decision.Failure)
	case decision.MessageState == record.StatePending:
		tx.requeueMessages(t, r, decision)
	default:
		tx.finalizeMessages(t, decision.MessageState)
	}
}

// finalizeMessages gives the streaming messages a final state, and schedules the thread's next message.
func (tx *tx) finalizeMessages(t *thread, state string) {
	tx.changeMessageStates(t, record.StateStreaming, state)
	switch {
	case state != record.StateCompleted:
		t.outcome = state
	case t.outcome == record.Cancelled &&
		tx.hasRows(`SELECT 1 FROM messages WHERE thread = $1 AND state = 'cancelled' AND seq >= $2`, t.id, t.retryFrom):
		// A cancel arrived too late for this run, but it cancelled a later message. The outcome stays.
	default:
		t.outcome = record.Succeeded
	}
	tx.scheduleThread(t)
	if !t.isFinished() { // otherwise handleThreadFinished has done this
		tx.finalizeWaits(t)
	}
}

// requeueMessages makes the streaming messages pending, for another attempt or for their next phase.
func (tx *tx) requeueMessages(t *thread, r *run, decision policy.Decision) {
	until := tx.getTime().Add(decision.WaitDuration)
	if decision.RetractRun {
		tx.retractRun(t, r)
	}
	switch {
	case r.end.Outcome == record.Suspended:
		// The messages keep the wait that suspended them, and the thread goes to the end of the queue.
		t.queued = tx.getTime()
	case decision.WaitReason != "" && decision.WaitReason != record.WaitQuota && decision.WaitReason != record.WaitRuntime:
		tx.delayStreamingMessages(t, decision.WaitReason, until)
	case decision.RetractRun:
		tx.delayStreamingMessages(t, "", 0)
	}
	tx.changeMessageStates(t, record.StateStreaming, record.StatePending)
	if decision.Feedback != "" {
		tx.logEvent(t, "", &record.Event{
			Head:    record.Head{Kind: record.KindUserMessage},
			Message: record.NewID(),
			Code:    decision.Failure.Code,
			Text:    decision.Feedback,
		})
	}
	if decision.ReleaseLease {
		t.worker = ""
	}
	isReady := tx.scheduleThread(t) != nil
	if isReady && decision.WaitReason == record.WaitRuntime {
		tx.blockRuntimeOnWorker(t, r, until)
	}
}

// abandonRun finalizes and saves the active run r without waiting for its records.
// If r has no run-end yet, it gets end.
func (tx *tx) abandonRun(t *thread, r *run, end record.RunEnd) {
	if r.end == nil {
		tx.logRunEnd(t, r, &end)
		r.end = &end
	}
	t.worker = ""
	tx.finalizeRun(t, r)
	tx.saveRun(r)
}

// logRunEnd closes the open tool calls and requests of r, and then completes and logs end,
// a run-end that the store has created.
func (tx *tx) logRunEnd(t *thread, r *run, end *record.RunEnd) {
	tx.closeToolCalls(t, r)
	tx.closeApprovals(t, r)
	end.Head = record.Head{Kind: record.KindRunEnd, Run: r.id}
	end.DurationMs = tx.getTime().Sub(r.created).Milliseconds()
	end.PhaseFields = policy.NewPhaseFields(r.phase)
	tx.markCostIncomplete(t, r)
	if r.usage != (record.Usage{}) {
		end.Usage = new(r.usage)
	}
	line := append(record.Marshal(end), '\n')
	tx.insertLogRow(t, r.id, false, line, 1, line)
}

// closeToolCalls logs a tool-error for each tool call of r that has not ended.
func (tx *tx) closeToolCalls(t *thread, r *run) {
	var callIDs []string // in the order in which the calls began
	openCalls := map[string]*record.Event{}
	var lines []byte
	tx.queryRows(`SELECT events FROM log WHERE thread = $1 AND run = $2 ORDER BY id`, t.id, r.id).scanEach([]any{&lines}, func() bool {
		for event := range decodeEvents(lines, record.KindToolInput, record.KindToolOutput, record.KindToolError) {
			if event.Kind != record.KindToolInput {
				delete(openCalls, event.ToolCallID)
				continue
			}
			callIDs = append(callIDs, event.ToolCallID)
			openCalls[event.ToolCallID] = &record.Event{
				Head:             record.Head{Kind: record.KindToolError, Run: r.id},
				ToolCallID:       event.ToolCallID,
				ParentToolCallID: event.ParentToolCallID,
				ErrorText:        "the run ended before the call did",
			}
		}
		return true
	})
	for _, id := range callIDs {
		if event := openCalls[id]; event != nil {
			tx.logEvent(t, r.id, event)
			delete(openCalls, id)
		}
	}
}
