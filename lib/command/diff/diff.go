// Package diff implements convoy-diff, which prints the change of a thread's branch against its base.
package diff

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

type command struct {
	Thread  []string `arg:"" optional:"" help:"Threads or globs (default: those of the records on stdin)."`
	Stat    bool     `help:"Print the number of changed lines in each file, instead of the diff."`
	Color   string   `enum:"auto,always,never" default:"auto" placeholder:"WHEN" help:"Color the output: auto (the default), always or never."`
	NoPager bool     `help:"Do not start a pager on a terminal."`
	config.DBFlags

	db          *store.DB
	printer     printer
	printedIDs  map[string]bool
	hasHeadings bool
	notices     []error // printed after the pager has exited
}

func (c *command) Run(ctx context.Context) (err error) {
	c.db, _, err = database.OpenExisting(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer c.db.Close()
	targets, resolveErr := database.ResolveTargets(ctx, c.db, c.Thread)
	c.hasHeadings = len(targets) > 1
	c.printedIDs = map[string]bool{}

	isTerminal := cli.IsTerminal(os.Stdout)
	pager := output.NewPager(ctx, isTerminal && !c.NoPager)
	useColor := c.Color == "always" || c.Color == "auto" && cli.UseColor(os.Stdout)
	c.printer = printer{
		out:            bufio.NewWriterSize(pager, 64<<10),
		useColor:       useColor,
		escapeControls: isTerminal || useColor,
		width:          cmp.Or(cli.GetTerminalWidth(os.Stdout), cli.DefaultTerminalWidth),
	}
	var writeErr error
	for _, target := range targets {
		c.notices = append(c.notices, c.printThread(ctx, target.Thread))
		if writeErr = c.printer.out.Flush(); writeErr != nil {
			break
		}
	}
	writeErr = pager.Finish(writeErr)
	return cmp.Or(database.ApplyToEach(c.notices, func(notice error) error { return notice }), writeErr, resolveErr)
}

func (c *command) printThread(ctx context.Context, name string) error {
	thread, err := c.db.GetThread(ctx, name)
	if err != nil || c.printedIDs[thread.ID] {
		return err
	}
	c.printedIDs[thread.ID] = true
	patch, err := c.loadPatch(ctx, thread)
	switch {
	case err != nil:
		return err
	case patch != nil:
		return c.printPatch(thread, patch)
	case thread.HasNoChanges() || !slices.Contains(c.Thread, name): // a glob or a listing may include threads without a branch
		return nil
	case thread.Settings.Worktree != "":
		return exitcode.NoResult.Errorf("thread %s has no branch yet", thread.Thread).Hintf("its first run creates one")
	}
	return exitcode.NoResult.Errorf("thread %s has no branch", thread.Thread).Hintf("convoy-send --worktree gives a thread one")
}

// loadPatch returns the patch of thread, or nil if it has no branch or no changes. If the stored
// patch is missing or is not of the thread's commit, the patch comes from the local branch.
func (c *command) loadPatch(ctx context.Context, thread *store.Thread) (*record.Patch, error) {
	if thread.HasNoChanges() && thread.MergedInto == "" {
		return nil, nil
	}
	stored, err := c.db.GetPatch(ctx, thread.ID)
	isCurrent := stored != nil && stored.Base == thread.Base && stored.Commit == thread.Commit
	if err != nil || isCurrent || thread.HasNoChanges() || thread.WorktreeDir == "" {
		return stored, err
	}
	local, err := worktree.DiffLocalBranch(ctx, thread.WorktreeDir, worktree.DiffOptions{MaxBytes: record.MaxPatchBytes})
	switch {
	case local != nil:
		return local, nil
	case stored != nil:
		c.notices = append(c.notices, exitcode.Failed.Errorf("thread %s: the stored patch is of commit %s, and not of %s",
			thread.Thread, stored.Commit, cmp.Or(thread.Commit, "its branch's tip")))
		return stored, nil
	case err != nil:
		return nil, exitcode.NoResult.Errorf("thread %s has no stored patch, and branch %s cannot be read: %w", thread.Thread, thread.Branch, err)
	}
	return nil, exitcode.NoResult.Errorf("thread %s has no stored patch, and its worktree %s is not on this host", thread.Thread, thread.WorktreeDir).
		Hintf("run convoy-diff on %s", thread.Host)
}

// printPatch returns an error if the diff that it prints is incomplete. git apply ignores the lines that begin with "#".
func (c *command) printPatch(thread *store.Thread, patch *record.Patch) error {
	if c.hasHeadings && len(patch.Files) > 0 {
		c.printer.printLine(yellow, "# thread "+thread.Thread)
	}
	if c.Stat {
		c.printer.printStats(patch.Files, thread.Changes)
		return nil
	}
	if patch.Redacted {
		c.printer.printLine(yellow, "# secrets in this patch are redacted")
	}
	c.printer.printDiff(patch.Diff)
	if patch.OmittedFileCount == 0 {
		return nil
	}
	summary := fmt.Sprintf("the patch is cut: it omits %s", textutil.FormatCount(patch.OmittedFileCount, "file"))
	c.printer.printLine(yellow, "# "+summary)
	for _, file := range patch.Files {
		if file.Omitted {
			c.printer.printLine(yellow, "#   "+formatPath(file.Path))
		}
	}
	return exitcode.Failed.Errorf("thread %s: %s", thread.Thread, summary).
		Hintf("in its repository, git diff %.12s %.12s prints all of it", patch.Base, patch.Commit)
}

// Main runs convoy-diff and exits.
func Main() {
	cli.Main("convoy-diff", "Print the change of each thread's branch against its base.", &command{})
}
