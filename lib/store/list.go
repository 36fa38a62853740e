package store

// This file lists threads, messages and runs.

import (
	"context"
	"slices"
	"strconv"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// Kinds of the records in listings.
const (
	KindThread  = "thread"
	KindMessage = "message"
	KindRun     = "run-status"
	KindWorker  = "worker"
	KindHealth  = "health"
)

// The values of Filter.Merge.
const (
	Merged   = "merged"
	Unmerged = "unmerged" // the thread has succeeded, and its branch is not merged
)

// A Filter restricts a listing. Its zero value matches everything.
type Filter struct {
	State      string
	Outcome    string // matches only idle or dead threads
	Merge      string // Merged or Unmerged
	Thread     string // a name, id or glob
	Run        string // a run's id; it applies only to runs and steps
	Since      record.Time
	Unfinished bool // only threads that are neither idle nor dead
	Last       int  // only this many of the newest items
}

// buildWhereClause returns the WHERE clause, except for f.Run, of a query in which the threads table has the alias t.
func (f Filter) buildWhereClause(tx *tx, stateColumn, timeColumn string) (clause string, args []any) {
	clause = `WHERE TRUE`
	addCondition := func(prefix string, arg any, suffix string) {
		args = append(args, arg)
		clause += ` AND ` + prefix + `$` + strconv.Itoa(len(args)) + suffix
	}
	if f.State != "" {
		addCondition(stateColumn+` = `, f.State, "")
	}
	if f.Outcome != "" {
		addCondition(`t.state IN ('idle', 'dead') AND t.outcome = `, f.Outcome, "")
	}
	switch f.Merge {
	case Merged:
		clause += ` AND t.merged_into <> ''`
	case Unmerged:
		clause += ` AND t.merged_into = '' AND t.branch <> '' AND (t.state = 'idle' AND t.outcome = 'succeeded' OR t.reason = 'merge')`
	}
	if f.Unfinished {
		clause += ` AND t.state IN ('pending', 'claimed', 'streaming', 'waiting')`
	}
	if IsGlob(f.Thread) {
		addCondition(`t.name LIKE `, toLikePattern(f.Thread), ` ESCAPE '\'`)
	} else if f.Thread != "" {
		addCondition(`t.id = `, tx.resolveThreadID(f.Thread), "")
	}
	if f.Since != 0 {
		addCondition(timeColumn+` >= `, f.Since, "")
	}
	return clause, args
}

// excludeMergeQueues adds to a result of buildWhereClause that a merge queue matches only its exact name.
func (f Filter) excludeMergeQueues(clause string) string {
	if f.Thread != "" && !IsGlob(f.Thread) {
		return clause
	}
	return clause + ` AND NOT t.is_internal`
}

// addRunCondition adds f.Run to a result of buildWhereClause.
func (f Filter) addRunCondition(runColumn, clause string, args []any) (string, []any) {
	if f.Run == "" {
		return clause, args
	}
	args = append(args, sanitizeText(f.Run))
	return clause + ` AND ` + runColumn + ` = $` + strconv.Itoa(len(args)), args
}

// buildOrderClause sorts by column. With f.Last the order is descending, so pass the rows to sortOldestFirst.
func (f Filter) buildOrderClause(column string) string {
	if f.Last > 0 {
		return ` ORDER BY ` + column + ` DESC LIMIT ` + strconv.Itoa(f.Last)
	}
	return ` ORDER BY ` + column
}

func sortOldestFirst[T any](filter Filter, items []T) []T {
	if filter.Last > 0 {
		slices.Reverse(items)
	}
	return items
}

// A Thread is the listing record of a thread. It contains no secrets.
type Thread struct {
	record.Head                 // At is the time of its last change
	ID          string          `json:"id"`
	State       string          `json:"state"`
	Reason      string          `json:"reason,omitempty"`
	Until       record.Time     `json:"until,omitempty"`
	Why         string          `json:"why,omitempty"`
	Outcome     string          `json:"outcome,omitempty"` // only if it is idle or dead
	Error       *record.Failure `json:"error,omitempty"`
	Asking      bool            `json:"asking,omitempty"` // it waits for a user to answer a request
	AskingSince record.Time     `json:"askingSince,omitempty"`
	Title       string          `json:"title,omitempty"`
	Paused      bool            `json:"paused,omitempty"` // it or its queue is paused
	ForkedFrom  string          `json:"forkedFrom,omitempty"`
	Match       string          `json:"match,omitempty"` // the excerpt that a search found
	Runtime     string          `json:"runtime,omitempty"`
	Cwd         string          `json:"cwd,omitempty"`
	Queue       string          `json:"queue"`
	Priority    int64           `json:"priority,omitempty"`
	Worker      string          `json:"worker,omitempty"`
	Host        string          `json:"host,omitempty"`
	Failures    int             `json:"failures,omitempty"`
	Losses      int             `json:"losses,omitempty"`
	record.Checkout
	record.BranchState
	Answer     string       `json:"answer,omitempty"`     // the start of the agent's last answer
	Review     string       `json:"review,omitempty"`     // the last verdict of its reviewer
	MergedInto string       `json:"mergedInto,omitempty"` // the branch that has all of its work
	Usage      record.Usage `json:"usage"`
	CreatedAt  record.Time  `json:"createdAt"`

	Settings record.Settings `json:"-"`
	Merge    *record.Merge   `json:"-"` // the result of its last merge
	Pinned   bool            `json:"-"` // it runs only on Host
	Stuck    bool            `json:"-"` // it needs a thread that cannot succeed without a user
	Action   *policy.Action  `json:"-"` // what it needs from a user, or nil
	Native   bool            `json:"-"` // it is open in convoy-attach --native; only GetThread sets this
}

// IsFinished reports whether the thread runs nothing more without a new message or a retry.
func (t *Thread) IsFinished() bool { return t.State == record.StateIdle || t.State == record.StateDead }

// ListThreads lists the threads that match filter, oldest first.
func (db *DB) ListThreads(ctx context.Context, filter Filter) (views []*Thread, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		where, args := filter.buildWhereClause(tx, "t.state", "t.updated")
		sortKey := "t.id"
		if filter.State != "" || filter.Unfinished {
			sortKey = "t.id || ''" // this makes the planner use the index on state, which is nearly always better
		}
		threads := tx.queryThreads(`SELECT `+threadColumns+` FROM threads t `+filter.excludeMergeQueues(where)+filter.buildOrderClause(sortKey), args...)
		views = tx.describeThreads(sortOldestFirst(filter, threads)...)
	})
	return views, err
}

// GetThread returns the thread with this name or id.
func (db *DB) GetThread(ctx context.Context, name string) (view *Thread, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		t := tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE name = $1 OR id = $1`, sanitizeText(name))
		if t == nil {
			tx.setError(newThreadNotFoundError(name))
			return
		}
		view = tx.describeThreads(t)[0]
		view.Native = tx.isReserved(t)
	})
	return view, err
}

// FindConcurrentThread returns the name of a pending or leased thread whose settings match, or "".
// It ignores the thread named except, and examines at most 50 threads.
func (db *DB) FindConcurrentThread(ctx context.Context, except string, match func(record.Settings) bool) (name string, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		rows := tx.queryRows(`SELECT name, settings FROM threads WHERE state IN ('pending', 'claimed', 'streaming') AND NOT is_internal AND name <> $1 LIMIT 50`, except)
		for _, t := range collectRows(rows, func(t *thread) []any { return []any{&t.name, jsonColumn{&t.settings}} }) {
			if match(t.settings) {
				name = t.name
			}
		}
	})
	return name, err
}

// FindLatestThreadInDirectory returns the name of the thread that has the newest message with
// the working directory dir, or "". It considers only scripts if isScript is set, and otherwise only prompts.
func (db *DB) FindLatestThreadInDirectory(ctx context.Context, dir string, isScript bool) (name string, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		var candidate string
		var settings record.Settings
		tx.queryRows(`SELECT t.name, m.settings FROM messages m CROSS JOIN threads t
			WHERE t.id = m.thread AND NOT t.is_internal AND m.is_script = $1 ORDER BY m.id DESC`, isScript).
			scanEach([]any{&candidate, jsonColumn{&settings}}, func() bool {
				if settings.Cwd == dir {
					name = candidate
					return false
				}
				settings.Cwd = "" // the next row may not have the key
				return true
			})
	})
	return name, err
}

// A Message is the record of a message that convoy-send and listings print.
type Message struct {
	record.Head             // Run is the last run that processed it
	Message     string      `json:"message"`
	State       string      `json:"state"`
	Key         string      `json:"key,omitempty"`
	Repeated    bool        `json:"repeated,omitempty"` // its key was already in use, so nothing was queued
	Runtime     string      `json:"runtime,omitempty"`
	Queue       string      `json:"queue"`
	Until       record.Time `json:"until,omitempty"`
	Prompt      string      `json:"prompt"`

	Settings record.Settings `json:"-"`
	Deleted  bool            `json:"-"` // it is Repeated, and its thread has been deleted

	Paused bool `json:"-"` // set only by Send: a pause holds the message back
}

func (m *Message) getFields() []any {
	return []any{&m.Message, &m.Thread, &m.Queue, &m.Seq, &m.At, &m.Run, &m.State, &m.Key, &m.Until, jsonColumn{&m.Settings}, &m.Prompt}
}

// queryMessages returns the messages that clauses select. The tables have the aliases m and t.
func (tx *tx) queryMessages(clauses string, args ...any) []*Message {
	rows := tx.queryRows(`SELECT m.id, t.name, t.queue, m.seq, m.created, m.run, m.state, m.key, m.due, m.settings, m.prompt
		FROM messages m JOIN threads t ON t.id = m.thread `+clauses, args...)
	messages := collectRows(rows, (*Message).getFields)
	for _, m := range messages {
		m.Kind = KindMessage
		m.Runtime = m.Settings.Runtime
		if m.State != record.StatePending || m.Until >= Forever {
			m.Until = 0
		}
	}
	return messages
}

// ListMessages lists the messages that match filter, oldest first.
func (db *DB) ListMessages(ctx context.Context, filter Filter) (messages []*Message, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		where, args := filter.buildWhereClause(tx, "m.state", "m.created")
		messages = tx.queryMessages(filter.excludeMergeQueues(where)+filter.buildOrderClause("m.id"), args...)
	})
	return sortOldestFirst(filter, messages), err
}

// A Run is the listing record of a run.
type Run struct {
	record.Head        // At is the time of its order
	State       string `json:"state"`
	Runtime     string `json:"runtime,omitempty"`
	record.PhaseFields
	Host         string          `json:"host,omitempty"`
	PID          int             `json:"pid,omitempty"`
	PTY          bool            `json:"pty,omitempty"`
	LastOutputAt record.Time     `json:"lastOutputAt,omitempty"`
	Retracted    bool            `json:"retracted,omitempty"`
	Outcome      string          `json:"outcome,omitempty"`
	Reason       string          `json:"reason,omitempty"`
	DurationMs   int64           `json:"durationMs"`
	Billing      string          `json:"billing,omitempty"`
	Review       string          `json:"review,omitempty"`     // the last verdict of its reviewer
	MergedInto   string          `json:"mergedInto,omitempty"` // the branch that has all of its work
	Usage        record.Usage    `json:"usage"`
	Error        *record.Failure `json:"error,omitempty"`
}

// ListRuns lists the runs that match filter, oldest first.
func (db *DB) ListRuns(ctx context.Context, filter Filter) (views []*Run, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		where, args := filter.buildWhereClause(tx, "r.state", "r.created")
		where, args = filter.addRunCondition("r.id", where, args)
		sortKey := "r.id"
		if filter.Thread != "" && filter.Last > 0 {
			sortKey = "r.created" // the index runs_thread has this order
		}
		now := tx.getTime()
		var r run
		var threadName string
		query := `SELECT t.name, r.* FROM (SELECT ` + runColumns + ` FROM runs) r JOIN threads t ON t.id = r.thread `
		tx.queryRows(query+where+filter.buildOrderClause(sortKey), args...).scanEach(append([]any{&threadName}, r.getFields()...), func() bool {
			views = append(views, describeRun(&r, threadName, now))
			r.end = nil // scanning null would keep it
			return true
		})
	})
	return sortOldestFirst(filter, views), err
}

func describeRun(r *run, threadName string, now record.Time) *Run {
	view := &Run{
		Head:         record.Head{Kind: KindRun, Run: r.id, Thread: threadName, At: r.created},
		State:        r.state,
		Runtime:      r.runtime,
		PhaseFields:  policy.NewPhaseFields(r.phase),
		Host:         r.host,
		PID:          r.pid,
		PTY:          r.pty,
		LastOutputAt: r.lastOutput,
		Retracted:    r.retractionRow != 0,
		Usage:        r.usage,
		DurationMs:   int64(now - r.created),
	}
	if r.end != nil {
		view.Outcome = r.end.Outcome
		view.Reason = r.end.Reason
		view.DurationMs = r.end.DurationMs
		view.Billing = r.end.Billing
		view.Review = r.end.Verdict
		view.Error = r.end.Error
	}
	return view
}
