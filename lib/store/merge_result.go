package store

// This file applies the results of a merge run to the threads that it merged or left out.

import (
	"cmp"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// handleMergeResult applies a record of the active run of queue.
func (tx *tx) handleMergeResult(queue *thread, result *record.MergeResult) {
	request := tx.findFirstMessage(queue, record.StateStreaming)
	if !queue.isInternal || request == nil || request.settings.Merge.DryRun {
		return
	}
	if t := tx.lockThread(sanitizeText(result.ThreadID)); t != nil && !t.isInternal {
		tx.applyMergeResult(queue, t, *request.settings.Merge, result)
	}
}

// applyMergeResult logs result in t, applies what follows from it, and saves t.
func (tx *tx) applyMergeResult(queue, t *thread, options record.MergeOptions, result *record.MergeResult) {
	merge := result.Merge
	merge.Head = record.Head{Kind: record.KindMerge}
	tx.logEvent(t, "", &merge)
	t.mergeState.Result = &merge
	// A later message may have added commits, about which result says nothing.
	if t.branchState.Commit == "" || t.branchState.Commit == result.BranchCommit {
		isMergeable := t.isMergeable()
		if result.Result == record.MergeMerged {
			tx.markThreadMerged(t, result)
		}
		if isMergeable {
			tx.decideAfterMerge(queue, t, options, result)
		}
	}
	tx.saveThread(t)
	tx.notifyOnCommit(QueueTopic)
}

// markThreadMerged records the merge of t, and makes its later messages start from the target.
func (tx *tx) markThreadMerged(t *thread, result *record.MergeResult) {
	t.mergedInto = sanitizeText(result.Onto)
	t.mergeState.Upstream = &record.Upstream{Branch: result.Onto, FromBase: true}
	if !result.WorktreeRemoved || t.run != "" {
		return
	}
	t.mergeState.Upstream = nil
	t.checkout = record.Checkout{}
	startFromTarget := func(settings *record.Settings) {
		settings.Worktree = record.DefaultBase
		settings.SourceBranch = result.Onto
		settings.ParentWorktree = ""
	}
	startFromTarget(&t.settings)
	tx.saveThreadConfig(t)
	for _, m := range tx.loadMessages(t, record.StatePending, noLimit) {
		startFromTarget(&m.settings)
		tx.execSQL(`UPDATE messages SET settings = $2 WHERE id = $1`, m.id, jsonColumn{&m.settings})
	}
}

// decideAfterMerge applies policy.DecideMerge to the messages whose work was merged or left out.
func (tx *tx) decideAfterMerge(queue, t *thread, options record.MergeOptions, result *record.MergeResult) {
	m := tx.findMergedMessage(t)
	isCompleted := t.hasSucceeded()
	if !isCompleted && t.mergeQueue != queue.id && m.getQueueOptions().Onto != result.Onto {
		return // it waits for another target
	}
	decision, applies := policy.DecideMerge(policy.MergeInput{
		Result:    result,
		Settings:  m.settings,
		Counters:  t.counters,
		IsScript:  m.isScript,
		Completed: isCompleted,
		Resolve:   options.Resolve,
	})
	if !applies || m.id == "" {
		return
	}
	state := record.StatePending
	if isCompleted { // the messages go through their phases again, which now end with this merge
		state = record.StateCompleted
		m.settings.Merge = &options
		t.retryFrom = min(t.retryFrom, m.seq)
		tx.execSQL(`UPDATE messages SET settings = $3 WHERE thread = $1 AND state = 'completed' AND run = $2`, t.id, m.run, jsonColumn{&m.settings})
	}
	t.mergeQueue = ""
	if decision.MessageState == record.StatePending {
		t.mergeQueue = queue.id
	}
	if decision.Feedback != "" {
		t.mergeState.Upstream = &record.Upstream{Branch: result.Onto, FromBase: options.Squash || len(tx.listMergePrerequisites(t)) > 0}
	}
	tx.execSQL(`UPDATE messages SET state = 'streaming', reason = '', due = 0 WHERE thread = $1 AND state = $2 AND run = $3`, t.id, state, m.run)
	tx.applyDecision(t, &run{end: &record.RunEnd{}}, decision)
}

// skipWaitingThreads handles the end of request, a message of queue that did not run to its end.
// The threads that it should have merged are skipped, so that they do not wait forever.
func (tx *tx) skipWaitingThreads(queue *thread, request *message, end *record.RunEnd) {
	options := *request.settings.Merge
	if tx.hasPendingMergeMessage(queue, options) {
		return
	}
	for _, waiting := range tx.listWaitingThreads(queue, options) {
		if t := tx.lockThread(waiting.id); t != nil && t.isWaitingForMerge() && t.due == 0 {
			why := "the merge run did not finish: " + policy.ExplainRunEnd(end)
			tx.applyMergeResult(queue, t, options, &record.MergeResult{
				Result: record.MergeSkipped, Onto: options.Onto, Why: why, BranchCommit: t.branchState.Commit,
			})
		}
	}
}

// finalizeMergeRun is the part of finalizeRun for a merge queue.
func (tx *tx) finalizeMergeRun(queue *thread, r *run, decision policy.Decision) {
	request := cmp.Or(tx.findFirstMessage(queue, record.StateStreaming), &message{})
	isAborted := decision.MessageState == record.StateFailed || decision.MessageState == record.StateCancelled
	if isAborted && request.settings.Merge != nil {
		tx.skipWaitingThreads(queue, request, r.end)
	}
}

// trackMergeState updates the merge state of t, before end replaces its branch state.
func (t *thread) trackMergeState(phase record.Phase, end *record.RunEnd) {
	if end.Commit != "" && end.Commit != t.branchState.Commit && !end.HasNoChanges() {
		t.mergedInto = ""
		t.mergeState.Result = nil // it was about the previous commit
	}
	if policy.IsAgent(phase) && end.Outcome == record.Succeeded {
		t.mergeState.Upstream = nil
	}
}
