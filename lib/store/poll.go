package store

// This file holds the queries that a worker runs each time it wakes up.

import (
	"cmp"
	"context"

	"convoy/lib/record"
)

// A LeasedThread is a thread that a worker has leased.
type LeasedThread struct {
	ID, Thread       string
	Run              string // "" between runs
	N                int64  // the number of the run's last record that renewed the lease
	LeaseDeadline    record.Time
	AwaitingApproval bool // the run waits for a user's answer
	NextRunIsCheck   bool // its next run is a check
}

func (l *LeasedThread) getFields() []any {
	return []any{&l.ID, &l.Thread, &l.Run, &l.N, &l.LeaseDeadline, &l.AwaitingApproval, &l.NextRunIsCheck}
}

var selectLeasedThreadsSQL = `SELECT t.id, t.name, t.run, COALESCE(r.n, 0), t.due,
		EXISTS (SELECT 1 FROM approvals a WHERE a.thread = t.id AND a.decision = ''),
		t.run = '' AND EXISTS (SELECT 1 FROM messages m WHERE m.thread = t.id AND m.state = 'pending' AND m.phase IN ` + checkPhasesSQL + `)
	FROM threads t LEFT JOIN runs r ON r.id = t.run WHERE t.state IN ('claimed', 'streaming') AND t.worker = $1`

// A WorkerPollResult is the result of PollWorker.
type WorkerPollResult struct {
	Now           record.Time
	Registered    bool // false once another worker has taken its name
	Stopping      bool // its spawn is shutting down
	Tokens        int64
	CostUSD       float64
	LeasedThreads []*LeasedThread
	Controls      []record.Control // each is returned once or, to a remote worker, until it is acknowledged
	HasWork       bool             // Claim may find a thread
	NextReapAt    record.Time      // when a reaper pass next has work, or 0
}

// PollWorker returns the current status of w, and updates w.Host.
func (db *DB) PollWorker(ctx context.Context, w *Worker) (result WorkerPollResult, err error) {
	hasControls := false
	err = db.runQueries(ctx, func(tx *tx) {
		result.Now = tx.getTime()
		result.Registered = tx.queryRows(`SELECT stopping, tokens, cost, host, EXISTS (SELECT 1 FROM controls WHERE worker = $1)
			FROM workers WHERE id = $1`, w.ID).scanOne(&result.Stopping, &result.Tokens, &result.CostUSD, &w.Host, &hasControls)
		result.LeasedThreads = collectRows(tx.queryRows(selectLeasedThreadsSQL, w.ID), (*LeasedThread).getFields)
		if w.Thread != "" {
			result.HasWork = tx.hasRows(`SELECT 1`+fromAssignedThreads, w.Thread, w.Host)
		} else {
			result.HasWork = tx.hasRows(`SELECT 1`+fromClaimableThreads, tx.getClaimArguments(w)...)
		}
		result.NextReapAt = tx.findNextDueTime()
	})
	switch {
	case err != nil || !hasControls:
	case w.Remote:
		err = db.runQueries(ctx, func(tx *tx) { result.Controls = tx.listControls(w) })
	default:
		err = db.runTransaction(ctx, asyncCommit, func(tx *tx) { result.Controls = tx.dequeueControls(w) })
	}
	return result, err
}

// listControls returns the controls for w, oldest first. The Seq of each is its row id.
func (tx *tx) listControls(w *Worker) (controls []record.Control) {
	rows := tx.queryRows(`SELECT data, id FROM controls WHERE worker = $1 ORDER BY id`, w.ID)
	for _, control := range collectRows(rows, func(c *record.Control) []any { return []any{jsonColumn{c}, &c.Seq} }) {
		controls = append(controls, *control)
	}
	return controls
}

// dequeueControls deletes and returns the controls for w, oldest first.
func (tx *tx) dequeueControls(w *Worker) []record.Control {
	controls := tx.listControls(w)
	for i := range controls {
		tx.deleteControls(`id = $1`, controls[i].Seq)
		controls[i].Seq = 0
	}
	return controls
}

// HasUpcomingWork reports whether w will get work without any action by a user: when a back-off
// or a usage limit ends. If deadline is not 0, any wait or schedule counts, but only if it is due before deadline.
func (db *DB) HasUpcomingWork(ctx context.Context, w *Worker, deadline record.Time) (found bool, err error) {
	const selectWaiting = `SELECT 1 FROM threads WHERE state = 'waiting' AND queue = $1 AND (NOT pinned OR host = $2) AND `
	const selectDueSchedules = `SELECT 1 FROM schedules WHERE due < $3 AND queue = $1 AND (host = '' OR host = $2)`
	const selectResettingQuotas = `SELECT 1 FROM quotas q WHERE due > $2 AND due < $3 AND utilization >= $4
		AND EXISTS (SELECT 1 FROM threads WHERE state = 'pending' AND reason = '' AND queue = $1 AND runtime = q.runtime)`
	limit := cmp.Or(deadline, Forever)
	err = db.runQueries(ctx, func(tx *tx) {
		// The last query covers a wait that another worker's reaper pass has just ended.
		found = tx.hasRows(selectWaiting+`reason IN ('back-off', 'quota') AND due < $3`, w.Queue, w.Host, limit) ||
			deadline != 0 && tx.hasRows(selectWaiting+`due > 0 AND due < $3`, w.Queue, w.Host, deadline) ||
			deadline != 0 && tx.hasRows(selectDueSchedules, w.Queue, w.Host, deadline) ||
			tx.isWaitingForResources(w, limit) ||
			w.MaxQuota > 0 && tx.hasRows(selectResettingQuotas, w.Queue, tx.getTime(), limit, w.MaxQuota) ||
			tx.hasRows(`SELECT 1`+fromClaimableThreads, tx.getClaimArguments(w)...)
	})
	return found, err
}
