// Package wait implements convoy-wait, which waits for threads to finish.
package wait

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/lib/workflow"
)

// maxUnfinishedPerPoll is how many unfinished targets one poll reads before it stops,
// so that the cost of a poll does not grow with the number of targets.
const maxUnfinishedPerPoll = 50

type command struct {
	Thread  []string         `arg:"" optional:"" help:"Threads or globs (default: those of the records on stdin, or else all that are unfinished or dead)."`
	Timeout *config.Duration `placeholder:"TIME" help:"Exit with status 124 if the threads have not finished after this long."`
	output.Format
	config.DBFlags

	db            *store.DB
	out           *record.Writer
	statusLine    output.StatusLine
	failureStatus error           // exitcode.Failed once a target has finished without succeeding
	reportedStuck map[string]bool // by name, the threads for which a blocked dependency has been reported
}

func (c *command) Run(ctx context.Context) error {
	script, err := workflow.OpenIfInRun(ctx, c.DB, cli.PrintDiagnostic)
	if err != nil {
		return err
	}
	openDatabase := database.Open
	if c.selectsAllThreads() {
		// A mistyped --db would otherwise create an empty database, and report success.
		openDatabase = database.OpenExisting
	}
	c.db, _, err = openDatabase(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer c.db.Close()
	targets, lookupErr := c.resolveTargets(ctx)
	switch {
	case script == nil:
		return c.waitForTargets(ctx, targets, lookupErr, os.Stdout)
	case lookupErr != nil:
		return lookupErr
	}
	return c.suspendScript(ctx, script, targets)
}

// selectsAllThreads reports whether neither the arguments nor stdin can name a thread.
func (c *command) selectsAllThreads() bool {
	return len(c.Thread) == 0 && database.IsStdinEmpty()
}

func (c *command) resolveTargets(ctx context.Context) ([]database.Target, error) {
	if !c.selectsAllThreads() {
		targets, err := database.ResolveTargets(ctx, c.db, c.Thread)
		if err == nil && len(targets) == 0 {
			return nil, exitcode.NoResult.Errorf("stdin names no thread").Hintf("to wait for all, add </dev/null")
		}
		return targets, err
	}
	var targets []database.Target
	seen := map[string]bool{}
	for _, filter := range []store.Filter{{Unfinished: true}, {State: record.StateDead}} {
		threads, err := c.db.ListThreads(ctx, filter)
		if err != nil {
			return nil, err
		}
		for _, thread := range threads {
			if !seen[thread.Thread] {
				seen[thread.Thread] = true
				targets = append(targets, database.Target{Thread: thread.Thread})
			}
		}
	}
	return targets, nil
}

// waitForTargets prints each target to out as it finishes. The result of resolving the targets,
// lookupErr, takes precedence over the failure of a target.
func (c *command) waitForTargets(ctx context.Context, targets []database.Target, lookupErr error, out io.Writer) error {
	if c.Timeout.ToSettingMs() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout.Duration, exitcode.Timeout.Errorf("still unfinished after %v", c.Timeout))
		defer cancel()
	}
	c.out = record.NewWriter(out)
	c.reportedStuck = map[string]bool{}
	defer c.statusLine.Set("")

	totalCount := len(targets)
	pollTargets := func() (done bool, pollErr error) {
		var firstUnfinished *store.Thread
		unfinishedCount := 0
		targets = slices.DeleteFunc(targets, func(target database.Target) bool {
			if unfinishedCount >= maxUnfinishedPerPoll || pollErr != nil {
				return false
			}
			thread, finished, err := c.pollTarget(ctx, target)
			switch {
			case err != nil && cli.GetExitStatus(err) == exitcode.NoResult:
				c.statusLine.PrintAbove(func() { cli.PrintError(err) })
				lookupErr = exitcode.NoResult
				return true
			case err != nil:
				pollErr = err
			case !finished:
				firstUnfinished = cmp.Or(firstUnfinished, thread)
				unfinishedCount++
			}
			return finished
		})
		if firstUnfinished != nil {
			finishedCount := totalCount - len(targets)
			c.statusLine.Set(fmt.Sprintf("%d of %d finished; %s: %s", finishedCount, totalCount, firstUnfinished.Thread, firstUnfinished.Why))
		}
		return len(targets) == 0, pollErr
	}
	watchCtx := cli.NotifyOnStdoutClose(cli.NotifyOnShutdown(ctx))
	watchErr := c.db.WatchTopic(watchCtx, store.QueueTopic, pollTargets)
	return cmp.Or(watchErr, c.out.Flush(), lookupErr, c.failureStatus)
}

// pollTarget returns the thread of target, and prints it if target has finished.
func (c *command) pollTarget(ctx context.Context, target database.Target) (thread *store.Thread, finished bool, err error) {
	var result store.MessageResult
	if target.Message != "" {
		result, err = c.db.GetMessageResult(ctx, target.Message)
		if err != nil {
			return nil, false, err
		}
	}
	if result.Deleted {
		thread = describeDeletedThread(target.Thread, result.Succeeded)
	} else if thread, err = c.db.GetThread(ctx, target.Thread); err != nil {
		return nil, false, err
	}
	if target.Message == "" {
		result = store.MessageResult{Done: thread.IsFinished(), Succeeded: thread.Outcome == record.Succeeded}
	}
	if !result.Done {
		c.reportIfStuck(thread)
		return thread, false, nil
	}
	if !result.Succeeded {
		c.failureStatus = exitcode.Failed
	}
	c.statusLine.PrintAbove(func() { c.printThread(thread) })
	return thread, true, nil
}

// describeDeletedThread returns the record for a message whose thread has been deleted.
func describeDeletedThread(name string, succeeded bool) *store.Thread {
	thread := &store.Thread{Kind: store.KindThread, Thread: name, State: record.StateIdle, Outcome: record.Failed, Why: "deleted"}
	if succeeded {
		thread.Outcome = record.Succeeded
	}
	return thread
}

// reportIfStuck prints one diagnostic for a thread whose dependency cannot succeed without a user's action.
func (c *command) reportIfStuck(thread *store.Thread) {
	if !thread.Stuck || c.reportedStuck[thread.Thread] {
		return
	}
	c.reportedStuck[thread.Thread] = true
	c.statusLine.PrintAbove(func() {
		cli.PrintDiagnostic("%s %s, so it waits until that is retried and succeeds", thread.Thread, thread.Why)
	})
}

func (c *command) printThread(thread *store.Thread) {
	if c.IsHumanReadable() {
		c.out.WriteLine([]byte(textutil.JoinNonEmpty(": ", thread.Thread, output.FormatThreadState(thread), thread.Why)))
	} else {
		c.out.Write(thread)
	}
	_ = c.out.Flush() // The final Flush returns the same error.
}

// Main runs convoy-wait and exits.
func Main() {
	cli.Main("convoy-wait", "Wait until threads are idle or dead, and exit 0 if all succeeded.", &command{})
}
