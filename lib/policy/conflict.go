package policy

// This file returns an unresolved conflict in a worktree to the agent.

import "convoy/lib/record"

const conflictFeedbackPrefix = "Your work cannot be committed yet: "

const conflictInstructions = `.

Resolve each conflict so that the intent of both sides is kept, and remove all conflict markers. ` +
	"For a binary file, or a file that one side deleted, write the right version or delete the file; " +
	"to keep it as it is, run `git add` or `touch` on it. A merge is then concluded for you. " +
	"Finish any other git operation with `--continue` (set GIT_EDITOR=true) until `git status` shows none in progress. " +
	"If a file is meant to quote conflict markers, make it a test fixture or indent them."

func isConflict(failure *record.Failure) bool {
	return failure != nil && failure.Code == record.CodeConflict
}

// describeConflict writes the fix prompt for the failure of a run that left a conflict.
func describeConflict(failure *record.Failure) *rejection {
	return &rejection{
		code:     record.CodeConflict,
		message:  failure.Message,
		feedback: conflictFeedbackPrefix + failure.Message + conflictInstructions,
	}
}
