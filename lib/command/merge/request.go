package merge

// This file works one message of a merge queue, and follows it until its threads have a final result.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/claim"
	"convoy/lib/pipeline/worker"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/store"
)

// processRequests processes requests in order, and cancels the unfinished ones after an error or
// a signal. It returns the number of threads that were merged after a fix.
func (c *command) processRequests(ctx context.Context, requests []*store.MergeRequest) (resolvedCount int, err error) {
	for _, request := range requests {
		if err == nil {
			err = c.runWithWorker(ctx, request, func(ctx context.Context) error {
				rejected, err := c.watchRequest(ctx, request)
				if err != nil || !c.Resolve {
					return err
				}
				mergedCount, err := c.watchFixes(ctx, rejected)
				resolvedCount += mergedCount
				return err
			})
		}
		if err != nil {
			_ = c.db.CancelMessage(context.WithoutCancel(ctx), request.Queue, request.Message) // err is the more useful error
		}
	}
	return resolvedCount, err
}

// runWithWorker calls watch while a worker runs the queue of request and the fixes that it asks
// for. It starts no worker if the repository is on another host.
func (c *command) runWithWorker(ctx context.Context, request *store.MergeRequest, watch func(context.Context) error) error {
	if request.Host != supervise.GetHostName() {
		cli.PrintDiagnostic("the repository is on %s, so a worker there does the merge", request.Host)
		return watch(ctx)
	}
	nullDevice, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer nullDevice.Close()
	claimer, err := claim.New(ctx, c.db, c.cfg, claim.Flags{Follow: true, Jobs: c.Jobs}, func(w *store.Worker) { w.Thread = request.Queue })
	if err != nil {
		return err
	}
	claimer.ReportError = func(err error) { c.statusLine.PrintAbove(func() { cli.PrintError(err) }) }
	workerCtx, stopWorker := context.WithCancel(context.WithoutCancel(ctx))
	watchCtx, abortWatch := context.WithCancelCause(ctx)
	workerResult := make(chan error, 1)
	go func() {
		err := worker.Run(workerCtx, claimer, c.DBFlags, nullDevice)
		abortWatch(cmp.Or(err, errors.New("the worker has stopped")))
		workerResult <- err
	}()
	err = watch(watchCtx)
	stopWorker()
	return cmp.Or(err, <-workerResult, claimer.Close())
}

// watchRequest waits until request has finished, and sets the results of its last run. It returns
// the names of the threads that this run has left out.
func (c *command) watchRequest(ctx context.Context, request *store.MergeRequest) (rejected []string, err error) {
	query := store.LogQuery{Thread: request.Queue, After: request.After, Kinds: []string{record.KindMergeResult, record.KindRuntimeNotice}}
	reader, err := c.db.NewLogReader(ctx, query)
	if err != nil {
		return nil, err
	}
	resultsByRun := map[string][]record.MergeResult{}
	var status store.MessageResult
	var runID, activity string
	handleEntry := func(entry *store.LogEntry) error {
		if entry.Kind == record.KindRuntimeNotice {
			var notice record.Event
			err := record.Unmarshal(entry.JSON, &notice)
			if notice.Code == record.CodeMerge || notice.Code == record.CodeCheckLock {
				activity = notice.Message
			}
			return err
		}
		var result record.MergeResult
		err := record.Unmarshal(entry.JSON, &result)
		resultsByRun[entry.Run] = append(resultsByRun[entry.Run], result)
		return err
	}
	watchErr := c.db.WatchTopic(ctx, store.LogTopic, func() (done bool, err error) {
		// The status is read before the log, so that no result of a finished run is missed.
		if status, err = c.db.GetMessageResult(ctx, request.Message); err != nil {
			return false, err
		}
		if runID, err = c.db.GetMessageRun(ctx, request.Message); err != nil {
			return false, err
		}
		err = reader.Read(ctx, handleEntry)
		progress := fmt.Sprintf("%d of %d finished; %s", len(resultsByRun[runID]), len(request.Threads), cmp.Or(activity, "merging"))
		if runID == "" {
			progress = "waiting for the merge queue"
		}
		c.statusLine.Set(progress)
		return status.Done, err
	})
	for _, result := range resultsByRun[runID] {
		thread, err := c.db.GetThread(context.WithoutCancel(ctx), result.ThreadID)
		if err != nil {
			return nil, err
		}
		c.setResult(thread.Thread, result.Merge)
		if result.Feedback != "" || result.Unverified {
			rejected = append(rejected, thread.Thread)
		}
	}
	switch {
	case watchErr != nil || status.Succeeded:
		return rejected, watchErr
	case status.End == nil:
		return nil, exitcode.Failed.Errorf("the merge was cancelled")
	}
	return nil, exitcode.Failed.Errorf("the merge run did not finish: %s", policy.ExplainRunEnd(status.End))
}

// watchFixes waits until each named thread is merged or cannot continue by itself, and updates its result.
func (c *command) watchFixes(ctx context.Context, names []string) (mergedCount int, err error) {
	reportedWaits := map[string]bool{}
	err = c.db.WatchTopic(ctx, store.QueueTopic, func() (done bool, pollErr error) {
		names = slices.DeleteFunc(names, func(name string) bool {
			thread, err := c.db.GetThread(ctx, name)
			if err != nil {
				pollErr = err
				return false
			}
			isWaiting := thread.State == record.StateWaiting
			isStalled := isWaiting && (thread.Asking || thread.Reason == record.WaitMerge && thread.Until != 0)
			if !thread.IsFinished() && !isStalled && thread.MergedInto == "" {
				if thread.State != record.StatePending { // its Why ignores this command's worker, and says that none is running
					c.statusLine.Set(fmt.Sprintf("resolving %s: %s", name, thread.Why))
				}
				if (thread.Asking || thread.Until != 0 || thread.Reason == record.WaitPaused) && !reportedWaits[thread.Why] {
					reportedWaits[thread.Why] = true
					c.statusLine.PrintAbove(func() { cli.PrintDiagnostic("%s: %s", name, thread.Why) })
				}
				return false
			}
			result := *cmp.Or(thread.Merge, c.results[name])
			switch {
			case result.Result == record.MergeMerged:
				mergedCount++
			case thread.Outcome == record.Succeeded:
				result.Why += "; a script cannot resolve that"
			case thread.Error == nil || thread.Error.Message != result.Why:
				result.Why += "; " + describeUnfinishedThread(thread)
			}
			c.setResult(name, result)
			return true
		})
		return len(names) == 0, pollErr
	})
	return mergedCount, err
}
