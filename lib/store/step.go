package store

// A step belongs to a message, and outlives the message's runs. Only the thread's active run can
// take a step, and it takes each step at most once. Among the steps of one name it takes the first
// with the same command digest. Steps therefore find their own recorded results even if they run
// in parallel or if some of them fail.

import (
	"context"
	"errors"
	"strings"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// The reasons why a step cannot begin.
var (
	ErrNoRun     = errors.New("the one here has no such run")
	ErrSuspended = errors.New("the run is being suspended")
	ErrChanged   = errors.New("only a step with another command is left")
)

// The values of StepCall.IfChanged, which applies if all remaining steps of the call's name have a different digest.
const (
	IfChangedAdd    = iota // add a new step
	IfChangedReject        // fail with ErrChanged
	IfChangedTake          // take the first of them
)

// MaxStepOutputBytes is the maximum size of a step's recorded output.
const MaxStepOutputBytes = 16 << 20

// A StepCall describes a step that a run has reached.
type StepCall struct {
	Type, Name string
	Digest     string // of its command
	IfChanged  int

	Token   string        // of a hook
	Timeout time.Duration // of a wait; for an approval, 0 selects the message's --ask-timeout
	Request *record.Event // of an approval
}

// A Step is a row of the steps table.
type Step struct {
	record.Step
	ID      string `json:"-"`
	Output  []byte `json:"-"`
	Changed bool   `json:"-"` // it was recorded with a different digest than the call's
	Drained bool   `json:"-"` // its command read stdin to the end

	digest        string
	awaitedThread string // the id of the thread whose end resumes it
	started       record.Time
}

// IsRecorded reports whether the step has a final result, which later runs replay.
func (s *Step) IsRecorded() bool {
	return s.State == record.StepCompleted || s.State == record.StepExpired
}

// getPublicToken returns the token for events and listings. It is empty for a hook whose token is
// a secret, which is the case if the token was redacted in the hook's name.
func (s *Step) getPublicToken() string {
	if s.Type == record.StepHook && !strings.HasSuffix(s.Name, s.Token) {
		return ""
	}
	return s.Token
}

const (
	stepStateColumns = `run, seq, state, digest, token, awaits, started, due, duration, size, drained, error`
	stepColumns      = `id, message, name, occurrence, type, ` + stepStateColumns
)

var (
	insertStepSQL = buildInsert("steps", stepColumns+`, thread, taken, output`)
	updateStepSQL = buildUpdateByID("steps", stepStateColumns)
)

// getStateFields returns pointers to the fields for stepStateColumns.
func (s *Step) getStateFields() []any {
	return []any{
		&s.Run, &s.Seq, &s.State, &s.digest, &s.Token, &s.awaitedThread,
		&s.started, &s.Until, &s.DurationMs, &s.Bytes, &s.Drained, &s.ErrorText,
	}
}

// getFields returns pointers to the fields for stepColumns.
func (s *Step) getFields() []any {
	return append([]any{&s.ID, &s.Message, &s.Name, &s.Occurrence, &s.Type}, s.getStateFields()...)
}

func (s *Step) getFieldsWithOutput() []any { return append(s.getFields(), &s.Output) }

// findStep returns the first step that matches where, with its output, or nil.
func (tx *tx) findStep(where string, args ...any) *Step {
	step := new(Step)
	if !tx.queryRows(`SELECT `+stepColumns+`, output FROM steps WHERE `+where, args...).scanOne(step.getFieldsWithOutput()...) {
		return nil
	}
	return step
}

// querySteps returns all rows of a query for stepColumns.
func (tx *tx) querySteps(query string, args ...any) []*Step {
	return collectRows(tx.queryRows(query, args...), (*Step).getFields)
}

// withActiveRun calls body in a transaction that has locked the run's thread. It fails unless the run is active.
func (db *DB) withActiveRun(ctx context.Context, durable bool, runID string, body func(*tx, *thread, *run)) error {
	return db.runTransaction(ctx, durable, func(tx *tx) {
		t, r := tx.lockRun(runID)
		switch {
		case r == nil:
			tx.setError(ErrNoRun)
		case t.run != r.id || r.end != nil:
			tx.setError(exitcode.Conflict.Errorf("run %s has ended, so it can take no step", r.id))
		default:
			body(tx, t, r)
		}
	})
}

// ValidateRun returns ErrNoRun unless this database has the run.
func (db *DB) ValidateRun(ctx context.Context, runID string) error {
	return db.runQueries(ctx, func(tx *tx) {
		if !tx.hasRows(`SELECT 1 FROM runs WHERE id = $1`, sanitizeText(runID)) {
			tx.setError(ErrNoRun)
		}
	})
}

// findStepMessageID returns the id of the message that the steps of the active run belong to.
func (tx *tx) findStepMessageID(t *thread) (id string) {
	if key := tx.findReviewStepKey(t); key != "" {
		return key
	}
	tx.queryRows(`SELECT id FROM messages WHERE thread = $1 AND state = 'streaming' ORDER BY seq LIMIT 1`, t.id).scanOne(&id)
	return id
}

// BeginStep returns the step for call. It is recorded, waiting, or has just started running.
func (db *DB) BeginStep(ctx context.Context, runID string, call StepCall) (step *Step, err error) {
	durable := call.Type == record.StepHook
	err = db.withActiveRun(ctx, durable, runID, func(tx *tx, t *thread, r *run) {
		if r.cancelReason == record.WhySuspend {
			tx.setError(ErrSuspended)
			return
		}
		step = tx.takeStep(t, call)
		if !step.IsRecorded() && step.State != record.StepWaiting {
			tx.startStep(t, r, step, call)
			return
		}
		step.Changed = step.digest != call.Digest
		// Unless a run in the transcript already shows the step's current state, this run must show it.
		if step.Run == "" || tx.hasRows(`SELECT 1 FROM runs WHERE id = $1 AND retracted <> 0`, step.Run) {
			step.Run = r.id
			step.Replayed = step.IsRecorded()
			tx.repeatOpenRequest(t, step)
			tx.saveAndLogStep(t, step)
		}
	})
	return step, err
}

func (tx *tx) startStep(t *thread, r *run, step *Step, call StepCall) {
	step.Run = r.id
	step.State = record.StepRunning
	step.digest = call.Digest
	step.started = tx.getTime()
	step.DurationMs = 0
	step.ErrorText = ""
	tx.beginWait(t, step, call)
	tx.saveAndLogStep(t, step)
}

// takeStep finds or inserts the step for call, and marks it as taken. The same run can take a failed step again, to retry it.
func (tx *tx) takeStep(t *thread, call StepCall) *Step {
	messageID := tx.findStepMessageID(t)
	name := sanitizeText(call.Name)
	step := tx.findStep(`message = $1 AND name = $2 AND digest = $3 AND (NOT taken OR state = 'failed') ORDER BY occurrence LIMIT 1`,
		messageID, name, call.Digest)
	if step == nil && call.IfChanged != IfChangedAdd {
		step = tx.findStep(`message = $1 AND name = $2 AND NOT taken AND type = $3 ORDER BY occurrence LIMIT 1`, messageID, name, call.Type)
		if step != nil && call.IfChanged == IfChangedReject {
			tx.setError(ErrChanged)
		}
	}
	if step != nil {
		tx.execSQL(`UPDATE steps SET taken = TRUE WHERE id = $1`, step.ID)
		return step
	}
	step = &Step{ID: record.NewID(), Step: record.Step{Message: messageID, Name: name, Type: call.Type}}
	tx.queryRows(`SELECT COALESCE(MAX(occurrence), 0) + 1 FROM steps WHERE message = $1 AND name = $2`, messageID, name).scanOne(&step.Occurrence)
	tx.execSQL(insertStepSQL, append(step.getFields(), t.id, true, toBlob(""))...)
	return step
}

// saveAndLogStep logs an event with the current state of step, and saves step and t.
func (tx *tx) saveAndLogStep(t *thread, step *Step) {
	event := step.Step
	event.Token = step.getPublicToken()
	event.Head = record.Head{Kind: record.KindStep, Run: step.Run}
	tx.logEvent(t, step.Run, &event)
	if step.State == record.StepRunning || step.State == record.StepWaiting {
		step.Seq = t.seq
	}
	tx.execSQL(updateStepSQL, append([]any{step.ID}, step.getStateFields()...)...)
	tx.saveThread(t)
}

// endStep stores the final state and the output of step.
func (tx *tx) endStep(t *thread, step *Step, state string, output []byte) {
	step.State = state
	step.Output = output
	step.Bytes = len(output)
	step.DurationMs = int64(tx.getTime() - step.started)
	step.awaitedThread = ""
	tx.saveAndLogStep(t, step)
	if len(output) > 0 {
		tx.execSQL(`UPDATE steps SET output = $2 WHERE id = $1`, step.ID, output)
	}
}

// RecordStep completes step with output. For a step that can have side effects, the commit survives a power loss.
func (db *DB) RecordStep(ctx context.Context, runID string, step *Step, output []byte) error {
	hasSideEffects := step.Type == record.StepCommand || step.Type == record.StepTool
	return db.withActiveRun(ctx, hasSideEffects, runID, func(tx *tx, t *thread, r *run) {
		step.Run = r.id
		tx.endStep(t, step, record.StepCompleted, output)
	})
}

// FailStep ends step without a recorded result, so that the next call runs it again.
func (db *DB) FailStep(ctx context.Context, runID string, step *Step, errorText string) error {
	return db.withActiveRun(ctx, asyncCommit, runID, func(tx *tx, t *thread, r *run) {
		if tx.hasRows(`SELECT 1 FROM steps WHERE id = $1 AND state = 'completed'`, step.ID) { // a hook was answered in the meantime
			return
		}
		step.Run = r.id
		step.ErrorText = sanitizeText(errorText)
		tx.endStep(t, step, record.StepFailed, nil)
	})
}

// releaseSteps makes the steps of a run that has ended available to the next run, and fails those that were running.
func (tx *tx) releaseSteps(t *thread) {
	if tx.execSQL(`UPDATE steps SET taken = FALSE WHERE thread = $1 AND taken`, t.id) == 0 {
		return
	}
	for _, step := range tx.querySteps(`SELECT `+stepColumns+` FROM steps WHERE thread = $1 AND state = 'running'`, t.id) {
		step.ErrorText = "the run ended before it did"
		tx.endStep(t, step, record.StepFailed, nil)
	}
}

// ListSteps lists the steps that match filter, oldest first. The At of each is its start time.
func (db *DB) ListSteps(ctx context.Context, filter Filter) (steps []*Step, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		where, args := filter.buildWhereClause(tx, "s.state", "s.started")
		where, args = filter.addRunCondition("s.run", where, args)
		query := `SELECT t.name, s.* FROM (SELECT thread, ` + stepColumns + ` FROM steps) s JOIN threads t ON t.id = s.thread `
		rows := tx.queryRows(query+where+filter.buildOrderClause("s.id"), args...)
		steps = collectRows(rows, func(step *Step) []any { return append([]any{&step.Thread, new(string)}, step.getFields()...) })
	})
	for _, step := range steps {
		step.Kind = record.KindStep
		step.At = step.started
		step.Token = step.getPublicToken()
	}
	return sortOldestFirst(filter, steps), err
}

// GetStepOutput returns the recorded output of the step with this id.
func (db *DB) GetStepOutput(ctx context.Context, id string) (output []byte, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		if !tx.queryRows(`SELECT output FROM steps WHERE id = $1`, sanitizeText(id)).scanOne(&output) {
			tx.setError(exitcode.NoResult.Errorf("no step %q", textutil.TruncateUTF8(id, maxNameBytes)))
		}
	})
	return output, err
}
