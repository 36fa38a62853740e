package store

// This file counts the queue's unfinished work, and gathers the facts for policy.ListProblems.

import (
	"context"
	"slices"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// Health is the state of the whole queue.
type Health struct {
	Kind      string   `json:"kind"`
	OK        bool     `json:"ok"`
	Pending   int      `json:"pending"`
	Running   int      `json:"running"` // claimed or streaming
	Waiting   int      `json:"waiting"`
	Dead      int      `json:"dead"`
	Approvals int      `json:"approvals"`
	Workers   int      `json:"workers"` // online
	Problems  []string `json:"problems,omitempty"`
}

// GetCounts is like GetHealth, but omits OK, Workers and Problems, which take longer to compute.
func (db *DB) GetCounts(ctx context.Context) (health Health, err error) {
	err = db.runQueries(ctx, func(tx *tx) { health = tx.countUnfinishedWork() })
	return health, err
}

func (tx *tx) countUnfinishedWork() Health {
	health := Health{Kind: KindHealth}
	counters := map[string]*int{
		record.StatePending:   &health.Pending,
		record.StateClaimed:   &health.Running,
		record.StateStreaming: &health.Running,
		record.StateWaiting:   &health.Waiting,
		record.StateDead:      &health.Dead,
	}
	var state string
	var count int
	tx.queryRows(`SELECT state, COUNT(*) FROM threads WHERE state IN ('pending', 'claimed', 'streaming', 'waiting', 'dead')
		AND NOT is_internal GROUP BY state`).
		scanEach([]any{&state, &count}, func() bool {
			*counters[state] += count
			return true
		})
	tx.queryRows(`SELECT COUNT(*) FROM approvals WHERE decision = ''`).scanOne(&health.Approvals)
	return health
}

// GetHealth counts the unfinished work, and lists the problems that need a user.
func (db *DB) GetHealth(ctx context.Context) (health Health, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		health = tx.countUnfinishedWork()
		workers := tx.loadWorkers()
		for _, w := range workers {
			if w.State == WorkerOnline && w.Jobs > 0 {
				health.Workers++
			}
		}
		health.Problems = policy.ListProblems(policy.HealthFacts{
			Unserved:      tx.listUnservedWork(workers),
			RuntimeWaits:  tx.countRuntimeWaits(),
			ExpiredLeases: tx.countExpiredLeases(),
			StuckThreads:  tx.countStuckThreads(),
			DeadThreads:   health.Dead,
			MissingAgents: tx.findMissingAgents(),
		})
	})
	health.OK = len(health.Problems) == 0
	return health, err
}

// findMissingAgents returns, by the name of each schedule whose agent is not deployed, the name of that agent.
func (tx *tx) findMissingAgents() map[string]string {
	agentBySchedule := map[string]string{}
	rows := tx.queryRows(`SELECT name, settings FROM schedules`)
	for _, s := range collectRows(rows, func(s *Schedule) []any { return []any{&s.Schedule, jsonColumn{&s.Config.Settings}} }) {
		if agent := s.Config.Settings.Agent; tx.checkAgentDeployed(agent) != nil {
			agentBySchedule[s.Schedule] = agent
		}
	}
	return agentBySchedule
}

func (tx *tx) countRuntimeWaits() map[string]int {
	countByQueue := map[string]int{}
	var queue string
	var count int
	tx.queryRows(`SELECT queue, COUNT(*) FROM threads WHERE state = 'waiting' AND reason = 'runtime' GROUP BY queue`).
		scanEach([]any{&queue, &count}, func() bool {
			countByQueue[queue] = count
			return true
		})
	return countByQueue
}

func (tx *tx) countExpiredLeases() (count int) {
	tx.queryRows(`SELECT COUNT(*) FROM threads WHERE state IN ('claimed', 'streaming') AND due <= $1`, tx.getTime()).scanOne(&count)
	return count
}

// countStuckThreads counts the threads that need a cancelled or deleted thread. Many threads can
// share a prerequisite, so the query skips from one distinct prerequisite to the next in the index.
func (tx *tx) countStuckThreads() (count int) {
	tx.queryRows(`WITH RECURSIVE needed (id) AS (SELECT MIN(prerequisite) FROM needs
			UNION ALL SELECT (SELECT MIN(prerequisite) FROM needs WHERE prerequisite > needed.id) FROM needed WHERE id IS NOT NULL)
		SELECT COUNT(DISTINCT n.thread) FROM needed CROSS JOIN needs n CROSS JOIN messages m
		WHERE NOT EXISTS (SELECT 1 FROM threads p WHERE p.id = needed.id AND p.state <> 'idle')
			AND n.prerequisite = needed.id AND m.id = n.message AND m.state = 'pending'`).scanOne(&count)
	return count
}

// listUnservedWork counts the threads and schedules that are due and that none of workers accepts.
func (tx *tx) listUnservedWork(workers []*WorkerStatus) (unserved []policy.UnservedWork) {
	var runtime, workerID string
	rejected := map[[2]string]bool{} // by worker id and runtime
	tx.queryRows(`SELECT runtime, worker FROM runtime_blocks WHERE due >= $1`, Forever).scanEach([]any{&runtime, &workerID}, func() bool {
		rejected[[2]string{workerID, runtime}] = true
		return true
	})
	var work policy.UnservedWork
	acceptsWork := func(w *WorkerStatus) bool {
		return w.AcceptsQueue(work.Queue) && (work.Host == "" || work.Host == w.Host) && !rejected[[2]string{w.id, runtime}]
	}
	tx.queryRows(`SELECT is_schedule, queue, host, runtime, COUNT(*) FROM (
			SELECT FALSE AS is_schedule, queue, CASE WHEN pinned THEN host ELSE '' END AS host, runtime FROM threads WHERE state = 'pending'
			UNION ALL SELECT FALSE, queue, CASE WHEN pinned THEN host ELSE '' END, runtime FROM threads
				WHERE due > 0 AND due <= $1 AND state || '' = 'waiting' AND reason <> 'runtime'
			UNION ALL SELECT TRUE, queue, host, '' FROM schedules WHERE due <= $1) AS work
		GROUP BY is_schedule, queue, host, runtime`, tx.getTime()).
		scanEach([]any{&work.IsSchedule, &work.Queue, &work.Host, &runtime, &work.Count}, func() bool {
			if !slices.ContainsFunc(workers, acceptsWork) {
				unserved = append(unserved, work)
			}
			return true
		})
	return unserved
}
