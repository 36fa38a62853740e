package store

// This file registers workers, and determines whether they are online.

import (
	"context"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

const (
	// WorkerHeartbeatInterval is the time between a worker's heartbeats.
	WorkerHeartbeatInterval = 30 * time.Second
	// workerTimeout is the time without a heartbeat after which a worker on another host is offline.
	workerTimeout = 2 * WorkerHeartbeatInterval
	// offlineWorkerRetention is the time without a heartbeat after which the reaper removes such a worker.
	offlineWorkerRetention = 24 * time.Hour
)

// States of a worker.
const (
	WorkerOnline   = "online"
	WorkerStopping = "stopping"
	WorkerOffline  = "offline"
)

// A Worker describes a running convoy-claim to the store.
type Worker struct {
	ID, Name        string
	Queue           string
	Thread          string // the name of the only thread that it runs, or ""
	Jobs            int
	MaxQuota        float64 // the utilization of a usage limit at which it stops starting that runtime; 0 for no limit
	Lease           time.Duration
	LockNamespaceID string // identifies the directory of its lock files; "" if the store cannot inspect them
	PID             int
	Host            string // the host of its runs, as far as it is known
	Remote          bool   // convoy-serve relays its orders over a connection that can fail

	// RejectRuntime returns why the worker does not run a runtime, or "". It may be nil.
	RejectRuntime func(runtime string) string

	Sandbox bool `json:"-"` // it confines every run; not stored
}

// getQuotaLimit returns MaxQuota or, if that is 0, a utilization that is never reached.
func (w *Worker) getQuotaLimit() float64 {
	if w.MaxQuota == 0 {
		return 1e9
	}
	return w.MaxQuota
}

// A LocalHost lets the store inspect the workers and runs on this process's host.
type LocalHost struct {
	Host string
	// GetLockNamespaceID identifies the lock files that this process can inspect. It is nil if there are none.
	GetLockNamespaceID func() string
	// IsWorkerAlive reports whether a worker in that namespace holds its lock.
	IsWorkerAlive func(workerID string) bool
	// TryReleaseScope reports whether no process runs in scope. If one does, it asks it to terminate.
	TryReleaseScope func(scope string) bool
}

func (l LocalHost) hasLockNamespace(id string) bool {
	return id != "" && l.GetLockNamespaceID != nil && id == l.GetLockNamespaceID()
}

// isWorkerOnline uses the worker's lock if this process can inspect it, and otherwise its last heartbeat.
func (tx *tx) isWorkerOnline(id, lockNamespace string, lastHeartbeat record.Time) bool {
	if tx.db.LocalHost.hasLockNamespace(lockNamespace) {
		return tx.db.LocalHost.IsWorkerAlive(id)
	}
	return lastHeartbeat > tx.getHeartbeatCutoff()
}

// getHeartbeatCutoff returns the time after which an online worker has sent a heartbeat.
func (tx *tx) getHeartbeatCutoff() record.Time { return tx.getTime().Add(-workerTimeout) }

// RegisterWorker adds w. It replaces a worker of the same name if that one is offline, or if force is set.
func (db *DB) RegisterWorker(ctx context.Context, w *Worker, force bool) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		var existing Worker
		var lastHeartbeat record.Time
		nameInUse := tx.queryRows(`SELECT id, lock_namespace, host, pid, seen FROM workers WHERE name = $1 FOR UPDATE`, w.Name).
			scanOne(&existing.ID, &existing.LockNamespaceID, &existing.Host, &existing.PID, &lastHeartbeat)
		if nameInUse {
			if !force && tx.isWorkerOnline(existing.ID, existing.LockNamespaceID, lastHeartbeat) {
				tx.setError(exitcode.Conflict.Errorf("the name %s is taken by a worker on %s, with pid %d", w.Name, existing.Host, existing.PID).
					Hintf("choose another with --worker, or take over with --force"))
			}
			tx.removeWorker(existing.ID)
		}
		tx.insertWorker(w)
		if w.Thread == "" { // it may be able to start a runtime that the other workers could not
			tx.updateUnlockedThreads(setPending, `state = 'waiting' AND reason = 'runtime' AND queue = $1`, w.Queue)
		}
	})
}

func (tx *tx) insertWorker(w *Worker) {
	tx.execSQL(`INSERT INTO workers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10, FALSE, 0, 0)`,
		w.ID, w.Name, w.Queue, w.Thread, w.Jobs, w.MaxQuota, w.LockNamespaceID, w.PID, w.Host, tx.getTime())
}

// RecordHeartbeat records that w is online.
func (db *DB) RecordHeartbeat(ctx context.Context, w *Worker) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) { tx.updateHeartbeat(w.ID) })
}

func (tx *tx) updateHeartbeat(workerID string) (isRegistered bool) {
	return tx.execSQL(`UPDATE workers SET seen = $2 WHERE id = $1`, workerID, tx.getTime()) > 0
}

// DrainWorker records that w accepts no more work, and releases its threads that have no active run.
func (db *DB) DrainWorker(ctx context.Context, w *Worker) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		tx.releaseThreadsBetweenRuns(w.ID) // the lock order is threads, then workers
		tx.execSQL(`UPDATE workers SET stopping = TRUE WHERE id = $1`, w.ID)
	})
}

// DeregisterWorker removes w. The reaper finalizes any run of w that is still active.
func (db *DB) DeregisterWorker(ctx context.Context, w *Worker) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) { tx.removeWorker(w.ID) })
}

func (tx *tx) removeWorker(workerID string) {
	tx.releaseThreadsBetweenRuns(workerID)
	tx.releaseReservation(workerID)
	tx.execSQL(`DELETE FROM workers WHERE id = $1`, workerID)
	tx.deleteControls(`worker = $1`, workerID)
	tx.execSQL(`DELETE FROM runtime_blocks WHERE worker = $1`, workerID)
	tx.notifyOnCommit(QueueTopic)
}

func (tx *tx) releaseThreadsBetweenRuns(workerID string) {
	threads := tx.queryThreads(`SELECT `+threadColumns+` FROM threads
		WHERE state = 'claimed' AND worker = $1 AND run = '' ORDER BY id FOR UPDATE`, workerID)
	for _, t := range threads {
		t.worker = ""
		tx.rescheduleAndSave(t)
	}
}

// A WorkerStatus is the listing record of a worker.
type WorkerStatus struct {
	record.Head             // At is its last heartbeat; Thread is the only thread that it runs, if any
	Worker      string      `json:"worker"`
	State       string      `json:"state"`
	Queue       string      `json:"queue"`
	Host        string      `json:"host"`
	PID         int         `json:"pid,omitempty"`
	Jobs        int         `json:"jobs"`
	Running     int         `json:"running"`
	Tokens      int64       `json:"tokens,omitempty"`
	CostUSD     float64     `json:"costUsd,omitempty"`
	CreatedAt   record.Time `json:"createdAt"`

	id, lockNamespace string
	stopping          bool
}

func (w *WorkerStatus) getFields() []any {
	return []any{
		&w.id, &w.Worker, &w.Queue, &w.Thread, &w.Jobs, &w.lockNamespace, &w.PID, &w.Host,
		&w.CreatedAt, &w.At, &w.stopping, &w.Tokens, &w.CostUSD, &w.Running,
	}
}

// AcceptsQueue reports whether the worker can lease a new thread in queue.
func (w *WorkerStatus) AcceptsQueue(queue string) bool {
	return w.State == WorkerOnline && w.Queue == queue && w.Thread == ""
}

// ListWorkers lists the registered workers.
func (db *DB) ListWorkers(ctx context.Context) (workers []*WorkerStatus, err error) {
	err = db.runQueries(ctx, func(tx *tx) { workers = tx.loadWorkers() })
	return workers, err
}

func (tx *tx) loadWorkers() []*WorkerStatus {
	rows := tx.queryRows(`SELECT id, name, queue, thread, jobs, lock_namespace, pid, host, created, seen, stopping, tokens, cost,
		(SELECT COUNT(*) FROM threads WHERE state IN ('claimed', 'streaming') AND worker = w.id) FROM workers w ORDER BY id`)
	workers := collectRows(rows, (*WorkerStatus).getFields)
	for _, w := range workers {
		w.Kind = KindWorker
		switch {
		case !tx.isWorkerOnline(w.id, w.lockNamespace, w.At):
			w.State = WorkerOffline
		case w.stopping:
			w.State = WorkerStopping
		default:
			w.State = WorkerOnline
		}
	}
	return workers
}
