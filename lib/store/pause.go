package store

// A paused thread, and a ready thread of a paused queue, wait with record.WaitPaused. They are
// therefore outside the index range that Claim reads, however many they are.

import (
	"context"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// KindQueue is the kind of a Queue.
const KindQueue = "queue"

// A Queue is the record that convoy-pause and convoy-resume print.
type Queue struct {
	Kind    string `json:"kind"`
	Queue   string `json:"queue"`
	Paused  bool   `json:"paused"`
	Pending int    `json:"pending"`
	Running int    `json:"running"` // claimed or streaming
	Waiting int    `json:"waiting"`
}

// SetThreadPaused pauses or resumes the named thread.
func (db *DB) SetThreadPaused(ctx context.Context, name string, paused bool) (*Thread, error) {
	return db.modifyThread(ctx, name, func(tx *tx, t *thread) {
		t.paused = paused
		if t.isFinished() {
			tx.saveThread(t)
		} else {
			tx.rescheduleAndSave(t)
		}
	})
}

// SetQueuePaused pauses or resumes a queue, which need not have any threads. Its updates wait for
// locked threads: a claim must not commit after the pause, and no thread may miss the resumption.
func (db *DB) SetQueuePaused(ctx context.Context, queue string, paused bool) error {
	if err := ValidateName("queue", queue); err != nil {
		return err
	}
	return db.runTransaction(ctx, durableCommit, func(tx *tx) {
		if paused {
			tx.execSQL(`INSERT INTO paused_queues VALUES ($1) ON CONFLICT (name) DO NOTHING`, queue)
			tx.execSQL(`UPDATE threads SET state = 'waiting', reason = 'paused', due = 0 WHERE state = 'pending' AND reason = '' AND queue = $1
				AND NOT (`+hasMergeRequestSQL+`)`, queue)
		} else {
			tx.execSQL(`DELETE FROM paused_queues WHERE name = $1`, queue)
			tx.execSQL(`UPDATE threads SET `+setPending+` WHERE state = 'waiting' AND reason = 'paused' AND queue = $1 AND NOT paused`, queue)
		}
		tx.notifyOnCommit(QueueTopic)
	})
}

// GetQueue returns whether queue is paused, and counts its unfinished threads.
func (db *DB) GetQueue(ctx context.Context, queue string) (view *Queue, err error) {
	view = &Queue{Kind: KindQueue, Queue: queue}
	err = db.runQueries(ctx, func(tx *tx) {
		view.Paused = tx.hasRows(`SELECT 1 FROM paused_queues WHERE name = $1`, queue)
		tx.queryRows(`SELECT COUNT(*) FILTER (WHERE state = 'pending'), COUNT(*) FILTER (WHERE state IN ('claimed', 'streaming')),
				COUNT(*) FILTER (WHERE state = 'waiting')
			FROM threads WHERE state IN ('pending', 'claimed', 'streaming', 'waiting') AND queue = $1`, queue).
			scanOne(&view.Pending, &view.Running, &view.Waiting)
	})
	return view, err
}

// ListLeasedThreads returns the queue of each leased thread, by name. It omits the thread of the run exceptRunID.
func (db *DB) ListLeasedThreads(ctx context.Context, exceptRunID string) (queueByThread map[string]string, err error) {
	queueByThread = map[string]string{}
	err = db.runQueries(ctx, func(tx *tx) {
		var name, queue string
		tx.queryRows(`SELECT name, queue FROM threads WHERE state IN ('claimed', 'streaming') AND (run = '' OR run <> $1)`, sanitizeText(exceptRunID)).
			scanEach([]any{&name, &queue}, func() bool {
				queueByThread[name] = queue
				return true
			})
	})
	return queueByThread, err
}

// isPausable reports whether a pause holds back m, the next message of t.
func (t *thread) isPausable(m *message) bool {
	return policy.IsPausable(m.phase, t.isLeased() && t.worker != "")
}

// hasMergeRequestSQL is true for a row of threads that is a merge queue with a pending message from
// convoy-merge. A pause does not apply to it, because a user waits for that command.
const hasMergeRequestSQL = `is_internal AND EXISTS (SELECT 1 FROM messages m
	WHERE m.thread = threads.id AND m.state = 'pending' AND m.phase = 'merge' AND length(m.prompt) > 0)`

func (tx *tx) hasMergeRequest(t *thread) bool {
	return t.isInternal && tx.hasRows(`SELECT 1 FROM threads WHERE id = $1 AND `+hasMergeRequestSQL, t.id)
}

// awaitsAnswer reports whether m waits for a user. Listings keep showing that wait during a pause.
func (m *message) awaitsAnswer(now record.Time) bool {
	return m.due > now && (m.reason == record.WaitApproval || m.reason == record.WaitHook)
}

// lockQueuePause reports whether queue is paused. If so, it cannot be resumed until tx ends.
func (tx *tx) lockQueuePause(queue string) bool {
	return tx.queryRows(`SELECT name FROM paused_queues WHERE name = $1 FOR UPDATE`, queue).scanOne(new(string))
}

func (tx *tx) listPausedQueues() []string {
	return tx.queryRows(`SELECT name FROM paused_queues`).collectStrings()
}
