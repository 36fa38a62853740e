package store

// This file leases threads to workers, and creates their orders.

import (
	"cmp"
	"context"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
)

const (
	// An order takes no further message once it has maxOrderMessages, or once its prompts
	// and files exceed maxOrderBytes.
	maxOrderMessages = 1000
	maxOrderBytes    = 16 << 20
)

// A ClaimedOrder is an order, with what the caller needs to fill in its Summary and Grants.
type ClaimedOrder struct {
	record.Order
	NeedsSummary bool           // the runtime's session does not contain the whole conversation
	Granted      []record.Event // the requests that were answered with "always"

	Ancestors []ForkPoint // the history that precedes the thread's own in a summary, oldest first
	// ForkableSession can replace the summary if it has an ID, and the runtime can fork it.
	ForkableSession struct {
		ID    string
		Usage *record.Usage
	}
}

// fromClaimableThreads selects the pending threads that a worker may lease. A thread stays on
// its host while a worker there is online and can start its runtime. getClaimArguments returns the arguments.
const fromClaimableThreads = ` FROM threads t WHERE state = 'pending' AND reason = '' AND queue = $1
	AND (host = '' OR host = $2 OR NOT pinned AND NOT EXISTS
		(SELECT 1 FROM workers w WHERE w.host = t.host AND w.queue = t.queue AND w.thread = '' AND w.seen > $3 AND NOT w.stopping
			AND NOT EXISTS (SELECT 1 FROM runtime_blocks b WHERE b.runtime = t.runtime AND b.worker = w.id AND b.due > $5)))
	AND NOT EXISTS (SELECT 1 FROM runtime_blocks b WHERE b.runtime = t.runtime AND b.worker = $4 AND b.worker <> '' AND b.due > $5)
	AND NOT EXISTS (SELECT 1 FROM quotas q WHERE q.runtime = t.runtime AND q.due > $5 AND q.utilization >= $6)`

// fromAssignedThreads replaces fromClaimableThreads for a worker on host $2 that runs only
// the thread named $1. It also selects the threads that this thread's script waits for,
// their merge queues and, for a merge queue, the threads that are being fixed for it.
const fromAssignedThreads = ` FROM threads WHERE state || '' = 'pending' AND (NOT pinned OR host = $2) AND id IN (WITH RECURSIVE chain (id) AS (
		SELECT id FROM threads WHERE name = $1
		UNION SELECT awaits FROM steps JOIN chain ON steps.thread = chain.id WHERE state = 'waiting')
	SELECT id FROM chain
	UNION SELECT merge_queue FROM threads JOIN chain ON threads.id = chain.id
	UNION SELECT threads.id FROM threads JOIN chain ON merge_queue = chain.id WHERE merge_queue <> '')`

func (tx *tx) getClaimArguments(w *Worker, extra ...any) []any {
	return append([]any{w.Queue, w.Host, tx.getHeartbeatCutoff(), w.ID, tx.getTime(), w.getQuotaLimit()}, extra...)
}

// Claim starts the next run of each thread in leasedIDs, which w already leases, and then
// leases up to limit more threads. No controls can reach the orders of a worker without an ID.
func (db *DB) Claim(ctx context.Context, w *Worker, leasedIDs []string, limit int) (orders []ClaimedOrder, err error) {
	err = db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		orders = orders[:0]
		claimThread := func(t *thread) bool {
			t.worker = w.ID
			m := tx.scheduleThread(t)
			if m != nil && !tx.checkWorkerLimits(w, t) {
				tx.releaseThread(t, record.StatePending, "", 0)
				m = nil
			}
			if m != nil {
				orders = append(orders, tx.createOrder(w, t, m))
			}
			tx.saveThread(t)
			return m != nil
		}
		for _, id := range leasedIDs {
			if t := tx.lockThread(id); t != nil && t.worker == w.ID && t.run == "" {
				claimThread(t)
			}
		}
		for remaining := limit; remaining > 0; {
			candidates := tx.lockClaimableThreads(w, remaining)
			for _, t := range candidates {
				if claimThread(t) {
					remaining--
				}
			}
			if len(candidates) == 0 || w.Thread != "" {
				break
			}
		}
		// Other workers need no notification of a claim. They do if a thread became dead, which writes to the log.
		tx.notifications[QueueTopic] = tx.notifications[LogTopic]
	})
	return orders, err
}

func (tx *tx) lockClaimableThreads(w *Worker, limit int) []*thread {
	if w.Thread != "" {
		return tx.queryThreads(`SELECT `+threadColumns+fromAssignedThreads+` LIMIT $3 FOR UPDATE`, w.Thread, w.Host, limit)
	}
	return tx.queryThreads(`SELECT `+threadColumns+fromClaimableThreads+` ORDER BY priority DESC, queued, id LIMIT $7 FOR UPDATE SKIP LOCKED`,
		tx.getClaimArguments(w, limit)...)
}

// checkWorkerLimits reports whether w may start the next run of t. If w rejects the runtime,
// it also blocks that runtime on w permanently.
func (tx *tx) checkWorkerLimits(w *Worker, t *thread) bool {
	if t.pinned && t.host != w.Host {
		return false
	}
	if w.RejectRuntime != nil {
		if cause := w.RejectRuntime(t.runtime); cause != "" {
			tx.blockRuntime(t.runtime, w.ID, record.WaitRuntime, Forever, cause)
			return false
		}
	}
	if w.MaxQuota == 0 {
		return true
	}
	return !tx.hasRows(`SELECT 1 FROM quotas WHERE runtime = $1 AND due > $2 AND utilization >= $3`, t.runtime, tx.getTime(), w.MaxQuota)
}

// createOrder starts a run for first, the first pending message of t, and for the following
// messages that can share the run.
func (tx *tx) createOrder(w *Worker, t *thread, first *message) ClaimedOrder {
	r := &run{
		id:            record.NewID(),
		runtime:       first.getRuntime(),
		phase:         first.phase,
		claimed:       true,
		worker:        w.ID,
		lockNamespace: w.LockNamespaceID,
		host:          w.Host,
		scope:         t.id,
		leaseMs:       w.Lease.Milliseconds(),
	}
	tx.activateRun(t, r)

	task := tx.assignMessages(t, r, first)
	order := ClaimedOrder{Order: policy.BuildOrder(r.phase, task)}
	if t.isInternal {
		order.Batch = tx.buildMergeBatch(t, first, task.Prompt)
	}
	order.Head = record.Head{Kind: record.KindRun, Run: r.id, Thread: t.name}
	order.Env = first.env
	order.Scope = t.id
	order.StoredPatch = tx.findPatchRevisions(t)
	order.Prerequisites = tx.listPrerequisiteBranches(t, first)
	order.AcceptedCommit = t.acceptedCommit
	order.LeaseMs = r.leaseMs
	order.ExpiresAt = t.due
	order.Follow = w.ID != ""
	order.ExpectChanges = policy.ExpectsChanges(first.settings, first.isScript, func() bool {
		return tx.findFirstMessage(t, record.StateCompleted) != nil
	})
	if t.pinned {
		order.Host = t.host
	}
	if policy.IsAgent(r.phase) {
		order.Upstream = t.mergeState.Upstream
		tx.applyFreshSession(t, first)
		tx.addSessionToOrder(&order, t, r, first.isScript)
		tx.addForkToOrder(&order, t, r, first)
	} else if policy.IsReview(r.phase) {
		tx.addCostLimitToOrder(&order, t)
	}
	return order
}

// assignMessages makes first and the messages that can share its run streaming in r, and returns their content.
func (tx *tx) assignMessages(t *thread, r *run, first *message) policy.Task {
	candidates := []*message{first}
	if !first.isScript {
		candidates = tx.loadMessages(t, record.StatePending, maxOrderMessages)
	}
	task := policy.Task{Settings: first.settings}
	var prompts []string
	size := 0
	for _, m := range candidates {
		if m.id != first.id && (size > maxOrderBytes || !tx.canShareRun(first, m)) {
			break
		}
		var prompt string
		var files []record.File
		tx.queryRows(`UPDATE messages SET state = 'streaming', run = $2, reason = '', due = 0 WHERE id = $1
			RETURNING prompt, files, feedback`, m.id, r.id).scanOne(&prompt, jsonColumn{&files}, &task.Feedback)
		prompts = append(prompts, prompt)
		task.Files = append(task.Files, files...)
		size += len(prompt)
		for _, file := range files {
			size += len(file.Data)
		}
	}
	task.Prompt = strings.Join(prompts, "\n\n")
	if policy.IsReview(r.phase) {
		tx.addReviewFacts(t, &task)
	}
	return task
}

// addSessionToOrder adds what the thread's agent needs to continue the conversation.
func (tx *tx) addSessionToOrder(order *ClaimedOrder, t *thread, r *run, isScript bool) {
	tx.addCostLimitToOrder(order, t)
	if !isScript || t.lastRuntime != "" {
		// A session on another host cannot be resumed, and not every runtime reports that as an error.
		var sessionHost string
		tx.queryRows(`SELECT id, usage, host FROM sessions WHERE thread = $1 AND runtime = $2 AND host IN ('', $3)`, t.id, r.runtime, r.host).
			scanOne(&order.SessionID, jsonColumn{&order.UsageBase}, &sessionHost)
		order.Host = cmp.Or(order.Host, sessionHost)
	}
	if !isScript {
		order.NeedsSummary = t.lastRuntime != "" && (order.SessionID == "" || t.lastRuntime != r.runtime)
		order.Granted = tx.listGrantedRequests(t)
	}
}

// canShareRun reports whether m can be processed in the same run as first.
func (tx *tx) canShareRun(first, m *message) bool {
	if first.phase != record.PhaseTurn { // only the messages that shared the turn share the later phases
		return m.run == first.run
	}
	isReady := !m.hasPrerequisites && m.due <= tx.getTime()
	return isReady && m.phase == record.PhaseTurn && !m.isScript && !m.isFresh && m.hasSameConfig(first)
}
