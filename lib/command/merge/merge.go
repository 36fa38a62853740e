// Package merge implements convoy-merge, which queues a merge run, works it, and prints its results.
package merge

import (
	"cmp"
	"context"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

type command struct {
	Thread  []string `arg:"" optional:"" help:"Threads or globs (default: those of the records on stdin, or else all that are unmerged)."`
	Onto    string   `placeholder:"BRANCH" help:"Branch to merge onto (default: the one from which each thread was sent)."`
	Check   string   `placeholder:"CMD" help:"Check the merged tree with CMD, instead of each thread's own check."`
	Squash  bool     `help:"Add one ordinary commit for each thread, instead of a merge commit."`
	Resolve bool     `help:"Return a conflict or a failed check to the thread's agent, and merge again when its work passes."`
	DryRun  bool     `short:"n" help:"Merge and check, but change no branch and no thread."`
	Jobs    int      `short:"j" default:"1" placeholder:"N" help:"With --resolve, the number of runs at a time (default: 1)."`
	output.Format
	config.DBFlags

	db         *store.DB
	cfg        *config.Config
	statusLine output.StatusLine
	names      []string                 // of the threads that get a record, in the order of their first result
	results    map[string]*record.Merge // by thread name
}

func (c *command) Run(ctx context.Context) (err error) {
	if c.Resolve && c.DryRun {
		return exitcode.Usage.Errorf("--resolve cannot be used with --dry-run, because it changes threads")
	}
	if c.Onto != "" {
		if c.Onto, err = config.ParseBranchName("--onto", c.Onto); err != nil {
			return err
		}
	}
	c.db, c.cfg, err = database.OpenExisting(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer c.db.Close()
	threads, lookupErr := c.selectThreads(ctx)
	c.results = map[string]*record.Merge{}
	err = c.mergeThreads(cli.NotifyOnShutdown(ctx), threads)
	c.statusLine.Set("")
	printErr := c.printResults()
	return cmp.Or(err, lookupErr, printErr)
}

func (c *command) selectThreads(ctx context.Context) ([]*store.Thread, error) {
	if len(c.Thread) > 0 || !database.IsStdinEmpty() {
		threads, err := database.UpdateThreads(ctx, c.db, c.Thread, func(name string) (*store.Thread, error) { return c.db.GetThread(ctx, name) })
		if err == nil && len(threads) == 0 { // Under cron and ssh, stdin is an empty pipe.
			cli.PrintDiagnostic("stdin named no threads; to merge all that are unmerged, add </dev/null")
		}
		return threads, err
	}
	threads, err := c.db.ListThreads(ctx, store.Filter{Merge: store.Unmerged})
	if err == nil && len(threads) == 0 {
		cli.PrintDiagnostic("no thread is unmerged")
	}
	return threads, err
}

// mergeThreads sets c.results. With --resolve, a thread that was skipped is tried again after
// another has been resolved, because that may have been its prerequisite.
func (c *command) mergeThreads(ctx context.Context, threads []*store.Thread) error {
	var names []string
	for _, thread := range threads {
		target := cmp.Or(c.Onto, policy.GetMergeTarget(thread.Settings))
		if thread.Outcome == record.Succeeded && thread.Branch == "" && thread.Merge != nil && thread.MergedInto == target && target != "" {
			c.setResult(thread.Thread, record.Merge{Result: record.MergeMerged, Onto: target, Commit: thread.Merge.Commit, DryRun: c.DryRun})
		} else {
			names = append(names, thread.Thread)
		}
	}
	options := record.MergeOptions{Onto: c.Onto, Check: c.Check, Squash: c.Squash, Resolve: c.Resolve, DryRun: c.DryRun}
	for len(names) > 0 {
		requests, err := c.db.RequestMerge(ctx, names, options)
		if err != nil {
			return err
		}
		resolvedCount, err := c.processRequests(ctx, requests)
		if err = cmp.Or(err, c.skipUnreportedThreads(ctx, names)); err != nil || resolvedCount == 0 {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return c.results[name].Result != record.MergeSkipped })
	}
	return nil
}

func (c *command) setResult(name string, result record.Merge) {
	if c.results[name] == nil {
		c.names = append(c.names, name)
	}
	result.Head = record.Head{Kind: record.KindMerge, Thread: name}
	c.results[name] = &result
}

// skipUnreportedThreads gives a result to those of names that no merge run has taken.
func (c *command) skipUnreportedThreads(ctx context.Context, names []string) error {
	for _, name := range names {
		if c.results[name] != nil {
			continue
		}
		thread, err := c.db.GetThread(context.WithoutCancel(ctx), name)
		if err != nil {
			return err
		}
		why := describeUnfinishedThread(thread)
		if thread.Outcome == record.Succeeded && thread.Branch == "" {
			why = "it has no branch, because it was sent without --worktree"
		}
		onto := cmp.Or(c.Onto, policy.GetMergeTarget(thread.Settings))
		c.setResult(name, record.Merge{Result: record.MergeSkipped, Onto: onto, Why: why, DryRun: c.DryRun})
	}
	return nil
}

func describeUnfinishedThread(thread *store.Thread) string {
	return textutil.JoinNonEmpty(": ", "its state is "+output.FormatThreadState(thread), thread.Why)
}

// printResults prints each thread's last result. It returns exitcode.Failed unless all are merged.
func (c *command) printResults() error {
	var results []*record.Merge
	var status error
	for _, name := range c.names {
		results = append(results, c.results[name])
		if c.results[name].Result != record.MergeMerged {
			status = exitcode.Failed
		}
	}
	return cmp.Or(output.PrintMerges(c.Format, results), status)
}

// Main runs convoy-merge and exits.
func Main() {
	cli.Main("convoy-merge", "Merge the branches of threads that have succeeded, if the merged tree passes their checks.", &command{})
}
