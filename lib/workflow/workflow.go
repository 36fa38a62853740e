// Package workflow lets a process inside a run execute durable steps. A step runs at least once,
// and never again after it is recorded. A step that waits returns only with its result or an
// error: if the run is suspended instead, the step blocks until the process is killed.
package workflow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"convoy/lib/execution/redact"
	"convoy/lib/execution/sandbox"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// ParentVariable holds the path of the step that started a process. It prefixes the names of
// nested steps, so that other steps get the same numbers whether the parent runs or is replayed.
const ParentVariable = "CONVOY_STEP"

// A Run is the run that this process belongs to.
type Run struct {
	DB          *store.DB
	ID          string
	Thread      string
	ReportError func(format string, args ...any)

	parentStep string
	secrets    *redact.Secrets
}

// Open returns the run that the environment names. It never creates a database.
func Open(ctx context.Context, reportError func(string, ...any)) (*Run, error) {
	databaseName, insideRun := os.LookupEnv(record.RunDBVariable)
	if !insideRun && os.Getenv(sandbox.Variable) != "" {
		return nil, exitcode.Usage.Errorf("durable steps need the database, which --sandbox hides").Hintf("run the script without --sandbox")
	}
	if !insideRun {
		return nil, exitcode.Usage.Errorf("not inside a queued script, so steps cannot be recorded").
			Hintf("queue the script with convoy-send -r shell or convoy-run -r shell; see convoy-scripts(7)")
	}
	r := &Run{
		ID:          os.Getenv("CONVOY_RUN"),
		Thread:      os.Getenv("CONVOY_THREAD"),
		ReportError: reportError,
		parentStep:  os.Getenv(ParentVariable),
		secrets:     redact.FindSecrets(os.Environ()),
	}
	if err := r.openDatabase(ctx, databaseName); err != nil {
		supervise.MarkDatabaseUnreachable()
		return nil, exitcode.TempFail.Errorf("run %s cannot reach its database: %w", r.ID, err).
			Hintf("steps need a worker that opens the database itself")
	}
	return r, nil
}

// openDatabase sets r.DB, and verifies that the database contains the run.
func (r *Run) openDatabase(ctx context.Context, name string) error {
	if name == "" {
		return errors.New("the order names no database")
	}
	db, err := store.OpenExisting(ctx, name)
	if err != nil {
		return err
	}
	r.DB = db
	return db.ValidateRun(ctx, r.ID)
}

// OpenIfInRun is like Open, but returns nil if the process is not inside a run, or if the run's
// database is not databaseName.
func OpenIfInRun(ctx context.Context, databaseName string, reportError func(string, ...any)) (*Run, error) {
	runDatabase, insideRun := os.LookupEnv(record.RunDBVariable)
	if !insideRun || (runDatabase != databaseName && !isSameFile(runDatabase, databaseName)) {
		return nil, nil
	}
	return Open(ctx, reportError)
}

func isSameFile(pathA, pathB string) bool {
	infoA, _ := os.Stat(pathA)
	infoB, _ := os.Stat(pathB)
	return os.SameFile(infoA, infoB) // false if either file is missing
}

// HashCommand returns the digest that identifies a command. The arguments themselves are not
// stored, because they may contain secrets.
func HashCommand(args ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", args)))
}

// changedStepDelay is how long a step whose digest matches no record waits before it uses the
// record of a different command. A parallel step with the matching digest may be about to use it.
const changedStepDelay = 250 * time.Millisecond

// BeginStep returns the step for call, which is either new or already recorded.
// It does not return if the run is suspended.
func (r *Run) BeginStep(ctx context.Context, call store.StepCall) (*store.Step, error) {
	if r.parentStep != "" {
		call.Name = r.parentStep + "/" + call.Name
	}
	if err := r.redactCall(&call); err != nil {
		return nil, err
	}
	step, err := r.DB.BeginStep(ctx, r.ID, call)
	if errors.Is(err, store.ErrChanged) {
		time.Sleep(changedStepDelay)
		call.IfChanged = store.IfChangedTake
		step, err = r.DB.BeginStep(ctx, r.ID, call)
	}
	if errors.Is(err, store.ErrSuspended) {
		blockUntilKilled()
	}
	if err == nil && step.Changed {
		r.ReportError("step %s: its command has changed since it was recorded; using the recorded result", step.Path())
	}
	return step, err
}

// blockUntilKilled waits for the SIGKILL that ends a suspended run. It ignores other signals,
// because the script's next line would run if this process exited first.
func blockUntilKilled() {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	for {
		time.Sleep(time.Hour)
	}
}

// awaitStep returns when wait is finished. Until then the run is suspended or, if it has no
// worker to resume it, this process keeps waiting.
func (r *Run) awaitStep(ctx context.Context, step *store.Step, wait store.StepWait) error {
	if step.IsRecorded() {
		return nil
	}
	return r.DB.WatchTopic(ctx, store.QueueTopic, func() (bool, error) {
		waitStatus, err := r.DB.AwaitStep(ctx, r.ID, step, wait)
		if err == nil && waitStatus == store.WaitSuspended {
			blockUntilKilled()
		}
		return waitStatus == store.WaitFinished, err
	})
}
