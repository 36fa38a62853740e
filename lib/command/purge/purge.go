// Package purge implements convoy-purge, which cancels the remaining work of dead threads, or deletes threads.
package purge

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

type command struct {
	Thread    []string         `arg:"" optional:"" help:"Threads or globs (default: those of the records on stdin)."`
	Delete    bool             `help:"Remove the threads, their history and their worktrees, and reclaim the disk space."`
	Force     bool             `help:"With --delete, remove even a thread that has unmerged or uncommitted work, or that another thread depends on."`
	OlderThan *config.Duration `placeholder:"TIME" help:"Only finished threads that have not changed for this long. Without threads or stdin, it selects among all threads."`
	output.Format
	config.DBFlags

	db *store.DB
}

func (c *command) Run(ctx context.Context) error {
	if c.Force && !c.Delete {
		return exitcode.Usage.Errorf("--force requires --delete")
	}
	var err error
	c.db, _, err = database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer c.db.Close()
	if err := worktree.DeleteExpiredTrash(ctx); err != nil {
		cli.PrintDiagnostic("deleting expired trash: %v", err)
	}
	if c.OlderThan != nil && len(c.Thread) == 0 && database.IsStdinEmpty() {
		// A glob that matches nothing is an error, but an empty database is not.
		threads, err := c.db.ListThreads(ctx, store.Filter{Last: 1})
		if err != nil || len(threads) == 0 {
			return err
		}
		c.Thread = []string{"*"}
	}
	hasTargets := false
	updated, err := database.UpdateThreads(ctx, c.db, c.Thread, func(name string) (*store.Thread, error) {
		hasTargets = true
		return c.purgeThread(ctx, name)
	})
	if c.OlderThan != nil && !hasTargets && err == nil {
		// Under cron and ssh, stdin is an empty pipe even though the user piped nothing in.
		cli.PrintDiagnostic("stdin named no threads; to choose among all, add '*'")
	}
	if c.Delete && len(updated) > 0 {
		err = cmp.Or(c.db.Vacuum(ctx), err)
	}
	return cmp.Or(output.PrintThreads(c.Format, updated), err)
}

// purgeThread purges or deletes the thread called name. It returns nil if --older-than excludes it.
func (c *command) purgeThread(ctx context.Context, name string) (*store.Thread, error) {
	thread, err := c.db.GetThread(ctx, name)
	if err != nil {
		return nil, err
	}
	var minAge time.Duration
	if c.OlderThan != nil {
		minAge = c.OlderThan.Duration
		isOldEnough := thread.At <= record.TimeOf(time.Now().Add(-minAge))
		isEligible := thread.IsFinished() && (c.Delete || thread.State == record.StateDead)
		if !isOldEnough || !isEligible {
			return nil, nil
		}
	}
	if !c.Delete {
		return c.db.PurgeThread(ctx, name)
	}
	// The worktree is removed first, because only the thread records where it is.
	if thread.IsFinished() && !thread.Native {
		if err := c.removeWorktree(ctx, thread); err != nil {
			return nil, err
		}
	}
	deleted, err := c.db.DeleteThread(ctx, name, minAge)
	if err == nil {
		deleted.Why = "deleted"
	}
	return deleted, err
}

// removeWorktree removes the worktree of thread, if it has one. Without --force,
// it fails if another thread depends on thread, or if work would be lost.
func (c *command) removeWorktree(ctx context.Context, thread *store.Thread) error {
	dependent, err := c.db.FindDependentThread(ctx, thread.ID)
	if err != nil {
		return err
	}
	if dependent != "" && !c.Force {
		return exitcode.Conflict.Errorf("thread %s is kept: %s still waits for it", thread.Thread, dependent).
			Hintf("retry %s, or cancel %s", thread.Thread, dependent)
	}
	trashDir, err := worktree.Remove(ctx, thread.ID, thread.Host, thread.WorktreeDir, c.Force)
	if trashDir != "" {
		cli.PrintDiagnostic("thread %s: its ignored files and check output are kept for %d days in %s", thread.Thread, worktree.TrashDays, trashDir)
	}
	if err != nil {
		return fmt.Errorf("thread %s is kept: %w", thread.Thread, err)
	}
	return nil
}

// Main runs convoy-purge and exits.
func Main() {
	cli.Main("convoy-purge", "Cancel the remaining work of dead threads. Their history is kept unless you pass --delete.", &command{})
}
