package store

// A firing creates its thread and advances its schedule's due time in one transaction, while it
// holds the lock of the schedule's row. It therefore happens once, however many reapers run.

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// KindSchedule is the kind of a Schedule.
const KindSchedule = "schedule"

// maxScheduleNameBytes leaves room for the timestamp in the names of a schedule's threads.
const maxScheduleNameBytes = 100

// A Schedule sends a message to a new thread at each time that its cron expression matches.
type Schedule struct {
	record.Head             // Thread and At describe its last firing
	Schedule    string      `json:"schedule"` // its name
	Cron        string      `json:"cron"`
	Timezone    string      `json:"timezone"`
	NextAt      record.Time `json:"nextAt,omitempty"`
	State       string      `json:"state,omitempty"`   // of the last firing's thread
	Outcome     string      `json:"outcome,omitempty"` // of that thread, once it has finished
	Prompt      string      `json:"prompt"`
	Runtime     string      `json:"runtime"`
	Cwd         string      `json:"cwd"`
	Queue       string      `json:"queue"`
	Host        string      `json:"host,omitempty"`

	Config ThreadConfig  `json:"-"` // of each thread; listings do not load its Env
	Files  []record.File `json:"-"` // listings do not load them
}

func (s *Schedule) getFields() []any {
	return []any{
		&s.Schedule, &s.Cron, &s.Timezone, &s.NextAt, &s.At, &s.Thread, &s.State, &s.Outcome,
		&s.Queue, &s.Config.Priority, &s.Host, &s.Config.IsScript, jsonColumn{&s.Config.Settings}, &s.Prompt,
	}
}

// hasUnfinishedThread reports whether the thread of the last firing still has work to do.
func (s *Schedule) hasUnfinishedThread() bool {
	return s.State != "" && s.State != record.StateIdle && s.State != record.StateDead
}

// PutSchedule creates or replaces the schedule with the name of s, and returns its listing record.
func (db *DB) PutSchedule(ctx context.Context, s *Schedule) (stored *Schedule, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		tx.setError(tx.checkAgentDeployed(s.Config.Settings.Agent))
		tx.putSchedule(s)
		stored = tx.findSchedule(s.Schedule)
	})
	return stored, err
}

// putSchedule keeps the last firing of a schedule that it replaces. If the cron expression and
// the time zone are unchanged, it also keeps the due time.
func (tx *tx) putSchedule(s *Schedule) {
	if s.Schedule == "" || len(s.Schedule) > maxScheduleNameBytes {
		tx.setError(exitcode.Usage.Errorf("the name of a schedule has 1 to %d bytes", maxScheduleNameBytes))
		return
	}
	queue := cmp.Or(s.Config.Queue, DefaultQueue)
	cron, err := ParseCron(s.Cron, s.Timezone)
	err = cmp.Or(
		err,
		ValidateName("schedule", s.Schedule),
		ValidateName("queue", queue),
		ValidateName("host", s.Host),
		ValidateName("runtime", s.Config.Settings.Runtime),
	)
	if err != nil {
		tx.setError(err)
		return
	}
	tx.execSQL(`INSERT INTO schedules (name, cron, timezone, due, thread, fired, queue, priority, host, is_script, settings, env, prompt, files)
		VALUES ($1, $2, $3, $4, '', 0, $5, $6, $7, $8, $9, $10, $11, $12)
		ON CONFLICT (name) DO UPDATE SET cron = $2, timezone = $3, queue = $5, priority = $6, host = $7, is_script = $8,
			settings = $9, env = $10, prompt = $11, files = $12,
			due = CASE WHEN schedules.cron = $2 AND schedules.timezone = $3 THEN schedules.due ELSE $4 END`,
		s.Schedule, cron.Text, cron.Zone.String(), cron.getNextDueTime(tx.getTime()), queue, s.Config.Priority, s.Host, s.Config.IsScript,
		jsonColumn{&s.Config.Settings}, jsonColumn{&s.Config.Env}, toBlob(s.Prompt), jsonColumn{&s.Files})
	tx.notifyOnCommit(QueueTopic) // the workers must reset their timers
}

// RemoveSchedule deletes the named schedule, and returns it. It does not delete the schedule's threads.
func (db *DB) RemoveSchedule(ctx context.Context, name string) (removed *Schedule, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		removed = tx.findSchedule(sanitizeText(name))
		rowCount := tx.execSQL(`DELETE FROM schedules WHERE name = $1`, sanitizeText(name))
		if rowCount == 0 || removed == nil {
			tx.setError(exitcode.NoResult.Errorf("no schedule %q", textutil.TruncateUTF8(name, maxNameBytes)).Hintf("convoy-ls schedules lists them"))
			return
		}
		removed.NextAt = 0
		tx.requestErasure()
		tx.notifyOnCommit(QueueTopic)
	})
	return removed, err
}

// ListSchedules lists the schedules, sorted by name.
func (db *DB) ListSchedules(ctx context.Context) (schedules []*Schedule, err error) {
	err = db.runQueries(ctx, func(tx *tx) { schedules = tx.querySchedules("") })
	return schedules, err
}

func (tx *tx) findSchedule(name string) *Schedule {
	return cmp.Or(tx.querySchedules(`WHERE s.name = $1`, name)...)
}

func (tx *tx) querySchedules(where string, args ...any) []*Schedule {
	rows := tx.queryRows(`SELECT s.name, s.cron, s.timezone, s.due, s.fired, COALESCE(t.name, ''), COALESCE(t.state, ''), COALESCE(t.outcome, ''),
			s.queue, s.priority, s.host, s.is_script, s.settings, s.prompt
		FROM schedules s LEFT JOIN threads t ON t.id = s.thread `+where+` ORDER BY s.name`, args...)
	schedules := collectRows(rows, (*Schedule).getFields)
	for _, s := range schedules {
		s.Kind = KindSchedule
		s.Runtime = s.Config.Settings.Runtime
		s.Cwd = s.Config.Settings.Cwd
		s.Config.Queue = s.Queue
		if s.hasUnfinishedThread() {
			s.Outcome = ""
		}
	}
	return schedules
}

// fireDueSchedules fires each schedule that is due once, regardless of how many of its times have passed.
func (tx *tx) fireDueSchedules() (changes []ReapChange) {
	names := tx.queryRows(`SELECT name FROM schedules WHERE due <= $1 ORDER BY due, name LIMIT 1000 FOR UPDATE SKIP LOCKED`, tx.getTime()).
		collectStrings()
	for _, name := range names {
		if s := tx.findSchedule(name); s != nil {
			changes = append(changes, tx.fireSchedule(s))
		}
	}
	return changes
}

func (tx *tx) fireSchedule(s *Schedule) ReapChange {
	reportSkip := func(cause string) ReapChange {
		return newReapChange(&thread{name: s.Thread, state: s.State}, "skipped", "schedule "+s.Schedule+": "+cause)
	}
	now := tx.getTime()
	cron, err := ParseCron(s.Cron, s.Timezone)
	if err != nil { // a newer Convoy may have stored it, and that must not stop the reaper pass
		tx.execSQL(`UPDATE schedules SET due = $2 WHERE name = $1`, s.Schedule, now.Add(WorkerHeartbeatInterval))
		return reportSkip(err.Error())
	}
	tx.execSQL(`UPDATE schedules SET due = $2 WHERE name = $1`, s.Schedule, cron.getNextDueTime(now))
	if s.hasUnfinishedThread() {
		return reportSkip("its last firing has not finished")
	}
	tx.queryRows(`SELECT env, files FROM schedules WHERE name = $1`, s.Schedule).scanOne(jsonColumn{&s.Config.Env}, jsonColumn{&s.Files})
	threadName := s.Schedule + now.Time().In(cron.Zone).Format("-20060102-150405")
	if tx.hasRows(`SELECT 1 FROM threads WHERE name = $1`, threadName) {
		threadName += "-" + strings.ToLower(record.NewID())
	}
	_, err = tx.sendDraft(&Draft{
		Thread:    threadName,
		Prompt:    s.Prompt,
		Files:     s.Files,
		Host:      s.Host,
		Configure: s.configureThread,
	})
	t := tx.lockThreadByName(threadName)
	if t == nil {
		return reportSkip(cmp.Or(err, tx.err, newThreadNotFoundError(threadName)).Error())
	}
	tx.execSQL(`UPDATE schedules SET thread = $2, fired = $3 WHERE name = $1`, s.Schedule, t.id, now)
	return newReapChange(t, "fired", "schedule "+s.Schedule)
}

func (s *Schedule) configureThread(config *ThreadConfig) error {
	config.Settings = s.Config.Settings
	config.Settings.AllowEmpty = config.Settings.Worktree != "" // a recurring task often finds nothing to do
	config.Queue = s.Config.Queue
	config.Priority = s.Config.Priority
	config.IsScript = s.Config.IsScript
	maps.Copy(config.Env, s.Config.Env)
	return nil
}

// getNextDueTime is like Next for a record.Time. It returns Forever if there is no next time.
func (c *Cron) getNextDueTime(now record.Time) record.Time {
	if next := c.Next(now.Time()); !next.IsZero() {
		return record.TimeOf(next)
	}
	return Forever
}
