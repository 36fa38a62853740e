package store

// The dashboard runs these queries after every change. The cost of each depends on the size of
// its result, and not on the number of threads, runs or events in the database.

import (
	"bytes"
	"context"
	"math"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// ListThreadsInState lists up to limit threads that are in state. Idle threads are sorted by
// their last change, newest first, and all others in queue order.
func (db *DB) ListThreadsInState(ctx context.Context, state string, limit int) (views []*Thread, err error) {
	clauses := `state = 'idle' ORDER BY updated DESC`
	args := []any{limit}
	if state != record.StateIdle {
		clauses = `state = $2 ORDER BY reason, queue, priority DESC, queued, id`
		args = append(args, sanitizeText(state))
	}
	err = db.runQueries(ctx, func(tx *tx) {
		views = tx.describeThreads(tx.queryThreads(`SELECT `+threadColumns+` FROM threads WHERE NOT is_internal AND `+clauses+` LIMIT $1`, args...)...)
	})
	return views, err
}

// A LogRange is the part of a thread's log during which one run was active.
type LogRange struct {
	After, Before int64 // as in LogQuery
}

// GetRunLogRange returns the range of the run with this id. Before is 0 until the thread has a later run.
func (db *DB) GetRunLogRange(ctx context.Context, id string) (logRange LogRange, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		r := tx.findRun(sanitizeText(id))
		if r == nil {
			tx.setError(exitcode.NoResult.Errorf("no run %q", textutil.TruncateUTF8(id, maxNameBytes)))
			return
		}
		logRange.After = r.afterSeq
		var lastSeq int64
		hasLaterRun := tx.queryRows(`SELECT after_seq FROM runs WHERE thread = $1 AND created >= $2 AND after_seq > $3 ORDER BY created LIMIT 1`,
			r.thread, r.created, r.afterSeq).scanOne(&lastSeq)
		if hasLaterRun {
			logRange.Before = lastSeq + 1
		}
	})
	return logRange, err
}

// GetRunStart returns the run-start of the run with this id, or nil if it has none.
func (db *DB) GetRunStart(ctx context.Context, id string) (start *record.RunStart, err error) {
	const maxRows = 32 // messages and steps can precede the run-start
	err = db.runQueries(ctx, func(tx *tx) {
		r := tx.findRun(sanitizeText(id))
		if r == nil {
			return
		}
		firstRow := int64(math.MaxInt64)
		tx.queryRows(`SELECT id FROM log WHERE thread = $1 AND seq >= $2 ORDER BY seq, id LIMIT 1`, r.thread, r.afterSeq).scanOne(&firstRow)
		var events []byte
		tx.queryRows(`SELECT events FROM log WHERE thread = $1 AND id >= $2 ORDER BY id LIMIT $3`, r.thread, firstRow, maxRows).
			scanEach([]any{&events}, func() bool {
				start = findRunStart(events, r.id)
				return start == nil
			})
	})
	return start, err
}

func findRunStart(lines []byte, runID string) *record.RunStart {
	for line := range bytes.Lines(lines) {
		if parseKind(line) != record.KindRunStart {
			continue
		}
		start := new(record.RunStart)
		if record.Unmarshal(line, start) == nil && start.Run == runID {
			return start
		}
	}
	return nil
}
