package store

// This file maps the threads table, and holds the basic operations on a thread.

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// DefaultQueue is the queue of a thread or worker that names none.
const DefaultQueue = "default"

// Forever is the deadline of a wait that has no timeout.
const Forever record.Time = 1 << 47

// maxNameBytes is the maximum length of a name.
const maxNameBytes = 200

// A thread is a row of the threads table.
type thread struct {
	id, name string
	created  record.Time

	delegation delegation

	// The configuration, which saveThreadConfig stores.
	title, queue string
	priority     int64
	settings     record.Settings // inherited by the next message, with env
	env          map[string]string

	// The state, which saveThread stores.
	state, reason    string
	queued           record.Time // its sort key in the queue
	due              record.Time // when its wait or lease ends or, if it is dead, when it is purged
	runtime          string      // of its next run
	canSkipQuotaWait bool
	host             string // has its session or worktree
	pinned           bool   // it may run only on host
	worker           string
	run              string // the id of the active run, which is the fencing token
	leaseExtended    bool   // its lease has expired once, and was extended by one renewal interval
	seq              int64  // of its last event
	retryFrom        int64  // convoy-retry ignores the messages before this seq
	counters         policy.Counters
	lastRuntime      string // the runtime whose session contains the whole conversation
	outcome          string
	failure          *record.Failure
	checkout         record.Checkout
	branchState      record.BranchState
	answer           string // the start of the agent's last answer
	acceptedCommit   string // the last commit whose changes to protected files were accepted
	isInternal       bool   // it is a merge queue
	mergeQueue       string // the id of the merge queue for which it waits or is being fixed
	mergedInto       string // the branch that has all of its work
	mergeState       mergeState
	review           string // the last verdict of its reviewer
	usage            record.Usage
	updated          record.Time

	paused bool
	fork   *ForkPoint // nil unless it began with --fork
}

const (
	threadConfigColumns = `title, queue, priority, settings, env`
	threadStateColumns  = `state, reason, queued, due, runtime, can_skip_quota_wait, host, pinned, worker, run, lease_extended,
		paused, fork,
		failing_since, last_failed_at, session_replaced,
		seq, retry_from, failures, losses, rounds, last_runtime, outcome, error, branch, worktree_dir,
		branch_state, answer, accepted_commit, review,
		is_internal, merge_queue, merged_into, merge_state,
		input_tokens, cached_tokens, output_tokens, cost, cost_incomplete, updated`
	threadColumns = `id, name, created, delegated, delegation_parent, delegation_root, ` + threadConfigColumns + `, ` + threadStateColumns

	// setPending is the SET clause that ends a thread's wait.
	setPending = `state = 'pending', reason = '', due = 0`
)

var (
	insertThreadSQL       = buildInsert("threads", threadColumns)
	updateThreadConfigSQL = buildUpdateByID("threads", threadConfigColumns)
	updateThreadStateSQL  = buildUpdateByID("threads", threadStateColumns)
)

// getConfigFields returns pointers to the fields for threadConfigColumns.
func (t *thread) getConfigFields() []any {
	return []any{&t.title, &t.queue, &t.priority, jsonColumn{&t.settings}, jsonColumn{&t.env}}
}

// getStateFields returns pointers to the fields for threadStateColumns.
func (t *thread) getStateFields() []any {
	return []any{
		&t.state, &t.reason, &t.queued, &t.due, &t.runtime, &t.canSkipQuotaWait, &t.host, &t.pinned, &t.worker, &t.run, &t.leaseExtended,
		&t.paused, jsonColumn{&t.fork},
		&t.counters.FailingSince, &t.counters.LastFailedAt, &t.counters.SessionReplaced,
		&t.seq, &t.retryFrom, &t.counters.Failures, &t.counters.Losses, &t.counters.Rounds,
		&t.lastRuntime, &t.outcome, jsonColumn{&t.failure}, &t.checkout.Branch, &t.checkout.WorktreeDir,
		jsonColumn{&t.branchState}, &t.answer, &t.acceptedCommit, &t.review,
		&t.isInternal, &t.mergeQueue, &t.mergedInto, jsonColumn{&t.mergeState},
		&t.usage.InputTokens, &t.usage.CachedInputTokens, &t.usage.OutputTokens, &t.usage.CostUSD, &t.usage.CostIncomplete, &t.updated,
	}
}

// getFields returns pointers to the fields for threadColumns.
func (t *thread) getFields() []any {
	immutableFields := []any{&t.id, &t.name, &t.created}
	delegationFields := []any{&t.delegation.isDelegated, &t.delegation.parent, &t.delegation.root}
	return slices.Concat(immutableFields, delegationFields, t.getConfigFields(), t.getStateFields())
}

// queryThread returns the first row of a query for threadColumns, or nil.
func (tx *tx) queryThread(query string, args ...any) *thread {
	t := new(thread)
	if !tx.queryRows(query, args...).scanOne(t.getFields()...) {
		return nil
	}
	return t
}

// queryThreads returns all rows of a query for threadColumns.
func (tx *tx) queryThreads(query string, args ...any) []*thread {
	return collectRows(tx.queryRows(query, args...), (*thread).getFields)
}

// lockThread returns the thread with this id, or nil. No other transaction can change it until tx ends.
func (tx *tx) lockThread(id string) *thread {
	return tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE id = $1 FOR UPDATE`, id)
}

// lockThreadByName is like lockThread, but accepts a name or an id.
func (tx *tx) lockThreadByName(name string) *thread {
	return tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE name = $1 OR id = $1 FOR UPDATE`, sanitizeText(name))
}

// lockExistingThread is like lockThreadByName, but also fails tx if it returns nil.
func (tx *tx) lockExistingThread(name string) *thread {
	t := tx.lockThreadByName(name)
	if t == nil {
		tx.setError(newThreadNotFoundError(name))
	}
	return t
}

// resolveThreadID returns the id of the thread with this name or id, and fails tx if there is none.
func (tx *tx) resolveThreadID(name string) (id string) {
	if !tx.queryRows(`SELECT id FROM threads WHERE name = $1 OR id = $1`, sanitizeText(name)).scanOne(&id) {
		tx.setError(newThreadNotFoundError(name))
	}
	return id
}

func newThreadNotFoundError(name string) error {
	return exitcode.NoResult.Errorf("no thread %q", textutil.TruncateUTF8(name, maxNameBytes)).Hintf("convoy-ls lists them")
}

// updateUnlockedThreads applies the SET clause to the threads that match where, and returns their
// number. It skips the threads that another transaction has locked: that transaction schedules
// its thread itself, and waiting for many locks in no fixed order would deadlock.
func (tx *tx) updateUnlockedThreads(set, where string, args ...any) int64 {
	return tx.execSQL(`UPDATE threads SET `+set+` WHERE id IN (SELECT id FROM threads WHERE `+where+` FOR UPDATE SKIP LOCKED)`, args...)
}

// newThread returns an idle thread that is not stored yet. If name is "", its id is its name.
func (tx *tx) newThread(name string) *thread {
	id := record.NewID()
	return &thread{
		id:      id,
		name:    cmp.Or(name, id),
		queue:   DefaultQueue,
		state:   record.StateIdle,
		created: tx.getTime(),
		updated: tx.getTime(),
	}
}

func (tx *tx) insertThread(t *thread) { tx.execSQL(insertThreadSQL, t.getFields()...) }

// saveThread stores the state of t, but not its configuration.
func (tx *tx) saveThread(t *thread) {
	t.updated = tx.getTime()
	tx.execSQL(updateThreadStateSQL, append([]any{t.id}, t.getStateFields()...)...)
}

func (tx *tx) saveThreadConfig(t *thread) {
	tx.execSQL(updateThreadConfigSQL, append([]any{t.id}, t.getConfigFields()...)...)
}

func (t *thread) isLeased() bool {
	return t.state == record.StateClaimed || t.state == record.StateStreaming
}

// isFinished reports whether t runs nothing more without a new message or a retry.
func (t *thread) isFinished() bool { return t.state == record.StateIdle || t.state == record.StateDead }

func (t *thread) hasSucceeded() bool {
	return t.state == record.StateIdle && t.outcome == record.Succeeded
}

func (t *thread) resetFailures() {
	t.counters = policy.Counters{}
	t.failure = nil
}

// releaseThread ends the lease of t, if it has one, and sets its state, wait reason and due time.
func (tx *tx) releaseThread(t *thread, state, reason string, due record.Time) {
	if due >= Forever {
		due = 0
	}
	t.state = state
	t.reason = reason
	t.due = due
	t.worker = ""
	t.run = ""
	t.leaseExtended = false
	tx.notifyOnCommit(QueueTopic)
}

// ValidateName returns a usage error if name is invalid. Kind says what it names, such as "thread" or "queue".
func ValidateName(kind, name string) error {
	switch {
	case len(name) > maxNameBytes:
		return exitcode.Usage.Errorf("the name of a %s is longer than %d bytes", kind, maxNameBytes)
	case name == "." || name == "..": // a URL path cannot contain these segments
		return exitcode.Usage.Errorf("%q cannot name a %s", name, kind).Hintf("include a letter or a digit")
	case name != sanitizeText(name) || IsGlob(name):
		return exitcode.Usage.Errorf("%q cannot name a %s", name, kind).Hintf("remove * and ?, control characters, and leading or trailing spaces")
	}
	return nil
}

var globReplacer = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`, `?`, `_`)

// toLikePattern converts glob to a pattern for LIKE … ESCAPE '\'.
func toLikePattern(glob string) string { return globReplacer.Replace(sanitizeText(glob)) }

// IsGlob reports whether name is a pattern that can match several threads.
func IsGlob(name string) bool { return strings.ContainsAny(name, "*?") }
