package store

// This file converts threads to their listing records, and gathers the facts for policy.ExplainThread.

import (
	"slices"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// A statusSnapshot holds the workers, which all threads of a listing share.
type statusSnapshot struct {
	workerNames   map[string]string // by id
	onlineWorkers []policy.WorkerFacts
	pausedQueues  []string
}

func (tx *tx) loadStatusSnapshot() statusSnapshot {
	snapshot := statusSnapshot{workerNames: map[string]string{}, pausedQueues: tx.listPausedQueues()}
	factsByID := map[string]policy.WorkerFacts{} // these share their maps with onlineWorkers
	for _, w := range tx.loadWorkers() {
		snapshot.workerNames[w.id] = w.Worker
		if w.State != WorkerOnline {
			continue
		}
		factsByID[w.id] = policy.WorkerFacts{
			Name:            w.Worker,
			Queue:           w.Queue,
			Host:            w.Host,
			Thread:          w.Thread,
			BlockedRuntimes: map[string]string{},
			QuotaReached:    map[string]bool{},
		}
		snapshot.onlineWorkers = append(snapshot.onlineWorkers, factsByID[w.id])
	}
	var runtime, workerID, message string
	var isQuota bool
	tx.queryRows(`SELECT runtime, worker, message, FALSE FROM runtime_blocks WHERE due > $1
		UNION ALL SELECT q.runtime, w.id, '', TRUE FROM quotas q, workers w
			WHERE q.due > $1 AND w.max_quota > 0 AND q.utilization >= w.max_quota`, tx.getTime()).
		scanEach([]any{&runtime, &workerID, &message, &isQuota}, func() bool {
			facts, isOnline := factsByID[workerID]
			switch {
			case !isOnline:
			case isQuota:
				facts.QuotaReached[runtime] = true
			default:
				facts.BlockedRuntimes[runtime] = message
			}
			return true
		})
	return snapshot
}

// describeThreads returns the listing record of each thread.
func (tx *tx) describeThreads(threads ...*thread) []*Thread {
	var snapshot statusSnapshot
	if slices.ContainsFunc(threads, func(t *thread) bool { return !t.isFinished() }) {
		snapshot = tx.loadStatusSnapshot()
	}
	views := make([]*Thread, len(threads))
	for i, t := range threads {
		facts := tx.gatherThreadFacts(t)
		facts.OnlineWorkers = snapshot.onlineWorkers
		facts.Paused = t.paused
		facts.QueuePaused = slices.Contains(snapshot.pausedQueues, t.queue)
		explanation := policy.ExplainThread(&facts)
		view := &Thread{
			Head:        record.Head{Kind: KindThread, Thread: t.name, Run: t.run, Seq: t.seq, At: t.updated},
			ID:          t.id,
			State:       t.state,
			Reason:      t.reason,
			Why:         explanation.Text,
			Error:       t.failure,
			Asking:      explanation.Asking,
			Title:       t.title,
			Runtime:     t.settings.Runtime,
			Cwd:         t.settings.Cwd,
			Queue:       t.queue,
			Priority:    t.priority,
			Worker:      snapshot.workerNames[t.worker],
			Host:        t.host,
			Failures:    t.counters.Failures,
			Losses:      t.counters.Losses,
			Checkout:    t.checkout,
			BranchState: t.branchState,
			Answer:      t.answer,
			MergedInto:  t.mergedInto,
			Merge:       t.mergeState.Result,
			Review:      t.review,
			Usage:       t.usage,
			CreatedAt:   t.created,
			Settings:    t.settings,
			Pinned:      t.pinned,
			Stuck:       explanation.Stuck,
		}
		view.Action = policy.FindAction(&facts)
		if view.Asking {
			view.AskingSince = facts.Request.At
		}
		view.Paused = facts.Paused || facts.QueuePaused && !t.isFinished()
		if t.fork != nil {
			view.ForkedFrom = t.fork.Branch.Thread
		}
		if t.isFinished() {
			view.Outcome = t.outcome
		} else if t.state == record.StateWaiting && t.reason != record.WaitNativeSession {
			view.Until = t.due
		}
		views[i] = view
	}
	return views
}

// gatherThreadFacts runs only the queries that the state of t requires, which are none for most threads.
func (tx *tx) gatherThreadFacts(t *thread) policy.ThreadFacts {
	facts := policy.ThreadFacts{
		Name:           t.name,
		State:          t.state,
		Reason:         t.reason,
		Due:            t.due,
		Outcome:        t.outcome,
		Runtime:        t.runtime,
		Queue:          t.queue,
		IsDefaultQueue: t.queue == DefaultQueue,
		Host:           t.host,
		Pinned:         t.pinned,
		HasWorktree:    t.checkout.WorktreeDir != "",
		HasNoChanges:   t.branchState.HasNoChanges(),
		Counters:       t.counters,
		Failure:        t.failure,
	}
	if t.state != record.StateIdle {
		facts.Now = tx.getTime()
	}
	switch {
	case t.isLeased():
		facts.Run = tx.gatherRunFacts(t.run)
		facts.Request = tx.findOldestOpenRequest(t)
	case t.reason == record.WaitDependency:
		facts.HookToken, facts.AwaitedThread = tx.findAwaitedHookOrThread(t)
		facts.Prerequisites, facts.PrerequisiteCount = tx.listUnmetPrerequisites(t)
	case t.reason == record.WaitApproval:
		facts.Request = tx.findOldestOpenRequest(t)
	case t.reason == record.WaitHook:
		facts.HookToken, facts.AwaitedThread = tx.findAwaitedHookOrThread(t)
		facts.Request = tx.findOldestOpenRequest(t)
	}
	return facts
}

func (tx *tx) gatherRunFacts(runID string) *policy.RunFacts {
	r := tx.findRun(runID)
	if r == nil {
		return nil
	}
	return &policy.RunFacts{
		Phase:    r.phase,
		State:    r.state,
		Host:     r.host,
		Stopping: r.cancelReason != "",
		Lost:     r.end != nil,
	}
}

func (tx *tx) findOldestOpenRequest(t *thread) (request *record.Event) {
	var created record.Time
	tx.queryRows(`SELECT request, created FROM approvals WHERE thread = $1 AND decision = '' ORDER BY created LIMIT 1`, t.id).
		scanOne(jsonColumn{&request}, &created)
	if request != nil {
		request.At = created
	}
	return request
}

// findAwaitedHookOrThread returns the hook or the thread that the suspended script of t waits for, if any.
func (tx *tx) findAwaitedHookOrThread(t *thread) (token, threadName string) {
	tx.queryRows(`SELECT s.token, COALESCE(o.name, '') FROM steps s LEFT JOIN threads o ON o.id = s.awaits
		WHERE s.thread = $1 AND s.state = 'waiting' AND (s.type = 'hook' OR s.awaits <> '') ORDER BY s.seq LIMIT 1`, t.id).
		scanOne(&token, &threadName)
	return token, threadName
}

// listUnmetPrerequisites returns the first prerequisites of t, and the number of all of them.
// Those that cannot succeed without a user come first.
func (tx *tx) listUnmetPrerequisites(t *thread) (prerequisites []policy.Prerequisite, total int) {
	var prerequisite policy.Prerequisite
	tx.queryRows(`SELECT COALESCE(p.name, ''), COALESCE(p.state, $3), COUNT(*) OVER () FROM needs n
		JOIN messages m ON m.id = n.message LEFT JOIN threads p ON p.id = n.prerequisite WHERE n.thread = $1 AND m.state = 'pending'
		ORDER BY COALESCE(p.state, 'dead') IN ('dead', 'idle') DESC, p.id LIMIT $2`, t.id, policy.MaxListedPrerequisites, policy.StateDeleted).
		scanEach([]any{&prerequisite.Name, &prerequisite.State, &total}, func() bool {
			prerequisites = append(prerequisites, prerequisite)
			return true
		})
	return prerequisites, total
}
