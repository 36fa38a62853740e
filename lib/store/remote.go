package store

// A record that is sent to a remote worker may not arrive, and the server can crash at any time.
// A control therefore stays stored until the worker acknowledges it, and an order that the worker
// has not received is revoked as if it had never been issued.

import (
	"context"
	"slices"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// RecordRemoteHeartbeat records a remote worker's heartbeat, and deletes the controls that it has acknowledged, by their Seq.
func (db *DB) RecordRemoteHeartbeat(ctx context.Context, workerID string, acknowledged []int64) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		if !tx.updateHeartbeat(workerID) {
			tx.setError(exitcode.NoResult.Errorf("this session is not registered"))
		}
		for _, id := range acknowledged {
			tx.deleteControls(`worker = $1 AND id = $2`, workerID, id)
		}
	})
}

// RevokeUndeliveredOrders revokes the orders of w that have not started and are not in delivered.
// Their threads stay leased to w, without a run. The caller must ensure that no order is in transit to w.
func (db *DB) RevokeUndeliveredOrders(ctx context.Context, w *Worker, delivered []record.HeldOrder) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		tx.updateHeartbeat(w.ID)
		threads := tx.queryThreads(`SELECT `+threadColumns+` FROM threads
			WHERE state = 'claimed' AND worker = $1 AND run <> '' ORDER BY id FOR UPDATE`, w.ID)
		for _, t := range threads {
			r := tx.findRun(t.run)
			isDelivered := slices.ContainsFunc(delivered, func(order record.HeldOrder) bool { return order.Run == t.run })
			switch {
			case r == nil || r.position != RecordPosition{} || isDelivered:
				continue
			case r.cancelReason != "":
				tx.abandonRun(t, r, newCancelledRunEnd(r.cancelReason))
			default:
				tx.changeMessageStates(t, record.StateStreaming, record.StatePending)
				tx.execSQL(`DELETE FROM runs WHERE id = $1`, r.id)
				t.run = ""
				t.due = tx.getTime().Add(w.Lease)
			}
			tx.saveThread(t)
		}
	})
}

// IsRunOrderedBy reports whether the run's order was issued to the worker.
func (db *DB) IsRunOrderedBy(ctx context.Context, workerID, runID string) (found bool, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		found = tx.hasRows(`SELECT 1 FROM runs WHERE id = $1 AND worker = $2`, sanitizeText(runID), workerID)
	})
	return found, err
}
