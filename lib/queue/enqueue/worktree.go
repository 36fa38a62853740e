package enqueue

// This file records, at sending, what a thread's worktree starts from.

import (
	"cmp"
	"context"
	"os"
	"strings"

	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// A checkout is what git has reported about one directory.
type checkout struct {
	source     *worktree.Source
	branch     string
	baseErrors map[[2]string]error // the results of ResolveBase, by its arguments
}

// A checkoutCache has the checkout of each directory, or nil for a directory that is in none.
type checkoutCache map[string]*checkout

// findCheckout returns nil if git cannot inspect dir here, because a worker may still be able to.
func (c checkoutCache) findCheckout(dir string) *checkout {
	if found, isCached := c[dir]; isCached {
		return found
	}
	c[dir] = nil
	if source, err := worktree.OpenSource(context.Background(), dir); err == nil {
		if branch, err := source.GetBranch(); err == nil {
			c[dir] = &checkout{source: source, branch: branch, baseErrors: map[[2]string]error{}}
		}
	}
	return c[dir]
}

func (c *checkout) validateBase(base, sourceBranch string) error {
	key := [2]string{base, sourceBranch}
	err, isCached := c.baseErrors[key]
	if !isCached {
		_, err = c.source.ResolveBase(base, sourceBranch)
		c.baseErrors[key] = err
	}
	return err
}

// configureWorktree sets the source branch and the repository of thread, whose settings were
// previous before this request, and validates its base.
func (c checkoutCache) configureWorktree(thread *store.ThreadConfig, previous record.Settings) error {
	settings := &thread.Settings
	if settings.Worktree == "" {
		return nil
	}
	if err := c.validateMergeTarget(thread, previous); err != nil {
		return err
	}
	if thread.HasWorktree {
		return keepBase(settings, previous)
	}
	if settings.Cwd != previous.Cwd {
		settings.SourceBranch = ""
		settings.Repository = ""
	}
	if isRemote(thread) {
		return nil
	}
	local := c.findCheckout(settings.Cwd)
	if local == nil {
		return nil
	}
	settings.Repository = local.source.CommonDir
	settings.SourceBranch = cmp.Or(settings.SourceBranch, local.branch)
	isUnchanged := settings.Worktree == previous.Worktree && settings.Cwd == previous.Cwd
	if isUnchanged || thread.MayStartFromPrerequisite(settings.Worktree) {
		return nil
	}
	return local.validateBase(settings.Worktree, settings.SourceBranch)
}

// validateMergeTarget fails if a new --merge has no branch to merge onto in a local repository.
func (c checkoutCache) validateMergeTarget(thread *store.ThreadConfig, previous record.Settings) error {
	settings := thread.Settings
	if settings.Merge == nil || settings.Merge == previous.Merge || isRemote(thread) {
		return nil
	}
	local := c.findCheckout(settings.Cwd)
	if local == nil {
		return nil
	}
	target := cmp.Or(settings.Merge.Onto, settings.SourceBranch, local.branch)
	if local.validateBase("refs/heads/"+target, "") != nil {
		return exitcode.Usage.Errorf("--merge: the repository at %s has no branch %s", settings.Cwd, textutil.FormatOneLine(target, 200)).
			Hintf("create it, or name another with --merge=BRANCH")
	}
	return nil
}

// keepBase restores the base of an existing worktree, and fails if settings name a different one.
func keepBase(settings *record.Settings, previous record.Settings) error {
	base := settings.Worktree
	currentBase := previous.Worktree
	if currentBase == record.DefaultBase && previous.SourceBranch != "" {
		currentBase = previous.SourceBranch
	}
	settings.Worktree = previous.Worktree
	if base == record.DefaultBase || strings.TrimPrefix(base, "refs/heads/") == strings.TrimPrefix(currentBase, "refs/heads/") {
		return nil
	}
	return exitcode.Usage.Errorf("--worktree=%s: the thread's worktree starts from %s, and its base cannot change",
		textutil.FormatOneLine(base, 200), textutil.FormatOneLine(currentBase, 200)).
		Hintf("send it to a new thread, or merge that base into the thread's branch")
}

// findParentWorktree returns the worktree of the run that sends the new thread, or "" if the thread
// would not run in one. sourceDir replaces the thread's directory, so that it outlives that worktree.
func findParentWorktree(thread *store.ThreadConfig, draft *store.Draft) (parentDir, sourceDir string) {
	// With draft.Worker, the sender runs the thread itself, as one command of the parent's run.
	runsInPlace := draft.Worker != nil && thread.Settings.Worktree == ""
	if !thread.IsNew || os.Getenv("CONVOY_RUN") == "" || runsInPlace || isRemote(thread) {
		return "", ""
	}
	return worktree.FindEnclosingWorktree(thread.Settings.Cwd)
}

// configureDraftWorktree is configureWorktree for a new message. A thread that a run sends from
// its worktree gets a worktree of its own on the same host, where no check can revert its work.
func (c checkoutCache) configureDraftWorktree(thread *store.ThreadConfig, previous record.Settings, draft *store.Draft) error {
	thread.Host = cmp.Or(draft.Host, thread.Host)
	parentDir, sourceDir := findParentWorktree(thread, draft)
	if parentDir == "" {
		return c.configureWorktree(thread, previous)
	}
	settings := &thread.Settings
	settings.Worktree = cmp.Or(settings.Worktree, record.DefaultBase)
	settings.ParentWorktree = parentDir
	settings.AllowEmpty = true
	draft.Host = supervise.GetHostName()
	err := c.configureWorktree(thread, previous)
	settings.Cwd = sourceDir
	return err
}

func isRemote(thread *store.ThreadConfig) bool {
	return thread.Host != "" && thread.Host != supervise.GetHostName()
}
