package store

// A merge queue is an internal thread for one host, repository and target branch. Its messages run
// in the merge phase, so one live run per thread makes the merges onto that branch take turns.
// The prompt of a message lists the ids of the threads to merge. An empty prompt stands for
// all threads that wait in the merge phase with the message's options.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A mergeState is the merge_state column of a thread.
type mergeState struct {
	Result   *record.Merge    `json:"result,omitempty"`   // the last one
	Upstream *record.Upstream `json:"upstream,omitempty"` // until an agent's run has merged it
}

// A MergeRequest is a message of a merge queue.
type MergeRequest struct {
	Queue   string // the name of the queue's thread
	Host    string
	Message string
	After   int64    // the seq of the queue's log before the message
	Threads []string // the ids of the threads to merge
}

// getQueueOptions returns the options with which m, which has Settings.Merge, is merged.
func (m *message) getQueueOptions() record.MergeOptions {
	options := *cmp.Or(m.settings.Merge, &record.MergeOptions{})
	options.Onto = policy.GetMergeTarget(m.settings)
	options.Resolve = true
	return options
}

func (t *thread) getRepository() string { return cmp.Or(t.settings.Repository, t.settings.Cwd) }

// getMergeQueueName returns the name of the queue that merges t onto the branch onto.
func (t *thread) getMergeQueueName(onto string) string {
	hash := sha256.Sum256([]byte(t.host + "\x00" + t.getRepository() + "\x00" + onto))
	return fmt.Sprintf("merge:%s:%x", sanitizeText(textutil.TruncateUTF8(onto, 100)), hash[:4])
}

func (t *thread) isWaitingForMerge() bool {
	return t.state == record.StateWaiting && t.reason == record.WaitMerge
}

// isMergeable reports whether the branch of t is verified, and no run is about to change it.
func (t *thread) isMergeable() bool {
	return (t.checkout.Branch != "" || t.mergedInto != "") && (t.hasSucceeded() || t.isWaitingForMerge())
}

// RequestMerge queues one message for each merge queue that the named threads belong to. It omits
// the threads that cannot be merged now. If options.Onto is "", each thread has its own target.
func (db *DB) RequestMerge(ctx context.Context, names []string, options record.MergeOptions) (requests []*MergeRequest, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		requests = nil
		var firstThreads []*thread // of each request
		for _, name := range names {
			t := tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE name = $1`, name)
			if t == nil || !t.isMergeable() {
				continue
			}
			queueName := t.getMergeQueueName(cmp.Or(options.Onto, policy.GetMergeTarget(t.settings)))
			index := slices.IndexFunc(requests, func(request *MergeRequest) bool { return request.Queue == queueName })
			if index < 0 {
				index = len(requests)
				requests = append(requests, &MergeRequest{Queue: queueName, Host: t.host})
				firstThreads = append(firstThreads, t)
			}
			requests[index].Threads = append(requests[index].Threads, t.id)
		}
		for index, request := range requests {
			t := firstThreads[index]
			queueOptions := options
			queueOptions.Onto = cmp.Or(options.Onto, policy.GetMergeTarget(t.settings))
			queue := tx.lockMergeQueue(t, queueOptions.Onto)
			request.After = queue.seq
			request.Message = tx.enqueueMergeMessage(queue, t, queueOptions, request.Threads)
		}
	})
	return requests, err
}

// lockMergeQueue returns the queue that merges t onto the branch onto, and creates it if necessary.
func (tx *tx) lockMergeQueue(t *thread, onto string) *thread {
	name := t.getMergeQueueName(onto)
	queue := tx.lockThreadByName(name)
	if queue == nil {
		queue = tx.newThread(name)
		queue.isInternal = true
		queue.title = formatTitle("merge onto " + onto)
		queue.host = t.host
		queue.pinned = t.host != ""
		tx.insertThread(queue)
	}
	return queue
}

// enqueueMergeMessage adds a message to queue on behalf of t, and returns its id. It does not save
// the state of a queue that has a run, because this transaction may be appending that run's records.
func (tx *tx) enqueueMergeMessage(queue, t *thread, options record.MergeOptions, threadIDs []string) string {
	m := &message{
		id:       record.NewID(),
		phase:    record.PhaseMerge,
		isScript: true,
		settings: record.Settings{Runtime: record.ShellRuntime, Cwd: t.settings.Cwd, Worktree: record.DefaultBase, Merge: &options},
	}
	tx.queryRows(`SELECT COALESCE(MAX(seq), 0) + 1 FROM messages WHERE thread = $1 AND state IN ('pending', 'streaming')`, queue.id).scanOne(&m.seq)
	tx.insertMessageRow(queue, m, record.StatePending, &Draft{Prompt: strings.Join(threadIDs, " ")})
	queue.queue = t.queue
	queue.priority = t.priority
	tx.saveThreadConfig(queue)
	if queue.isFinished() || queue.reason == record.WaitPaused {
		tx.scheduleThread(queue)
		queue.queued = t.queued // the merge does not wait for the threads that were queued after t
		tx.saveThread(queue)
	}
	return m.id
}

// waitForMerge makes t, whose first pending message m is in the merge phase, wait for its merge queue.
func (tx *tx) waitForMerge(t *thread, m *message) {
	tx.releaseThread(t, record.StateWaiting, record.WaitMerge, 0)
	options := m.getQueueOptions()
	queue := tx.lockMergeQueue(t, options.Onto)
	t.mergeQueue = queue.id
	if !tx.hasPendingMergeMessage(queue, options) {
		tx.enqueueMergeMessage(queue, t, options, nil)
	}
}

// hasPendingMergeMessage reports whether a later run of queue will take the threads that wait with options.
func (tx *tx) hasPendingMergeMessage(queue *thread, options record.MergeOptions) bool {
	rows := tx.queryRows(`SELECT settings FROM messages WHERE thread = $1 AND state = 'pending' AND prompt = $2`, queue.id, toBlob(""))
	return slices.ContainsFunc(collectRows(rows, func(s *record.Settings) []any { return []any{jsonColumn{s}} }),
		func(settings *record.Settings) bool { return *settings.Merge == options })
}

// listWaitingThreads returns the threads that wait in the merge phase for queue with options.
func (tx *tx) listWaitingThreads(queue *thread, options record.MergeOptions) []*thread {
	threads := tx.queryThreads(`SELECT `+threadColumns+` FROM threads WHERE merge_queue = $1 AND merge_queue <> '' ORDER BY id`, queue.id)
	return slices.DeleteFunc(threads, func(t *thread) bool {
		return !t.isWaitingForMerge() || tx.findMergedMessage(t).getQueueOptions() != options
	})
}

// findMergedMessage returns the message whose work a merge of t takes: the one that waits in the
// merge phase, or else the last that was completed.
func (tx *tx) findMergedMessage(t *thread) *message {
	if t.isWaitingForMerge() {
		return cmp.Or(tx.findFirstMessage(t, record.StatePending), &message{})
	}
	completed := tx.loadMessages(t, record.StateCompleted, noLimit)
	if len(completed) == 0 {
		return &message{}
	}
	return completed[len(completed)-1]
}

// buildMergeBatch returns the batch of m, a message of queue whose prompt is threadIDs. The batch
// also has the unmerged prerequisites of those threads, because their branches build on them.
func (tx *tx) buildMergeBatch(queue *thread, m *message, threadIDs string) *record.MergeBatch {
	options := *m.settings.Merge
	threads := tx.loadThreads(strings.Fields(threadIDs))
	if threadIDs == "" {
		threads = tx.listWaitingThreads(queue, options)
	}
	var sources []policy.MergeSource
	visited := map[string]bool{}
	for ; len(threads) > 0; threads = threads[1:] {
		t := threads[0]
		if visited[t.id] || !t.isMergeable() {
			continue
		}
		visited[t.id] = true
		merged := tx.findMergedMessage(t)
		source := policy.MergeSource{
			ThreadID: t.id,
			Name:     t.name,
			Title:    t.title,
			Branch:   t.checkout.Branch,
			Base:     t.branchState.Base,
			Commit:   t.branchState.Commit,
			Settings: merged.settings,
			Env:      merged.env,
		}
		for _, prerequisite := range tx.listMergePrerequisites(t) {
			source.Stacked = true
			if prerequisite.mergedInto == "" || options.Onto != "" && prerequisite.mergedInto != options.Onto {
				source.Prerequisites = append(source.Prerequisites, prerequisite.name)
				threads = append(threads, prerequisite)
			}
		}
		sources = append(sources, source)
	}
	return policy.BuildMergeBatch(options, sources)
}

// listMergePrerequisites returns the worktree threads of the same repository that t needed or took as its base.
func (tx *tx) listMergePrerequisites(t *thread) []*thread {
	var ids []string
	rows := tx.queryRows(`SELECT prerequisites FROM messages WHERE thread = $1`, t.id)
	for _, messageIDs := range collectRows(rows, func(ids *[]string) []any { return []any{jsonColumn{ids}} }) {
		ids = append(ids, *messageIDs...)
	}
	if base := strings.TrimPrefix(t.settings.Worktree, "refs/heads/"); strings.HasPrefix(base, "convoy/") {
		name := strings.TrimPrefix(base, "convoy/")
		ids = append(ids, tx.queryRows(`SELECT id FROM threads WHERE branch = $1 OR name = $2 AND merged_into <> ''`,
			sanitizeText(base), sanitizeText(name)).collectStrings()...)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(tx.loadThreads(slices.Compact(ids)), func(needed *thread) bool {
		hasWork := needed.checkout.Branch != "" || needed.mergedInto != ""
		return !hasWork || needed.id == t.id || needed.host != t.host || isOtherRepository(needed.settings.Repository, t.settings.Repository)
	})
}

// loadThreads returns the threads with these ids that still exist. It does not lock them.
func (tx *tx) loadThreads(ids []string) (threads []*thread) {
	for _, id := range ids {
		if t := tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE id = $1`, id); t != nil {
			threads = append(threads, t)
		}
	}
	return threads
}

// GetMessageRun returns the id of the last run that has processed a message, or "".
func (db *DB) GetMessageRun(ctx context.Context, messageID string) (runID string, err error) {
	err = db.runQueries(ctx, func(tx *tx) { tx.queryRows(`SELECT run FROM messages WHERE id = $1`, messageID).scanOne(&runID) })
	return runID, err
}
