package store

// convoy-attach --native reserves a thread by registering a worker for it that has no slots.
// While that worker is online, scheduleThread keeps the thread waiting. The reservation changes
// nothing else, so nothing needs to be undone if the process dies.

import (
	"context"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// isReserved reports whether a user has t open in convoy-attach --native.
func (tx *tx) isReserved(t *thread) bool {
	var id, lockNamespace string
	var lastHeartbeat record.Time
	found := tx.queryRows(`SELECT id, lock_namespace, seen FROM workers WHERE name = $1`, getReservationName(t)).
		scanOne(&id, &lockNamespace, &lastHeartbeat)
	return found && tx.isWorkerOnline(id, lockNamespace, lastHeartbeat)
}

// getReservationName returns the name of the worker that reserves t.
func getReservationName(t *thread) string { return "attach-" + t.id }

// ReserveThread prevents the named thread from running until w is deregistered or offline, and
// returns the thread's environment variables. The caller sets w.ID, w.LockNamespaceID, w.PID and w.Host.
func (db *DB) ReserveThread(ctx context.Context, w *Worker, name string) (env map[string]string, err error) {
	err = db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		t := tx.lockExistingThread(name)
		switch {
		case t == nil:
		case t.isLeased():
			tx.setError(exitcode.Conflict.Errorf("thread %s is running", t.name).Hintf("convoy-wait waits for it, and convoy-cancel stops it"))
		case tx.isReserved(t):
			tx.setError(exitcode.Conflict.Errorf("thread %s: it is open in convoy-attach --native", t.name).Hintf("convoy-ls workers shows where"))
		default:
			tx.addReservation(t, w)
			env = t.env
		}
	})
	return env, err
}

func (tx *tx) addReservation(t *thread, w *Worker) {
	w.Name = getReservationName(t)
	w.Queue = t.queue
	w.Thread = t.name
	w.Jobs = 0
	if t.state == record.StatePending {
		tx.releaseThread(t, record.StateWaiting, record.WaitNativeSession, tx.getTime().Add(workerTimeout))
		tx.saveThread(t)
	}
	tx.execSQL(`DELETE FROM workers WHERE name = $1`, w.Name)
	tx.insertWorker(w)
}

// releaseReservation ends the wait of the thread that a worker has reserved, if any. Call it before deleting the worker.
func (tx *tx) releaseReservation(workerID string) {
	tx.execSQL(`UPDATE threads SET `+setPending+`
		WHERE state = 'waiting' AND reason = 'native' AND name = (SELECT thread FROM workers WHERE id = $1 AND jobs = 0)`, workerID)
}

// NewRecentOutputReader returns a reader of the raw records of run's thread. It starts about maxBytes
// before their end, or at the start of run if that is later. Truncated says that it omits a part of run.
func (db *DB) NewRecentOutputReader(ctx context.Context, run *Run, maxBytes int) (reader *LogReader, truncated bool, err error) {
	reader, err = db.NewLogReader(ctx, LogQuery{Thread: run.Thread, Raw: true, All: true})
	if err != nil {
		return nil, false, err
	}
	const maxRows = 10_000
	err = db.runQueries(ctx, func(tx *tx) {
		var storedAt record.Time
		var rowBytes, totalBytes, rowCount int
		tx.queryRows(`SELECT id, at, LENGTH(raw) FROM log WHERE thread = $1 ORDER BY id DESC LIMIT $2`, reader.threadID, maxRows).
			scanEach([]any{&reader.position.row, &storedAt, &rowBytes}, func() bool {
				if storedAt < run.At {
					return false
				}
				totalBytes += rowBytes
				rowCount++
				truncated = totalBytes >= maxBytes || rowCount == maxRows
				return !truncated
			})
	})
	return reader, truncated, err
}
