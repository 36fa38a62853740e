package spawn

// This file has the steps that prepare and finalize a run's worktree.
//
// A run in a worktree is a sequence of processes: git, the setup, the agent, and git again.
// Each locks the thread's scope only while it runs. To keep another attempt from starting
// between two of them, one more process holds the worktree's lock for the whole sequence. That
// process has a supervisor and the lease's deadline, so a stopped spawn cannot keep the lock.

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// gitTimeout limits one git command, whose filters may wait for the network.
const gitTimeout = 30 * time.Minute

// maxReportedFiles limits the withheld files that a run-end lists.
const maxReportedFiles = 1000

// lockWorktree starts the process that holds the worktree's lock, and waits until it has the lock.
func (r *run) lockWorktree() (err error) {
	// A warm process never matches an order with a worktree, so this only terminates the
	// thread's warm process, if any, and waits until it has released the thread's scope.
	r.acquireWarmProcess()
	if r.hasEnded() {
		return errRunEnded
	}
	args := []string{"/bin/sh", "-c", "read end", "convoy-worktree"}
	r.lockHolder, err = r.startProcess(buildSubprocessCommand(args, nil, worktree.GetLockScope(r.Scope)), nil)
	if err != nil {
		return err
	}
	for !r.lockHolder.started {
		if r.lockHolder.exit != nil {
			return r.handleAbnormalExit("sh", r.lockHolder.exit)
		}
		if r.hasEnded() {
			return errRunEnded
		}
		r.handleNextEvent(nil)
	}
	return nil
}

// isWorktreeLockLost reports whether the holder of the worktree's lock has exited. It first
// handles that process's pending events, which the event loop may not have selected yet.
func (r *run) isWorktreeLockLost() bool {
	if r.lockHolder == nil {
		return false
	}
	for len(r.lockHolder.Events) > 0 {
		r.lockHolder.handleEvent(<-r.lockHolder.Events)
	}
	return r.lockHolder.exit != nil
}

// prepareWorktree creates or recovers the worktree, and moves the run's directory into it.
func (r *run) prepareWorktree() error {
	tree, cwd, err := worktree.Open(r.runWorktreeCommand, &r.Order)
	if err != nil {
		return err
	}
	r.tree = tree
	r.markWorktreeSandboxed()
	tree.SetUpstreamBranches(r.Worktree, r.SourceBranch)
	r.Cwd = cwd
	r.start.Cwd = cwd
	r.start.Checkout = record.Checkout{Branch: tree.Branch, WorktreeDir: tree.Dir}
	return tree.Prepare(cwd)
}

// beginWorktreeJob records whether the changes that follow are a turn's or a check's.
func (r *run) beginWorktreeJob() error {
	job := worktree.JobTurn
	if !policy.IsAgent(r.GetPhase()) {
		job = worktree.JobCheck
	}
	err := r.tree.BeginJob(job)
	r.jobBegun = err == nil
	return err
}

// finalizeWorktree commits a turn's changes or reverts a check's, and then measures the branch.
func (r *run) finalizeWorktree() {
	if r.tree == nil {
		return
	}
	var finishErr, measureErr error
	if r.jobBegun {
		finishErr = r.tree.FinishJob(r.buildCommitMessage())
	}
	r.end.BranchState, measureErr = r.tree.MeasureBranch()
	if !r.jobBegun {
		return
	}
	if policy.IsAgent(r.GetPhase()) {
		paths := r.tree.GetWithheldFiles()
		for _, path := range paths[:min(len(paths), maxReportedFiles)] {
			r.end.WithheldFiles = append(r.end.WithheldFiles, strings.ToValidUTF8(path, "\uFFFD"))
		}
	}
	if err := cmp.Or(finishErr, measureErr); err != nil {
		r.end.CommitError = newCommitFailure(r.start.Branch, err)
		r.emitSetupOutput([]byte(r.end.CommitError.Message + "\n"))
	}
}

// unlockWorktree terminates the holder of the worktree's lock, and waits until it is gone.
func (r *run) unlockWorktree() {
	if r.lockHolder == nil {
		return
	}
	r.lockHolder.Terminate(supervise.TerminationCause{Reason: record.ReasonExit}, 0, r.lease.forcedGracePeriod)
	r.waitForExit(r.lockHolder)
}

// runWorktreeCommand is the run's worktree.Runner.
func (r *run) runWorktreeCommand(call worktree.Command) ([]byte, error) {
	program := call.Args[0]
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, exitcode.NotFound.Errorf("%s: command not found", program).Hintf("--worktree needs it on the worker's PATH")
	}
	command := buildSubprocessCommand(call.Args, call.Env, cmp.Or(call.LockScope, r.Scope))
	command.Path = path
	output := map[string][]byte{}
	exit, err := r.runSubprocess(subprocess{
		command: command,
		stdin:   call.Stdin,
		timeout: gitTimeout,
		onOutput: func(stream string, data []byte) {
			if stream == record.Stdout && call.Stdout != nil {
				_, _ = call.Stdout.Write(data) // it cannot fail
				return
			}
			output[stream] = append(output[stream], data...)
		},
	})
	switch {
	case err != nil:
	case exit.Reason == record.ReasonOverallTimeout:
		err = fmt.Errorf("%s was still running after %v", program, gitTimeout)
	case exit.Reason != record.ReasonExit:
		err = r.handleAbnormalExit(program, exit)
	case exit.Status.ExitStatus() != 0:
		err = &worktree.ExitError{Stderr: string(output[record.Stderr])}
	}
	return output[record.Stdout], err
}

// buildCommitMessage returns the order's subject or the start of its prompt, with trailers that name the thread and the run.
func (r *run) buildCommitMessage() string {
	firstLine, _, _ := strings.Cut(string(record.TrimLine([]byte(cmp.Or(r.CommitSubject, r.Prompt)))), "\n")
	subject := cmp.Or(textutil.FormatOneLine(firstLine, 70), "Work")
	thread := textutil.FormatOneLine(cmp.Or(r.Thread, r.Scope), 200)
	return fmt.Sprintf("%s\n\nConvoy-Thread: %s\nConvoy-Run: %s", subject, thread, r.Run)
}

func newCommitFailure(branch string, err error) *record.Failure {
	if conflict, ok := errors.AsType[*record.Failure](err); ok && conflict.Code == record.CodeConflict {
		return conflict
	}
	if failure := findResourceFailure(err); failure != nil {
		return failure
	}
	failure := &record.Failure{
		Class:   record.ClassPermanent,
		Message: fmt.Sprintf("the changes are not all on %s: %v", branch, err),
	}
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok && commandErr.Hint != "" {
		failure.Message += "; " + commandErr.Hint
	} else if errors.Is(err, errRunEnded) {
		failure.Class = record.ClassLost
	}
	return failure
}
