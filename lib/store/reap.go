package store

// A reaper pass releases stale leases, removes offline workers, and handles everything that is due.

import (
	"context"
	"fmt"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// KindChange is the kind of a ReapChange.
const KindChange = "change"

// A ReapChange is one change that a reaper pass made.
type ReapChange struct {
	record.Head
	What    string `json:"what"` // freed, expired, purged, fired or skipped
	State   string `json:"state,omitempty"`
	Message string `json:"message,omitempty"`
}

func newReapChange(t *thread, what, message string) ReapChange {
	return ReapChange{Head: record.Head{Kind: KindChange, Thread: t.name}, What: what, State: t.state, Message: message}
}

// A ReapResult is the result of Reap.
type ReapResult struct {
	Changes             []ReapChange
	AwaitingProcessExit bool // a lease on this host is stale, and is released as soon as its processes have exited
	HasLocalPeers       bool // other workers on this host have leases, so a later pass may find that one has died
}

// findNextDueTime returns when the next wait, lease or request expires or the next schedule fires, or 0.
func (tx *tx) findNextDueTime() (due record.Time) {
	tx.queryRows(`SELECT COALESCE(MIN(due), 0) FROM (
		SELECT MIN(due) AS due FROM threads WHERE due > 0
		UNION ALL SELECT MIN(due) FROM schedules
		UNION ALL SELECT MIN(due) FROM approvals WHERE decision = '') AS dues`).scanOne(&due)
	return due
}

// Reap makes one reaper pass. ownWorkerID is the id of the calling worker, or "".
// It starts a write transaction only if there is something to change.
func (db *DB) Reap(ctx context.Context, ownWorkerID string) (result ReapResult, err error) {
	var staleLeases []*lease
	var offlineWorkers []string
	var hasDueWork bool
	err = db.runQueries(ctx, func(tx *tx) {
		staleLeases = tx.findStaleLeases(ownWorkerID, &result)
		offlineWorkers = tx.findOfflineWorkers(ownWorkerID)
		nextDue := tx.findNextDueTime()
		hasDueWork = nextDue != 0 && nextDue <= tx.getTime()
	})
	if err != nil || len(staleLeases) == 0 && len(offlineWorkers) == 0 && !hasDueWork {
		return result, err
	}
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		result.Changes = nil
		for _, stale := range staleLeases {
			if change, released := tx.releaseStaleLease(stale); released {
				result.Changes = append(result.Changes, change)
			}
		}
		for _, id := range offlineWorkers {
			tx.removeWorker(id)
		}
		if hasDueWork {
			result.Changes = append(result.Changes, tx.processExpirations()...)
			result.Changes = append(result.Changes, tx.fireDueSchedules()...)
		}
	})
	return result, err
}

// A lease describes a leased thread at the time when the reaper read it.
type lease struct {
	thread, worker, run string
	lockNamespace, host string
	deadline            record.Time
	outputLost          bool

	// Both are false if the worker's lock file is not visible from this process.
	workerAlive, workerDead bool
}

func (l *lease) getFields() []any {
	return []any{&l.thread, &l.worker, &l.run, &l.deadline, &l.lockNamespace, &l.host, &l.outputLost}
}

// findStaleLeases returns the leases that releaseStaleLease must handle, and sets the flags of result.
// For a run on this host, its processes must have exited. For any other run, only the expiry of its lease proves that.
func (tx *tx) findStaleLeases(ownWorkerID string, result *ReapResult) (stale []*lease) {
	local := tx.db.LocalHost
	aliveByWorker := map[string]bool{ownWorkerID: true}
	rows := tx.queryRows(`SELECT t.id, t.worker, t.run, t.due, COALESCE(r.lock_namespace, ''), COALESCE(r.host, ''), COALESCE(r.run_end <> $1, FALSE)
		FROM threads t LEFT JOIN runs r ON r.id = t.run WHERE t.state IN ('claimed', 'streaming')`, toBlob("null"))
	for _, l := range collectRows(rows, (*lease).getFields) {
		locksVisible := local.hasLockNamespace(l.lockNamespace)
		if locksVisible && l.worker != "" {
			if _, isKnown := aliveByWorker[l.worker]; !isKnown {
				aliveByWorker[l.worker] = local.IsWorkerAlive(l.worker)
				result.HasLocalPeers = true
			}
			l.workerAlive = aliveByWorker[l.worker]
			l.workerDead = !l.workerAlive
		}
		isLocal := locksVisible && l.host == local.Host
		hasExpired := l.deadline <= tx.getTime()
		hasFailedLocally := isLocal && (l.workerDead || l.outputLost)
		if !hasExpired && !hasFailedLocally {
			continue
		}
		if !isLocal || tx.canExtendLease(l) || local.TryReleaseScope(l.thread) {
			stale = append(stale, l)
		} else {
			result.AwaitingProcessExit = true
		}
	}
	return stale
}

// canExtendLease reports whether releaseStaleLease will extend l, in which case its processes must keep running.
func (tx *tx) canExtendLease(l *lease) bool {
	return l.workerAlive && !l.outputLost && tx.hasRows(`SELECT 1 FROM threads WHERE id = $1 AND NOT lease_extended`, l.thread)
}

// releaseStaleLease releases l, unless it has been renewed since it was read. The lease of a
// live worker is first extended once, because the machine may have been suspended.
func (tx *tx) releaseStaleLease(l *lease) (change ReapChange, released bool) {
	t := tx.lockThread(l.thread)
	if t == nil || !t.isLeased() || t.run != l.run || t.worker != l.worker || t.due != l.deadline {
		return ReapChange{}, false
	}
	r := tx.findRun(t.run)
	cause := "the lease expired"
	switch {
	case r == nil:
		t.worker = ""
		tx.scheduleThread(t)
	case l.workerAlive && !l.outputLost && !t.leaseExtended:
		t.due = tx.getTime() + record.Time(r.leaseMs/3)
		t.leaseExtended = true
		tx.saveThread(t)
		return ReapChange{}, false
	case l.workerDead && !l.outputLost:
		cause = "its worker died"
		tx.abandonRun(t, r, newLostRunEnd(record.ReasonLost, cause))
	default:
		tx.abandonRun(t, r, newLostRunEnd(record.ReasonLeaseLost, cause))
		cause = policy.ExplainRunEnd(r.end)
	}
	tx.saveThread(t)
	change = newReapChange(t, "freed", cause)
	change.Run = l.run
	return change, true
}

// findOfflineWorkers returns the ids of the workers that have died on this host, and of other
// workers that have sent no heartbeat for offlineWorkerRetention.
func (tx *tx) findOfflineWorkers(ownWorkerID string) (ids []string) {
	local := tx.db.LocalHost
	cutoff := tx.getTime().Add(-offlineWorkerRetention)
	var id, lockNamespace string
	var lastHeartbeat record.Time
	tx.queryRows(`SELECT id, lock_namespace, seen FROM workers WHERE id <> $1`, ownWorkerID).
		scanEach([]any{&id, &lockNamespace, &lastHeartbeat}, func() bool {
			isOffline := lastHeartbeat < cutoff
			if local.hasLockNamespace(lockNamespace) {
				isOffline = !local.IsWorkerAlive(id)
			}
			if isOffline {
				ids = append(ids, id)
			}
			return true
		})
	return ids
}

// processExpirations ends the waits, requests and runtime blocks that are due, and purges the dead threads that are due.
// Its queries concatenate state with an empty string, so that the planner uses the index on due.
func (tx *tx) processExpirations() (changes []ReapChange) {
	now := tx.getTime()
	// These threads need no scheduleThread here, because Claim calls it.
	if tx.updateUnlockedThreads(setPending, `due > 0 AND due <= $1 AND state || '' = 'waiting'`, now) > 0 {
		tx.notifyOnCommit(QueueTopic)
	}
	for _, id := range tx.queryRows(`SELECT id FROM approvals WHERE decision = '' AND due <= $1`, now).collectStrings() {
		if t, a := tx.lockApproval(id); a != nil && a.decision == "" {
			tx.answerApproval(t, a, record.Verdict{Decision: record.DecisionDeny, By: record.ByTimeout}, "")
			changes = append(changes, newReapChange(t, "expired", fmt.Sprintf("no user answered request %s", id)))
		}
	}
	deadThreads := tx.queryThreads(`SELECT `+threadColumns+` FROM threads
		WHERE due > 0 AND due <= $1 AND state || '' = 'dead' LIMIT 1000 FOR UPDATE`, now)
	for _, t := range deadThreads {
		tx.purgeThread(t)
		changes = append(changes, newReapChange(t, "purged", "it had been dead for 7 days"))
	}
	tx.execSQL(`DELETE FROM runtime_blocks WHERE due <= $1`, now)
	tx.execSQL(`DELETE FROM quotas WHERE due <= $1`, now)
	return changes
}
