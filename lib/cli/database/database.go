// Package database opens a command's database, connects it to this host's lock files,
// and resolves the threads that a command line names.
package database

import (
	"context"
	"os"
	"time"

	"convoy/lib/config"
	"convoy/lib/execution/sandbox"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

const (
	// processExitTimeout is how long Reap waits for the processes of expired leases to exit.
	processExitTimeout      = 1500 * time.Millisecond
	processExitPollInterval = 10 * time.Millisecond
)

// Open loads the configuration, and opens the database that it and flags select.
// It creates the database if necessary.
func Open(ctx context.Context, flags config.DBFlags) (*store.DB, *config.Config, error) {
	return openDatabase(ctx, flags, store.Open)
}

// OpenExisting is like Open, but fails if the database does not exist.
func OpenExisting(ctx context.Context, flags config.DBFlags) (*store.DB, *config.Config, error) {
	return openDatabase(ctx, flags, store.OpenExisting)
}

func openDatabase(ctx context.Context, flags config.DBFlags, openStore func(context.Context, string) (*store.DB, error)) (*store.DB, *config.Config, error) {
	runDatabase, isInsideRun := os.LookupEnv(record.RunDBVariable)
	if isInsideRun && runDatabase == "" && flags.DB == "" {
		// The run's order named no database, and this machine's default one is not the one that queued it.
		supervise.MarkDatabaseUnreachable()
		return nil, nil, exitcode.TempFail.Errorf("run %s cannot reach its database", os.Getenv("CONVOY_RUN")).
			Hintf("pass --db to use a database on this machine")
	}
	if os.Getenv(sandbox.Variable) != "" && flags.DB == "" { // a new database would be discarded with the sandbox
		return nil, nil, exitcode.Usage.Errorf("this command needs the database, which --sandbox hides").Hintf("run the script without --sandbox")
	}
	cfg, err := flags.Load()
	if err != nil {
		return nil, nil, err
	}
	db, err := openStore(ctx, cfg.ResolveDatabase(flags.DB))
	if err != nil {
		return nil, nil, err
	}
	db.LocalHost = NewLocalHost()
	return db, cfg, nil
}

// NewLocalHost returns the functions through which a store inspects this host's lock files.
func NewLocalHost() store.LocalHost {
	return store.LocalHost{
		Host:               supervise.GetHostName(),
		GetLockNamespaceID: supervise.GetLockNamespaceID,
		IsWorkerAlive:      supervise.IsWorkerLockHeld,
		TryReleaseScope:    func(scope string) bool { return supervise.TryReleaseScope(scope, record.WhyLeaseLost) },
	}
}

// CancelThread cancels the work of the thread called name. If its run is on this host and has
// no worker to forward the cancellation, CancelThread terminates the run's processes.
func CancelThread(ctx context.Context, db *store.DB, name string) (*store.Thread, error) {
	thread, scope, err := db.CancelThread(ctx, name)
	if err == nil && scope != "" {
		_, err = supervise.TerminateScope(scope)
	}
	return thread, err
}

// Reap runs the reaper for a command that exits afterwards. While a lease cannot be released
// because its processes are still exiting, it repeats the pass, for up to processExitTimeout.
func Reap(ctx context.Context, db *store.DB) ([]store.ReapChange, error) {
	var changes []store.ReapChange
	deadline := time.Now().Add(processExitTimeout)
	for {
		result, err := db.Reap(ctx, "")
		changes = append(changes, result.Changes...)
		if err != nil || !result.AwaitingProcessExit || time.Now().After(deadline) {
			return changes, err
		}
		time.Sleep(processExitPollInterval)
	}
}
