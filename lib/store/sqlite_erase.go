package store

// A deleted row remains in SQLite's WAL and in its free pages. A transaction that deletes secrets
// therefore creates a marker file, which stays until some process has removed the free pages and
// truncated the WAL. The request survives a killed process, and a reader that delays the truncation.

import (
	"context"
	"fmt"
	"os"
	"time"
)

const (
	erasureMarkerSuffix = "-erase"

	// vacuumStepPages is the number of free pages that are removed under one write lock.
	vacuumStepPages = 4096

	// checkpointTimeout is how long one truncation of the WAL waits for readers. It blocks writers meanwhile.
	checkpointTimeout = 50 * time.Millisecond
	// maxCheckpointAttempts is how often reclaimSpace tries to truncate the WAL before it leaves that to a worker.
	maxCheckpointAttempts = 20
)

// requestErasure arranges for the rows that tx deletes to be erased from the database's files.
// PostgreSQL's files belong to its server, so it does nothing there.
func (tx *tx) requestErasure() {
	if s, ok := tx.db.engine.(*sqlite); ok && tx.err == nil {
		_ = os.WriteFile(s.path+erasureMarkerSuffix, nil, 0o600) // a full disk must not prevent a deletion
	}
}

// deleteControls deletes the controls that match condition. They can contain keystrokes.
func (tx *tx) deleteControls(condition string, args ...any) {
	if tx.execSQL(`DELETE FROM controls WHERE `+condition, args...) > 0 {
		tx.requestErasure()
	}
}

// EraseDeletedSecrets does a bounded part of a requested erasure, if there is one. Workers call it periodically.
func (db *DB) EraseDeletedSecrets(ctx context.Context) error {
	s, ok := db.engine.(*sqlite)
	if !ok {
		return nil
	}
	if _, err := os.Stat(s.path + erasureMarkerSuffix); err != nil {
		return nil //nolint:nilerr // without the marker, no erasure is requested
	}
	return db.runQueries(ctx, func(tx *tx) { s.runErasureStep(tx) })
}

// reclaimSpace releases the write lock between its steps, so that runs can proceed.
func (s *sqlite) reclaimSpace(tx *tx) {
	for attemptCount := 0; tx.err == nil && attemptCount < maxCheckpointAttempts; {
		done, blocked := s.runErasureStep(tx)
		if done {
			return
		}
		if blocked {
			attemptCount++
			time.Sleep(checkpointTimeout)
		}
	}
}

// runErasureStep removes free pages and, if none remain, truncates the WAL and removes the marker.
// Blocked says that a reader has prevented the truncation.
func (s *sqlite) runErasureStep(tx *tx) (done, blocked bool) {
	unlock, err := s.acquireWriteLock()
	if !tx.checkError(err) {
		return false, false
	}
	defer unlock()
	freedPageCount := 0
	tx.queryRows(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, vacuumStepPages)).scanEach(nil, func() bool {
		freedPageCount++
		return true
	})
	if freedPageCount == vacuumStepPages || tx.err != nil {
		return false, false
	}
	setBusyTimeout(tx, checkpointTimeout)
	defer setBusyTimeout(tx, busyTimeout)
	tx.queryRows(`PRAGMA wal_checkpoint(TRUNCATE)`).scanOne(&blocked, new(int), new(int))
	if blocked || tx.err != nil {
		return false, blocked
	}
	_ = os.Remove(s.path + erasureMarkerSuffix) // it may not exist
	return true, false
}

// setBusyTimeout also works after tx has failed, because the connection returns to the pool.
func setBusyTimeout(tx *tx, timeout time.Duration) {
	_, err := tx.conn.ExecContext(context.Background(), fmt.Sprintf(`PRAGMA busy_timeout = %d`, timeout.Milliseconds()))
	tx.checkError(err)
}
