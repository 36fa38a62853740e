package store

// A record changes state only while its run is the thread's active run. Records that arrive
// after the run has ended are stored as late, and records that are already stored are skipped.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// DefaultLease is how long a run may go without a record.
const DefaultLease = time.Minute

// An AppendResult is the result of appending one RunBatch.
type AppendResult struct {
	Thread              string
	Lease               time.Duration
	Unclaimed           bool
	Redirected          bool           // the batch named a leased or reserved thread, so it went to a new one
	Late                bool           // some of its records arrived after the run had ended
	AwaitingProcessExit bool           // the run's output is lost, and its thread stays leased until its processes have exited
	End                 *record.RunEnd // the run's end, if the batch was its last
}

// Append stores batches in one transaction, renews their leases, and finalizes the runs that have ended.
func (db *DB) Append(ctx context.Context, batches []*RunBatch) (results []AppendResult, err error) {
	durable := slices.ContainsFunc(batches, (*RunBatch).isLast)
	err = db.runTransaction(ctx, durable, func(tx *tx) {
		results = results[:0]
		for _, batch := range batches {
			results = append(results, tx.appendBatch(batch))
		}
	})
	return results, err
}

func (tx *tx) appendBatch(batch *RunBatch) (result AppendResult) {
	t, r := tx.lockRun(batch.Run)
	if r == nil {
		t, r, result.Redirected = tx.createUnclaimedRun(batch)
	}
	result.Late = tx.appendEntries(t, r, batch)
	if r.end == nil && !r.claimed {
		tx.renewLease(t, r)
	}
	if batch.Interrupted && r.end == nil {
		end := newLostRunEnd(record.ReasonLost, "the run's output stopped without an end")
		tx.logRunEnd(t, r, &end)
		tx.handleRunEnd(t, r, &end)
	}
	tx.saveRun(r)
	tx.saveThread(t)

	result.Thread = t.name
	result.Lease = record.DurationFromMs(r.leaseMs)
	result.Unclaimed = !r.claimed
	if batch.isLast() {
		result.End = r.end
		result.AwaitingProcessExit = t.run == r.id
	}
	return result
}

// appendEntries logs and applies the new records of batch, and reports whether any was late.
func (tx *tx) appendEntries(t *thread, r *run, batch *RunBatch) (late bool) {
	var events, raw []byte
	var eventCount int64
	flushRow := func() {
		if len(events)+len(raw) > 0 {
			tx.insertLogRow(t, r.id, late, events, eventCount, raw)
			events = events[:0]
			raw = raw[:0]
			eventCount = 0
		}
	}
	for _, entry := range batch.entries {
		if !entry.position.isAfter(r.position) {
			continue
		}
		r.position = entry.position
		late = r.end != nil
		end, isEnd := entry.decoded.(*record.RunEnd)
		if isEnd && !late && tx.hasOpenApproval(t) { // the denials must precede the run-end in the log
			flushRow()
			tx.closeApprovals(t, r)
		}
		line := batch.lines[entry.start:entry.end]
		if entry.isEvent {
			events = append(events, line...)
			eventCount++
		}
		if entry.isRaw {
			raw = append(raw, line...)
			if entry.decoded == nil {
				r.lastOutput = tx.getTime()
			}
		}
		if isEnd || len(events)+len(raw) >= maxLogRowBytes {
			flushRow()
		}
		if late {
			continue
		}
		tx.renewLease(t, r)
		if isEnd {
			tx.handleRunEnd(t, r, end)
		} else if entry.decoded != nil {
			tx.applyRecord(t, r, entry.decoded)
		}
	}
	flushRow()
	return late
}

// applyRecord makes the state change that a record of the active run r implies.
func (tx *tx) applyRecord(t *thread, r *run, decoded any) {
	switch value := decoded.(type) {
	case *record.RunStart:
		tx.handleRunStart(t, r, value)
	case *record.Patch:
		tx.savePatch(t, value)
	case *record.Heartbeat:
		tx.handleHeartbeat(t, r, value)
	case *record.Control: // the runtime has received a steering message
		tx.execSQL(`UPDATE messages SET state = 'streaming', run = $3 WHERE id = $1 AND thread = $2 AND state = 'pending'`,
			sanitizeText(value.Message), t.id, r.id)
	case *record.MergeResult:
		tx.handleMergeResult(t, value)
	case *record.Event:
		tx.handleEvent(t, r, value)
	}
}

func (tx *tx) handleRunStart(t *thread, r *run, start *record.RunStart) {
	if host := sanitizeText(start.Host); host != "" && host != r.host {
		r.host = host
		tx.execSQL(`UPDATE workers SET host = $2 WHERE id = $1`, r.worker, host)
	}
	r.state = record.RunRunning
	r.pid = start.PID
	r.pty = start.PTY
	t.state = record.StateStreaming
	t.setCheckout(start.Checkout, r.host)
}

func (tx *tx) handleHeartbeat(t *thread, r *run, heartbeat *record.Heartbeat) {
	if heartbeat.State == record.RunExiting {
		r.state = record.RunExiting
	}
	if r.usage.OutputTokens == 0 && heartbeat.Usage != nil && heartbeat.Usage.OutputTokens > 0 {
		tx.endIncidentAtOutput(t, r)
	}
	tx.recordUsage(t, r, heartbeat.Usage)
	if heartbeat.Usage != nil && tx.loadSharedBudget(t).FindOverrun() != nil {
		tx.requestCancel(t, r, record.WhyBudget)
	}
}

func (tx *tx) handleEvent(t *thread, r *run, event *record.Event) {
	switch event.Kind {
	case record.KindMetadata:
		if event.SessionID != "" && event.ParentToolCallID == "" && !policy.IsReview(r.phase) {
			tx.saveSession(t, r.runtime, event.SessionID, r.host)
		}
	case record.KindApprovalRequest:
		tx.openApproval(t, r, event)
	case record.KindApprovalResolved:
		tx.saveVerdict(t, event.ApprovalID, event.Verdict)
	case record.KindUsageLimit:
		tx.recordQuotaUtilization(r, event)
	}
}

// maxAnswerBytes limits the answer that a thread's listing shows.
const maxAnswerBytes = 500

// handleRunEnd applies the run-end of the active run r. A run-end which only says that the output
// was lost does not prove that the agent has exited, so the reaper finalizes that run.
func (tx *tx) handleRunEnd(t *thread, r *run, end *record.RunEnd) {
	r.end = end
	tx.recordUsage(t, r, end.Usage)
	t.updateReview(end)
	t.setCheckout(end.Checkout, r.host)
	t.trackMergeState(r.phase, end)
	if end.Commit != "" {
		t.branchState = end.BranchState
	}
	if policy.IsAgent(r.phase) && end.Text != "" {
		t.answer = sanitizeText(textutil.FormatOneLine(end.Text, maxAnswerBytes))
	}
	if end.Reason == record.ReasonLost && end.Outcome == record.Failed && r.claimed {
		r.state = record.RunExiting
		tx.notifyOnCommit(QueueTopic)
		return
	}
	tx.finalizeRun(t, r)
}

// setCheckout records the thread's worktree, if checkout has one, and pins the thread to its host.
func (t *thread) setCheckout(checkout record.Checkout, host string) {
	if checkout.WorktreeDir == "" {
		return
	}
	t.checkout = record.Checkout{Branch: sanitizeText(checkout.Branch), WorktreeDir: checkout.WorktreeDir}
	t.host = host
	t.pinned = true
}

func newLostRunEnd(reason, message string) record.RunEnd {
	return record.RunEnd{Reason: reason, Outcome: record.Failed, Error: &record.Failure{Class: record.ClassLost, Message: message}}
}

// createUnclaimedRun stores a run that had no order, in the thread that batch names or in a new one.
func (tx *tx) createUnclaimedRun(batch *RunBatch) (t *thread, r *run, redirected bool) {
	name := batch.Thread
	if name != "" {
		t = tx.lockThreadByName(name)
	}
	if t != nil && (t.isLeased() || t.isInternal || tx.isReserved(t)) {
		t = nil
		name = ""
		redirected = true
	}
	if t == nil {
		t = tx.newThread(name)
		t.title = formatTitle(batch.Draft.Prompt)
		t.settings = batch.Draft.Settings
		tx.insertThread(t)
	}
	start := cmp.Or(batch.Start, &record.RunStart{})
	r = &run{
		id:      batch.Run,
		runtime: sanitizeText(start.Runtime),
		phase:   record.PhaseTurn,
		leaseMs: DefaultLease.Milliseconds(),
		host:    sanitizeText(start.Host),
	}
	tx.resetForNewMessage(t)
	tx.activateRun(t, r)
	if batch.Draft.Prompt != "" {
		m := &message{id: record.NewID(), run: r.id, isScript: batch.Draft.Solo, settings: batch.Draft.Settings}
		tx.insertMessage(t, m, record.StateStreaming, &Draft{Prompt: batch.Draft.Prompt})
	}
	tx.notifyOnCommit(QueueTopic)
	return t, r, redirected
}
