// Package run implements convoy-run, which queues a message, runs a worker for its thread alone, and shows the output.
package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/claim"
	"convoy/lib/pipeline/worker"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/store"
)

type command struct {
	Words    []string `arg:"" optional:"" name:"prompt" help:"Prompt to send. Without one, stdin is sent; with PROMPT -, both are. Arguments after -- are passed to the runtime."`
	Continue bool     `short:"c" help:"Continue this directory's last thread."`
	Final    bool     `help:"Print only the answer."`
	enqueue.Request
	output.Format
	config.DBFlags

	db  *store.DB
	cfg *config.Config
}

func (c *command) Run(ctx context.Context) error {
	if err := c.ReadPrompt(c.Words); err != nil {
		return err
	}
	if c.Host != "" && c.Host != supervise.GetHostName() {
		return exitcode.Usage.Errorf("convoy-run works on this host, not on %s", c.Host).
			Hintf("convoy-send --wait --host leaves it to a worker there")
	}
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	c.db = db
	c.cfg = cfg
	// The worker is registered for one thread, so the name is needed before the message is sent.
	c.Thread, err = c.resolveThreadName(ctx, cfg)
	if err != nil {
		return err
	}
	draft, err := enqueue.BuildDraft(cfg, &c.Request)
	if err != nil {
		return err
	}
	interruptCtx := cli.NotifyOnStdoutClose(cli.NotifyOnShutdown(ctx))
	restrictToThread := func(worker *store.Worker) { worker.Thread = c.Thread }
	claimer, err := claim.New(ctx, db, cfg, claim.Flags{Follow: true, Jobs: 1}, restrictToThread)
	if err != nil {
		return err
	}
	claimer.ReportError = cli.ReportError
	draft.Worker = claimer.Worker
	draft.DenyRequests = !cli.IsTerminal(os.Stdin)
	err = c.sendAndProcess(interruptCtx, claimer, draft)
	return cmp.Or(err, claimer.Close())
}

// resolveThreadName returns the name of the thread that -t or -c selects, or a new name.
func (c *command) resolveThreadName(ctx context.Context, cfg *config.Config) (string, error) {
	if c.Continue && c.Thread != "" {
		return "", exitcode.Usage.Errorf("-c cannot be used with -t: both select the thread")
	}
	if c.Continue {
		return c.findLatestThread(ctx, cfg)
	}
	thread, err := c.db.GetThread(ctx, c.Thread)
	if err != nil { // The message creates the thread.
		return cmp.Or(c.Thread, record.NewID()), nil
	}
	if thread.Pinned && cmp.Or(c.Host, thread.Host) != supervise.GetHostName() {
		return "", exitcode.Usage.Errorf("thread %s runs only on %s", thread.Thread, thread.Host).
			Hintf("convoy-send --wait leaves it to a worker there")
	}
	return thread.Thread, nil
}

// findLatestThread returns the name of the last thread of the working directory. It prefers a thread of the
// same type as the requested runtime, script or agent, so that a prompt for an agent is not run as a script.
func (c *command) findLatestThread(ctx context.Context, cfg *config.Config) (string, error) {
	directory, err := filepath.Abs(config.ExpandHome(cmp.Or(c.Cwd, cfg.ProfileDir())))
	if err != nil {
		return "", err
	}
	definition, _ := runtime.Find(c.Runtime, cfg.Runtimes) // Sending the draft reports an unknown runtime.
	for _, isScript := range []bool{definition.Capabilities.Script, !definition.Capabilities.Script} {
		name, err := c.db.FindLatestThreadInDirectory(ctx, directory, isScript)
		if err != nil || name != "" {
			return name, err
		}
	}
	return "", exitcode.NoResult.Errorf("no thread has worked in %s", directory).Hintf("omit -c to start a new thread")
}

// sendAndProcess queues draft, and runs the pipeline until that message has finished.
// Canceling interruptCtx cancels the work in the database; the pipeline continues until the run has ended.
func (c *command) sendAndProcess(interruptCtx context.Context, claimer *claim.Claimer, draft *store.Draft) error {
	ctx := context.WithoutCancel(interruptCtx)
	results, err := c.db.Send(ctx, draft)
	if err != nil {
		return err
	}
	if results[0].Err != nil {
		return results[0].Err
	}
	if results[0].Deleted {
		return reportDeletedMessage(&results[0].Message)
	}
	nullDevice, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	message := results[0].Message
	if warning := enqueue.FormatSlashCommandWarning(c.cfg, &message); warning != "" {
		cli.PrintDiagnostic("%s", warning)
	}
	if message.Paused {
		cli.PrintDiagnostic("thread %s or its queue is paused, so the message waits for convoy-resume", message.Thread)
	}
	claimer.Worker.Thread = message.Thread // With a repeated --key, the message may be in another thread.

	workerCtx, stopWorker := context.WithCancel(ctx)
	watchCtx, abortWatch := context.WithCancelCause(ctx)
	workerResult := make(chan error, 1)
	go func() {
		err := worker.Run(workerCtx, claimer, c.DBFlags, nullDevice)
		abortWatch(cmp.Or(err, errors.New("the worker has stopped")))
		workerResult <- err
	}()
	cancelOrAbort := func() {
		if err := c.cancelWork(ctx, &message, context.Cause(interruptCtx)); err != nil {
			abortWatch(err)
		}
	}
	removeInterruptHandler := context.AfterFunc(interruptCtx, cancelOrAbort)
	finished, err := c.watchMessage(watchCtx, &message)
	wasInterrupted := !removeInterruptHandler()
	if !wasInterrupted && !finished {
		cancelOrAbort()
	}
	stopWorker()
	return cmp.Or(err, <-workerResult)
}

// cancelWork cancels the whole thread if interruptCause is a signal, and otherwise only message.
func (c *command) cancelWork(ctx context.Context, message *store.Message, interruptCause error) error {
	if interruptCause == nil || errors.Is(interruptCause, exitcode.BrokenPipe) {
		return c.db.CancelMessage(ctx, message.Thread, message.Message)
	}
	_, err := database.CancelThread(ctx, c.db, message.Thread)
	return err
}

// Main runs convoy-run and exits.
func Main() {
	c := &command{}
	c.Args = cli.SplitArgs()
	cli.Main("convoy-run", "Send a prompt, run it here, and show what the agent does. Ctrl-C cancels.", c)
}
