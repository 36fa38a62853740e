package policy

// This file decides which prefixes of a batch are checked, which are merged, and which thread is
// at fault. All effects go through MergeRepository.

import (
	"fmt"
	"slices"

	"convoy/lib/record"
)

// maxTargetMoves is how often in a row a merge starts again because another process has moved the target.
const maxTargetMoves = 20

// A MergeRepository performs the operations of a merge run on one target branch.
type MergeRepository interface {
	// ReadTarget returns the commit at which the target branch is now.
	ReadTarget() (string, error)
	// MergeCandidate merges candidate into parent, which descends from the last result of ReadTarget. It moves no branch.
	MergeCandidate(parent string, candidate *record.MergeCandidate) (MergeAttempt, error)
	// RunCheck runs a check of the batch on commit. It returns nil if the check passes.
	RunCheck(commit string, checkIndex int) (*CheckFailure, error)
	// MoveTarget moves the target to newCommit. It returns false if the target is no longer at oldCommit.
	MoveTarget(oldCommit, newCommit string) (bool, error)
	// ReportResults receives each candidate's result once, and that of a merged one after the target has moved.
	ReportResults([]record.MergeResult) error
}

// A MergeAttempt is the result of MergeCandidate.
type MergeAttempt struct {
	Commit          string   // the merge's commit, or the parent if that already contains the work; "" if it failed
	ConflictedPaths []string // of a merge that has conflicts
	Unverified      bool     // the branch has moved since it was verified
	SkipReason      string   // any other reason for a failure
}

// A CheckFailure describes a check that did not pass.
type CheckFailure struct {
	Cause  string // such as "exit status 1"
	Output string // the end of its output
}

// A mergeStep is one candidate in a chain of merges that the target does not point at yet.
type mergeStep struct {
	candidate *record.MergeCandidate
	commit    string // the end of the chain after this step
	result    record.MergeResult
}

func (s *mergeStep) isMerged() bool { return s.result.Result == record.MergeMerged }

type checkRun struct {
	commit     string
	checkIndex int
}

// A merger is the state of RunMerge.
type merger struct {
	repository MergeRepository
	batch      *record.MergeBatch
	target     string
	remaining  []*record.MergeCandidate
	results    map[string]string // the reported Result, by thread name
	// requiredChecks marks the checks of the threads that this run has merged.
	requiredChecks map[int]bool
	failures       map[checkRun]*CheckFailure // nil for a check that has passed
}

// RunMerge merges batch. The target only moves to a commit whose checks have passed. If RunMerge
// returns an error, the candidates that have no result yet are not merged.
func RunMerge(repository MergeRepository, batch *record.MergeBatch) (err error) {
	m := &merger{
		repository:     repository,
		batch:          batch,
		results:        map[string]string{},
		requiredChecks: map[int]bool{},
		failures:       map[checkRun]*CheckFailure{},
	}
	for index := range batch.Candidates {
		m.remaining = append(m.remaining, &batch.Candidates[index])
	}
	for moveCount := 0; len(m.remaining) > 0; moveCount++ {
		if moveCount > maxTargetMoves {
			return fmt.Errorf("%s has moved during each of %d checks in a row", batch.Onto, maxTargetMoves)
		}
		if m.target == "" || !batch.DryRun {
			if m.target, err = repository.ReadTarget(); err != nil {
				return err
			}
		}
		remainingCount := len(m.remaining)
		if err := m.mergeLongestPrefix(); err != nil {
			return err
		}
		if len(m.remaining) < remainingCount {
			moveCount = 0
		}
	}
	return nil
}

// mergeLongestPrefix merges the remaining candidates up to the first one that fails a check, and rejects that one.
func (m *merger) mergeLongestPrefix() error {
	steps, err := m.buildChain()
	if err != nil {
		return err
	}
	culpritIndex, failedCheck, err := m.bisectChain(steps)
	if err != nil {
		return err
	}
	if accepted, err := m.acceptSteps(steps[:culpritIndex]); err != nil || !accepted || failedCheck < 0 {
		return err
	}
	return m.rejectStep(&steps[culpritIndex], failedCheck)
}

// buildChain merges each remaining candidate into the result of the previous one.
func (m *merger) buildChain() ([]mergeStep, error) {
	steps := make([]mergeStep, len(m.remaining))
	chained := map[string]bool{}
	isUnmerged := func(name string) bool { return !chained[name] && m.results[name] != record.MergeMerged }
	commit := m.target
	for index, candidate := range m.remaining {
		attempt, err := m.repository.MergeCandidate(commit, candidate)
		if err != nil {
			return nil, err
		}
		// Work that the target already contains is merged, whatever the state of its prerequisites.
		if missing := slices.IndexFunc(candidate.Prerequisites, isUnmerged); missing >= 0 && attempt.Commit != commit {
			attempt = MergeAttempt{SkipReason: fmt.Sprintf("it needs %s, which is not merged", candidate.Prerequisites[missing])}
		}
		if attempt.Commit != "" {
			commit = attempt.Commit
			chained[candidate.Name] = true
		}
		steps[index] = mergeStep{candidate: candidate, commit: commit, result: describeMergeAttempt(m.batch, candidate, attempt)}
	}
	return steps, nil
}

// bisectChain returns the length of a prefix of steps that passes. Unless failedCheck is -1,
// the next step has failed that check twice.
func (m *merger) bisectChain(steps []mergeStep) (length, failedCheck int, err error) {
	var ends []int // the length of each prefix whose last step adds a commit
	parent := m.target
	for index, step := range steps {
		if step.commit != parent {
			ends = append(ends, index+1)
			parent = step.commit
		}
	}
	// The prefix ends[passing] passes, and ends[failing] does not. The whole chain is checked first.
	passing, failing := -1, len(ends)
	failedCheck = -1
	for probe := len(ends) - 1; failing-passing > 1; probe = (passing + failing) / 2 {
		checkIndex, err := m.findFailedCheck(steps[:ends[probe]])
		if err != nil {
			return 0, -1, err
		}
		if checkIndex < 0 {
			passing = probe
		} else {
			failing, failedCheck = probe, checkIndex
		}
	}
	if failedCheck < 0 {
		return len(steps), -1, nil
	}
	prefix := steps[:ends[failing]]
	for {
		// The failure is confirmed by a second run. If that passes, a later check may still fail.
		delete(m.failures, checkRun{prefix[len(prefix)-1].commit, failedCheck})
		checkIndex, err := m.findFailedCheck(prefix)
		switch {
		case err != nil || checkIndex < 0:
			return len(prefix), -1, err
		case checkIndex == failedCheck:
			return len(prefix) - 1, failedCheck, nil
		}
		failedCheck = checkIndex
	}
}

// findFailedCheck returns the index of the first check that the last commit of prefix fails, or -1.
// The check of a thread outside prefix may need that thread's work, so it counts only if the target passes it.
func (m *merger) findFailedCheck(prefix []mergeStep) (int, error) {
	for checkIndex := range m.batch.Checks {
		failure, err := m.runCheck(prefix[len(prefix)-1].commit, checkIndex)
		if err != nil {
			return -1, err
		}
		if failure == nil {
			continue
		}
		hasCheck := func(step mergeStep) bool {
			return step.isMerged() && slices.Contains(step.candidate.CheckIndexes, checkIndex)
		}
		if m.requiredChecks[checkIndex] || slices.ContainsFunc(prefix, hasCheck) {
			return checkIndex, nil
		}
		if targetFailure, err := m.runCheck(m.target, checkIndex); err != nil || targetFailure == nil {
			return checkIndex, err
		}
	}
	return -1, nil
}

// runCheck runs a check on commit, unless its result is known.
func (m *merger) runCheck(commit string, checkIndex int) (*CheckFailure, error) {
	if failure, known := m.failures[checkRun{commit, checkIndex}]; known {
		return failure, nil
	}
	failure, err := m.repository.RunCheck(commit, checkIndex)
	m.failures[checkRun{commit, checkIndex}] = failure
	return failure, err
}

// acceptSteps moves the target to the end of steps, and reports their results. It returns false,
// and reports nothing, if another process has moved the target.
func (m *merger) acceptSteps(steps []mergeStep) (bool, error) {
	commit := m.target
	var results []record.MergeResult
	for _, step := range steps {
		commit = step.commit
		results = append(results, step.result)
	}
	if !m.batch.DryRun {
		if moved, err := m.repository.MoveTarget(m.target, commit); err != nil || !moved {
			return false, err
		}
	}
	parent := m.target
	for _, step := range steps {
		if step.commit != parent {
			for _, checkIndex := range step.candidate.CheckIndexes {
				m.requiredChecks[checkIndex] = true
			}
		}
		parent = step.commit
	}
	m.target = commit
	return true, m.reportResults(results)
}

// rejectStep reports that step fails a check. If the target fails that check by itself, it
// instead skips the step's thread and every other that has the check.
func (m *merger) rejectStep(step *mergeStep, checkIndex int) error {
	failure := m.failures[checkRun{step.commit, checkIndex}]
	targetFailure, err := m.findTargetFailure(step.candidate, checkIndex)
	if err != nil {
		return err
	}
	if targetFailure == nil {
		return m.reportResults([]record.MergeResult{describeMergedCheckFailure(m.batch, step.candidate, checkIndex, failure)})
	}
	var results []record.MergeResult
	for _, candidate := range m.remaining {
		if candidate != step.candidate && !slices.Contains(candidate.CheckIndexes, checkIndex) {
			continue
		}
		attempt, err := m.repository.MergeCandidate(m.target, candidate)
		if err != nil {
			return err
		}
		if attempt.Commit != m.target {
			attempt = MergeAttempt{SkipReason: describeTargetFailure(m.batch, checkIndex, targetFailure)}
		}
		results = append(results, describeMergeAttempt(m.batch, candidate, attempt))
	}
	return m.reportResults(results)
}

// findTargetFailure returns how the target fails a check by itself, or nil. It ignores a check
// that tests for the work of candidate: one that fails on its base too, and passes on its branch.
func (m *merger) findTargetFailure(candidate *record.MergeCandidate, checkIndex int) (*CheckFailure, error) {
	targetFailure, err := m.runCheck(m.target, checkIndex)
	if err != nil || targetFailure == nil || m.batch.Check != "" || candidate.Base == "" {
		return targetFailure, err
	}
	if baseFailure, err := m.runCheck(candidate.Base, checkIndex); err != nil || baseFailure == nil {
		return targetFailure, err
	}
	if branchFailure, err := m.runCheck(candidate.Commit, checkIndex); err != nil || branchFailure != nil {
		return targetFailure, err
	}
	return nil, nil
}

// reportResults reports results, and removes their candidates from m.remaining.
func (m *merger) reportResults(results []record.MergeResult) error {
	resultByID := make(map[string]string, len(results))
	for _, result := range results {
		resultByID[result.ThreadID] = result.Result
	}
	m.remaining = slices.DeleteFunc(m.remaining, func(candidate *record.MergeCandidate) bool {
		result, found := resultByID[candidate.ThreadID]
		if found {
			m.results[candidate.Name] = result
		}
		return found
	})
	return m.repository.ReportResults(results)
}
