package send

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/store"
)

// printWarnings warns about conditions that would keep the last message from running as intended.
// The messages are already stored, so it ignores database errors.
func (c *command) printWarnings(ctx context.Context) {
	lastMessage := &c.last
	if lastMessage.Repeated {
		return
	}
	if lastMessage.Paused {
		cli.PrintDiagnostic("thread %s or its queue is paused, so the message waits for convoy-resume", lastMessage.Thread)
	}
	c.warnIfNoWorker(ctx, lastMessage)
	settings := lastMessage.Settings
	switch {
	case settings.Worktree != "" && c.Host == "" && !isInGitCheckout(settings.Cwd):
		cli.PrintDiagnostic("%s is not in a git checkout, so --worktree will fail on this machine; convoy-retry -C DIR changes it", settings.Cwd)
	case c.editsInPlace(settings) && len(c.Needs) == 0:
		c.warnIfConcurrentEdits(ctx, lastMessage)
	}
}

func (c *command) warnIfNoWorker(ctx context.Context, message *store.Message) {
	canRunMessage := func(worker *store.WorkerStatus) bool {
		return worker.AcceptsQueue(message.Queue) || (worker.Thread == message.Thread && worker.Jobs > 0)
	}
	workers, err := c.db.ListWorkers(ctx)
	if err != nil || slices.ContainsFunc(workers, canRunMessage) {
		return
	}
	workCommand := "convoy-work"
	isDelayed := func(sent sentMessage) bool { return sent.Until != 0 }
	if slices.ContainsFunc(c.sent, isDelayed) {
		workCommand += " -f"
	}
	if message.Queue == store.DefaultQueue {
		cli.PrintDiagnostic("no worker is running; start one with: %s", workCommand)
	} else {
		cli.PrintDiagnostic("no worker is running for this queue; start one with: %s --queue %s", workCommand, message.Queue)
	}
}

func (c *command) warnIfConcurrentEdits(ctx context.Context, message *store.Message) {
	directory := message.Settings.Cwd
	otherThread, _ := c.db.FindConcurrentThread(ctx, message.Thread, func(settings record.Settings) bool {
		return settings.Cwd == directory && c.editsInPlace(settings)
	})
	if otherThread != "" {
		cli.PrintDiagnostic("%s and %s may edit %s at the same time; --worktree gives a thread its own copy", otherThread, message.Thread, directory)
	}
}

// isInGitCheckout reports whether directory or one of its ancestors contains .git.
func isInGitCheckout(directory string) bool {
	if resolved, err := filepath.EvalSymlinks(directory); err == nil {
		directory = resolved
	}
	if _, err := os.Lstat(filepath.Join(directory, ".git")); err == nil {
		return true
	}
	parent := filepath.Dir(directory)
	return parent != directory && isInGitCheckout(parent)
}

// editsInPlace reports whether an agent with settings may modify files in settings.Cwd, and not in a worktree.
func (c *command) editsInPlace(settings record.Settings) bool {
	definition, err := runtime.Find(settings.Runtime, c.cfg.Runtimes)
	if err != nil {
		return false
	}
	isCodingAgent := len(definition.Capabilities.Modes) > 0 && !definition.Bundled
	return isCodingAgent && settings.Mode != record.ModePlan && settings.Worktree == ""
}
