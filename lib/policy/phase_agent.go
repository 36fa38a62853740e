package policy

// This file defines the turn and fix phases, which run the thread's own agent or script.

import (
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

func selectAgentRuntime(settings record.Settings) string { return settings.Runtime }

func buildTurnOrder(order *record.Order, task Task) {
	order.Prompt = task.Prompt
	order.Files = task.Files
}

// buildFixOrder sends only the feedback, because the session already has the prompt and the files.
func buildFixOrder(order *record.Order, task Task) {
	order.Prompt = task.Feedback
	if order.Worktree != "" {
		order.CommitSubject = buildFixSubject(task)
	}
}

// buildFixSubject says what a fix round is for, followed by the start of the task's prompt.
func buildFixSubject(task Task) string {
	purpose := "Fix after feedback"
	switch {
	case strings.HasPrefix(task.Feedback, conflictFeedbackPrefix), strings.HasPrefix(task.Feedback, mergeConflictFeedbackPrefix):
		purpose = "Fix the conflict"
	case strings.HasPrefix(task.Feedback, "The check "):
		purpose = "Fix the failed check"
	case strings.HasPrefix(task.Feedback, reviewFeedbackPrefix):
		purpose = "Fix the findings of the review"
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(task.Prompt), "\n")
	return textutil.JoinNonEmpty(": ", purpose, textutil.FormatOneLine(firstLine, 70))
}

// ExpectsChanges reports whether a message fails if its branch does not differ from its base.
// hasSucceeded reports whether an earlier message of the thread has, and is called only if that matters.
func ExpectsChanges(settings record.Settings, isScript bool, hasSucceeded func() bool) bool {
	return settings.Worktree != "" && !settings.AllowEmpty && settings.Mode != record.ModePlan && !isScript && !hasSucceeded()
}

// evaluateAgentEnd also passes a run that failed only because a request was denied. The agent
// may have completed the work in another way, and the next phase determines whether it has.
func evaluateAgentEnd(input Input) evaluation {
	return evaluation{passed: input.End.Outcome == record.Succeeded || isDenial(input.End.Error)}
}

func isDenial(failure *record.Failure) bool {
	return failure != nil && failure.Code == record.CodeDenied
}
