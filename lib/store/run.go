package store

// This file maps the runs table, and holds the basic operations on a thread's active run.

import (
	"slices"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// A RecordPosition orders the records of a run. N and I come from the record's head.
// K counts the unnumbered records since the last numbered one.
type RecordPosition struct{ N, I, K int64 }

func (p RecordPosition) isAfter(other RecordPosition) bool {
	switch {
	case p.N != other.N:
		return p.N > other.N
	case p.I != other.I:
		return p.I > other.I
	}
	return p.K > other.K
}

// A run is a row of the runs table.
type run struct {
	// These fields never change.
	id, thread, runtime   string
	worker, lockNamespace string
	created               record.Time
	phase                 record.Phase
	claimed               bool // false if it was appended without an order
	leaseMs               int64
	afterSeq              int64 // the seq of the thread's last event before this run

	state, host, scope string
	cancelReason       string // of the cancel that was requested, or ""
	pid                int
	pty                bool
	position           RecordPosition // of the last record that was stored
	lastOutput         record.Time
	retractionRow      int64 // the id of the log row that retracts it, or 0
	usage              record.Usage
	// end is nil until the run has a run-end. If it is set while the run is still active,
	// the run's output was lost and its processes may still exist.
	end *record.RunEnd
}

const (
	runStateColumns = `state, host, scope, pid, pty, n, i, k, last_output, why, retracted,
		input_tokens, cached_tokens, output_tokens, cost, cost_incomplete, run_end`
	runColumns = `id, thread, created, runtime, phase, claimed, worker, lock_namespace, lease_ms, after_seq, ` + runStateColumns
)

var (
	insertRunSQL = buildInsert("runs", runColumns)
	updateRunSQL = buildUpdateByID("runs", runStateColumns)

	agentPhasesSQL = formatPhaseList(policy.KindAgent)
	checkPhasesSQL = formatPhaseList(policy.KindCheck)
)

// formatPhaseList returns the phases of a run kind as the right operand of IN.
func formatPhaseList(kind policy.RunKind) string {
	var literals []string
	for _, phase := range policy.ListPhases(kind) {
		literals = append(literals, "'"+string(phase)+"'")
	}
	return "(" + strings.Join(literals, ", ") + ")"
}

// getStateFields returns pointers to the fields for runStateColumns.
func (r *run) getStateFields() []any {
	return []any{
		&r.state, &r.host, &r.scope, &r.pid, &r.pty, &r.position.N, &r.position.I, &r.position.K,
		&r.lastOutput, &r.cancelReason, &r.retractionRow,
		&r.usage.InputTokens, &r.usage.CachedInputTokens, &r.usage.OutputTokens, &r.usage.CostUSD, &r.usage.CostIncomplete, jsonColumn{&r.end},
	}
}

// getFields returns pointers to the fields for runColumns.
func (r *run) getFields() []any {
	immutable := []any{&r.id, &r.thread, &r.created, &r.runtime, &r.phase, &r.claimed, &r.worker, &r.lockNamespace, &r.leaseMs, &r.afterSeq}
	return slices.Concat(immutable, r.getStateFields())
}

// findRun returns the run with this id, or nil. The lock of its thread also protects the run.
func (tx *tx) findRun(id string) *run {
	if id == "" {
		return nil
	}
	r := new(run)
	if !tx.queryRows(`SELECT `+runColumns+` FROM runs WHERE id = $1`, id).scanOne(r.getFields()...) {
		return nil
	}
	return r
}

// lockRun returns the run with this id and its locked thread, or two nils.
func (tx *tx) lockRun(id string) (*thread, *run) {
	t := tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE id = (SELECT thread FROM runs WHERE id = $1) FOR UPDATE`, sanitizeText(id))
	if t == nil {
		return nil, nil
	}
	r := tx.findRun(id)
	if r == nil {
		return nil, nil
	}
	return t, r
}

func (tx *tx) saveRun(r *run) {
	tx.execSQL(updateRunSQL, append([]any{r.id}, r.getStateFields()...)...)
}

// activateRun inserts r, and makes it the active run of t.
func (tx *tx) activateRun(t *thread, r *run) {
	r.thread = t.id
	r.created = tx.getTime()
	r.state = record.RunStarting
	r.afterSeq = t.seq
	tx.execSQL(insertRunSQL, r.getFields()...)

	t.state = record.StateClaimed
	t.reason = ""
	t.worker = r.worker
	t.run = r.id
	t.runtime = r.runtime
	tx.renewLease(t, r)
}

func (tx *tx) renewLease(t *thread, r *run) {
	t.due = tx.getTime() + record.Time(r.leaseMs)
	t.leaseExtended = false
}

// retractRun removes r, which has ended, from transcripts, because its messages will run again.
func (tx *tx) retractRun(t *thread, r *run) {
	tx.logEvent(t, "", &record.Event{Head: record.Head{Kind: record.KindRunRetracted, Run: r.id}, Message: policy.ExplainRunEnd(r.end)})
	tx.queryRows(`SELECT MAX(id) FROM log WHERE thread = $1`, t.id).scanOne(&r.retractionRow)
}

// enqueueControl stores a control that the thread's worker forwards to the active run.
// It does nothing if the thread has no worker or no active run.
func (tx *tx) enqueueControl(t *thread, kind string, control record.Control) {
	if t.worker == "" || t.run == "" {
		return
	}
	control.Head = record.Head{Kind: kind, Run: t.run, Thread: t.name}
	tx.execSQL(`INSERT INTO controls (worker, data) VALUES ($1, $2)`, t.worker, jsonColumn{&control})
	tx.notifyOnCommit(QueueTopic)
}

// requestCancel sends a cancel to the active run r. Only record.WhyUser overrides an earlier reason.
func (tx *tx) requestCancel(t *thread, r *run, reason string) {
	if r.cancelReason == "" || reason == record.WhyUser {
		r.cancelReason = reason
		tx.enqueueControl(t, record.KindCancel, record.Control{Why: reason})
	}
}
