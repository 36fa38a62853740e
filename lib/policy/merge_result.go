package policy

// This file writes the result of each candidate of a merge run, with the prompt of its fix.

import (
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// The number of conflicted paths that a result's "why" and a fix prompt name.
const (
	maxExplainedMergePaths = 5
	maxPromptedMergePaths  = 100
)

const mergeConflictFeedbackPrefix = "Your work conflicts with the branch "

const unverifiedBranchSuffix = " has moved since it was verified; --resolve verifies it again"

// NewMergeResult returns the result of candidate in batch.
func NewMergeResult(batch *record.MergeBatch, candidate *record.MergeCandidate, result, why string) record.MergeResult {
	return record.MergeResult{
		Merge:        record.Merge{Result: result, Onto: batch.Onto, Why: why, DryRun: batch.DryRun},
		ThreadID:     candidate.ThreadID,
		BranchCommit: candidate.Commit,
	}
}

func describeMergeAttempt(batch *record.MergeBatch, candidate *record.MergeCandidate, attempt MergeAttempt) record.MergeResult {
	result := NewMergeResult(batch, candidate, record.MergeSkipped, attempt.SkipReason)
	switch {
	case attempt.Commit != "":
		result.Result = record.MergeMerged
		if !batch.DryRun {
			result.Commit = attempt.Commit
		}
	case attempt.Unverified:
		result.Unverified = true
		result.Why = "branch " + candidate.Branch + unverifiedBranchSuffix
	case attempt.SkipReason == "":
		result.Result = record.MergeConflict
		result.Why = fmt.Sprintf("it conflicts with %s in %s", batch.Onto, formatMergePaths(attempt.ConflictedPaths, maxExplainedMergePaths))
		result.Feedback = fmt.Sprintf(mergeConflictFeedbackPrefix+"%s in %s. That branch has now been merged into your working directory. "+
			"Resolve the conflicts so that the intent of both sides is kept, and remove all conflict markers. You need not commit.",
			batch.Onto, formatMergePaths(attempt.ConflictedPaths, maxPromptedMergePaths))
	}
	return result
}

func formatMergePaths(paths []string, limit int) string {
	text := textutil.FormatOneLine(strings.Join(paths[:min(len(paths), limit)], ", "), maxFeedbackBytes)
	if len(paths) > limit {
		text += fmt.Sprintf(" and %d more files", len(paths)-limit)
	}
	return text
}

func describeMergedCheckFailure(batch *record.MergeBatch, candidate *record.MergeCandidate, checkIndex int, failure *CheckFailure) record.MergeResult {
	command := batch.Checks[checkIndex].Command
	why := fmt.Sprintf("merged with %s, it fails the check `%s`: %s", batch.Onto, textutil.FormatOneLine(command, 80), failure.formatSummary())
	result := NewMergeResult(batch, candidate, record.MergeFailed, why)
	result.Feedback = fmt.Sprintf("The check `%s` fails when your work is merged with the branch %s (%s). "+
		"That branch has now been merged into your working directory. Find the cause and fix it.", command, batch.Onto, failure.Cause)
	if output := strings.TrimSpace(textutil.TailUTF8(failure.Output, maxFeedbackBytes)); output != "" {
		result.Feedback += " The end of its output:\n\n" + textutil.StripControlCharacters(output)
	}
	return result
}

func describeTargetFailure(batch *record.MergeBatch, checkIndex int, failure *CheckFailure) string {
	command := textutil.FormatOneLine(batch.Checks[checkIndex].Command, 80)
	return fmt.Sprintf("%s fails the check `%s` by itself: %s", batch.Onto, command, failure.formatSummary())
}

// formatSummary returns the cause and the last line of the output.
func (f *CheckFailure) formatSummary() string {
	output := strings.TrimSpace(f.Output)
	lastLine := output[strings.LastIndexByte(output, '\n')+1:]
	return textutil.JoinNonEmpty(": ", f.Cause, textutil.FormatOneLine(lastLine, 200))
}
