package spawn

// This file is the step that merges a batch of branches. policy.RunMerge makes the decisions,
// and worktree.Merger runs git.

import (
	"errors"
	"fmt"
	"slices"

	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// checkTailBytes is how much of a check's last output is kept for its failure.
const checkTailBytes = 16 << 10

// A mergeRun is the policy.MergeRepository of a run.
type mergeRun struct {
	*worktree.Merger
	run        *run
	reported   map[string]bool // by thread ID
	checkCount int
	// The worker's own sandbox paths, to which each check adds its thread's.
	workerReadPaths, workerWritePaths []string
}

// runMerge merges the order's batch. An error of git or of the target's checkout is no failure
// of the run: it is the reason why the remaining candidates are skipped.
func (r *run) runMerge() (err error) {
	m := &mergeRun{run: r, reported: map[string]bool{}, workerReadPaths: r.SandboxRead, workerWritePaths: r.SandboxWrite}
	r.Sandbox = worktree.IsMergeSandboxed(&r.Order)
	r.start.Sandbox = r.Sandbox
	r.emitRunStart()
	if len(r.Batch.Candidates) > 0 {
		m.Merger, err = worktree.OpenMerger(r.runWorktreeCommand, &r.Order, r.listSecretMounts())
	}
	if err == nil {
		err = policy.RunMerge(m, r.Batch)
	}
	if err != nil && !r.hasEnded() {
		m.skipRemainingCandidates(classifySpawnError(err).Message)
	}
	r.finalizing = true
	r.tree = nil // it has no job to finish
	if m.Merger != nil {
		m.reportCleanupError(m.RemoveCheckWorktree())
	}
	r.setEnd(record.RunEnd{Reason: record.ReasonExit, ExitCode: new(0)})
	return nil
}

func (m *mergeRun) skipRemainingCandidates(why string) {
	for _, candidate := range m.run.Batch.Candidates {
		if !m.reported[candidate.ThreadID] {
			m.emitResult(policy.NewMergeResult(m.run.Batch, &candidate, record.MergeSkipped, why))
		}
	}
}

// ReportResults removes the worktrees before it emits results, so that a
// run that is killed in between is repeated.
func (m *mergeRun) ReportResults(results []record.MergeResult) error {
	// The target has moved, so a cancel must not keep the results from the database.
	m.run.finalizing = true
	defer func() { m.run.finalizing = false }()
	if !m.run.Batch.DryRun {
		m.reportCleanupError(m.RemoveMergedWorktrees(results))
	}
	m.reportCleanupError(m.RemoveCheckWorktree())
	for _, result := range results {
		m.emitResult(result)
	}
	return nil
}

// reportCleanupError emits err, if it is not nil. Such an error changes no result.
func (m *mergeRun) reportCleanupError(err error) {
	if err != nil {
		m.run.emitSetupOutput([]byte(err.Error() + "\n"))
	}
}

func (m *mergeRun) emitResult(result record.MergeResult) {
	m.reported[result.ThreadID] = true
	result.Head = m.run.allocateHead(record.KindMergeResult)
	m.run.emitRecord(&result)
}

// RunCheck runs the setup and the command of a check in a new checkout of commit.
func (m *mergeRun) RunCheck(commit string, checkIndex int) (*policy.CheckFailure, error) {
	r := m.run
	check := r.Batch.Checks[checkIndex]
	m.checkCount++
	r.emitRecord(&record.Event{
		Head:    r.allocateHead(record.KindRuntimeNotice),
		Code:    record.CodeMerge,
		Message: fmt.Sprintf("check %d, on %.7s: %s", m.checkCount, commit, textutil.FormatOneLine(check.Command, 200)),
	})
	cwd, err := m.CheckOutCommit(commit, check.Cwd)
	if err != nil {
		return nil, err
	}
	r.tree, r.Cwd, r.Setup, r.Env, r.TimeoutMs = m.Tree, cwd, check.Setup, check.Env, check.TimeoutMs
	r.SandboxRead = slices.Concat(check.SandboxRead, m.workerReadPaths)
	r.SandboxWrite = slices.Concat(check.SandboxWrite, m.workerWritePaths)
	if err := record.ValidateRestoredEnv(check.Env); err != nil {
		return nil, err
	}
	if err := r.runSetup(); err != nil {
		// The merged tree can break the setup as it can break the check.
		if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok && commandErr.Status == exitcode.Usage {
			return &policy.CheckFailure{Cause: err.Error()}, nil
		}
		return nil, err
	}
	lock, err := r.waitForCheckLock(check.Lock)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	return r.runMergedCheck(check.Command)
}

// runMergedCheck runs script as the check phase would, in the run's current directory.
func (r *run) runMergedCheck(script string) (*policy.CheckFailure, error) {
	a := newAgent(r.Order)
	defer a.releaseResources()
	job := r.buildJob(a)
	job.Prompt = script
	launch, err := r.Runtime.Launch(job)
	if err != nil {
		return nil, err
	}
	// stderr is redirected to stdout, so that the output keeps the order in which it was written.
	args := slices.Concat([]string{"/bin/sh", "-c", `exec "$0" "$@" 2>&1`, r.Runtime.Config.Command}, r.Runtime.Config.Args, launch.Args)
	command := buildSubprocessCommand(args, nil, r.Scope)
	command.Dir = r.Cwd
	command.OpenStdin = false
	command.TempDirectory = a.tempDirectory
	if r.Sandbox { // confineCommand creates the directory
		a.hasTempFiles.Store(true)
	}
	if command.Env, command.MarkerVariable, err = r.buildEnvironment(launch); err != nil {
		return nil, err
	}
	timeout := resolveDuration(r.TimeoutMs, defaultTimeout)
	exit, outputTail, err := r.runSetupCommand(command, timeout, checkTailBytes)
	if err != nil {
		return nil, err
	}
	cause, err := r.describeCheckExit(exit)
	if cause == "" {
		return nil, err
	}
	return &policy.CheckFailure{Cause: cause, Output: outputTail}, nil
}

// describeCheckExit returns why a check failed. It returns "" if the check passed, and an error if it was interrupted.
func (r *run) describeCheckExit(exit *supervise.Exit) (string, error) {
	switch {
	case exit.Reason == record.ReasonOverallTimeout:
		return fmt.Sprintf("still running at the time limit of %v (--timeout)", resolveDuration(r.TimeoutMs, defaultTimeout)), nil
	case exit.Reason == record.ReasonSignal && policy.IsCrashSignal(formatSignal(exit.Status.Signal())):
		return "killed by " + formatSignal(exit.Status.Signal()), nil
	case exit.Reason != record.ReasonExit:
		return "", r.handleAbnormalExit("the check", exit)
	case exit.Status.ExitStatus() != 0:
		return fmt.Sprintf("exit status %d", exit.Status.ExitStatus()), nil
	}
	return "", nil
}
