package attach

// This file opens an agent's own interface. It runs like any plain command, under a supervisor
// that holds the thread's scope lock, so it cannot outlive this process or overlap with a run.

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/spawn"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/store"
)

// OpenNativeSession opens a thread's session in the agent's own interface, and passes args to
// the agent. No run of the thread starts until the agent has exited.
func OpenNativeSession(ctx context.Context, db *store.DB, cfg *config.Config, thread string, args []string) (err error) {
	worker := &store.Worker{
		ID:              record.NewID(),
		LockNamespaceID: supervise.GetLockNamespaceID(),
		PID:             os.Getpid(),
		Host:            supervise.GetHostName(),
	}
	unlock, err := supervise.AcquireWorkerLock(worker.ID)
	if err != nil {
		return err
	}
	defer unlock()
	env, err := db.ReserveThread(ctx, worker, thread)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, db.DeregisterWorker(ctx, worker)) }()
	go func() {
		for range time.Tick(store.WorkerHeartbeatInterval) {
			// A failure is ignored: on this host, the worker lock proves that the process is alive.
			_ = db.RecordHeartbeat(ctx, worker)
		}
	}()
	request, err := buildNativeRequest(ctx, db, cfg, thread, args)
	if err != nil {
		return err
	}
	request.Env = env
	return runOnTerminal(ctx, request)
}

// buildNativeRequest returns the request that resumes the thread's session in the agent's own interface.
func buildNativeRequest(ctx context.Context, db *store.DB, cfg *config.Config, threadName string, args []string) (spawn.RunRequest, error) {
	var request spawn.RunRequest
	thread, err := db.GetThread(ctx, threadName)
	if err != nil {
		return request, err
	}
	definition, err := runtime.Find(thread.Runtime, cfg.Runtimes)
	if err != nil {
		return request, err
	}
	if definition.NativeArgs == nil {
		return request, exitcode.Usage.Errorf("runtime %s has no interface of its own to open", definition.ConfiguredName).
			Hintf("convoy-run -t %s continues the thread", thread.Thread)
	}
	session, err := db.GetSession(ctx, thread.ID, definition.ConfiguredName)
	switch {
	case err != nil:
		return request, err
	case session.ID == "":
		return request, exitcode.NoResult.Errorf("thread %s has no session of %s yet", thread.Thread, definition.ConfiguredName).
			Hintf("its first run creates one")
	case session.Host != "" && session.Host != supervise.GetHostName():
		return request, exitcode.Conflict.Errorf("the session of thread %s is on %s", thread.Thread, session.Host).
			Hintf("run convoy-attach --native there")
	}
	request.Command = slices.Concat([]string{definition.Config.Command}, definition.Config.Args, args, definition.NativeArgs(session.ID))
	request.Runtime = runtime.NewPlainCommand(request.Command)
	request.Runtime.Config.Env = definition.Config.Env
	request.Runtime.Config.UnsetEnv = definition.Config.UnsetEnv
	request.Thread = thread.Thread
	request.Scope = thread.ID
	request.IfBusy = supervise.IfBusyReplace // A warm agent process may still be exiting.
	request.Settings = record.Settings{PTY: true, TimeoutMs: -1, GraceMs: thread.Settings.GraceMs}
	request.Cwd, err = getWorkingDirectory(ctx, db, thread)
	return request, err
}

// getWorkingDirectory returns the directory in which the thread's agent runs. In a worktree that
// can be a subdirectory, which only the last run-start record names.
func getWorkingDirectory(ctx context.Context, db *store.DB, thread *store.Thread) (string, error) {
	if thread.WorktreeDir == "" {
		return thread.Cwd, nil
	}
	log, err := db.NewLogReader(ctx, store.LogQuery{
		Thread: thread.ID,
		All:    true,
		Kinds:  []string{record.KindRunStart},
		Last:   new(1),
	})
	if err != nil {
		return "", err
	}
	var start record.RunStart
	err = log.Read(ctx, func(entry *store.LogEntry) error {
		return record.ForEachRecord(entry.JSON, 0, func(line *record.Line) error { return line.Decode(&start) })
	})
	if start.WorktreeDir == "" {
		return thread.WorktreeDir, err
	}
	return start.Cwd, err
}

// runOnTerminal executes request on this process's terminal. Its records are not stored.
func runOnTerminal(ctx context.Context, request spawn.RunRequest) error {
	ctx, restoreTerminal, err := enterRawMode(ctx)
	if err != nil {
		return err
	}
	defer restoreTerminal()
	request.Stdin = os.Stdin
	request.ForwardWindowSize()
	recordReader, recordWriter := io.Pipe()
	runResult := make(chan error, 1)
	go func() {
		runResult <- spawn.RunOnce(ctx, request, recordWriter, spawn.Options{Database: os.Getenv("CONVOY_DB")})
		_ = recordWriter.Close()
	}()
	readErr := record.Read(record.NewLineReader(recordReader, nil), cli.PrintError, func(line *record.Line) error {
		_, err := os.Stdout.Write(line.Bytes())
		return err
	})
	_ = recordReader.CloseWithError(readErr)
	return <-runResult
}
