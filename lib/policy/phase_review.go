package policy

// This file defines the review phase, in which a new session of the --review runtime judges the
// task and the diff.

import (
	"cmp"
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// KindReview is an agent that verifies the work. It uses a model, so budgets and usage limits
// apply to it, but it has no part in the thread's sessions or answer.
const KindReview RunKind = "review"

const (
	noVerdictMessage     = "the reviewer gave no verdict"
	reviewFeedbackPrefix = "A reviewer rejected your change."

	maxFindingsBytes         = 32 << 10 // of the reviewer's answer in a fix prompt
	maxRejectionReasonLength = 500
)

// IsReview reports whether a run in phase executes the reviewer.
func IsReview(phase record.Phase) bool { return getDefinition(phase).kind == KindReview }

func hasReviewer(input Input) bool { return input.Settings.Review != "" }

func selectReviewRuntime(settings record.Settings) string { return settings.Review }

// buildReviewOrder leaves the diff to spawn, which also clears the mode for a runtime without modes.
func buildReviewOrder(order *record.Order, task Task) {
	order.Prompt = formatReviewTask(task)
	order.Model = task.Settings.ReviewModel
	order.Mode = record.ModePlan
	order.AskTimeoutMs = -1
	order.IgnoreDenials = true
	order.NoProtect = order.NoProtect || task.Settings.Runtime == record.ShellRuntime // as in buildCheckOrder
}

// ParseReview returns the verdict in a reviewer's final answer, or "" if there is none. It also
// returns the failure of the run, unless the verdict is an approval.
func ParseReview(answer string) (verdict string, failure *record.Failure) {
	failure = &record.Failure{Class: record.ClassPermanent, Code: record.CodeReview, Message: noVerdictMessage}
	switch status, reason := ParseStatusLine(answer); status {
	case StatusApproved:
		return record.ReviewApproved, nil
	case StatusRejected:
		failure.Message = cmp.Or(textutil.FormatOneLine(reason, maxRejectionReasonLength), "the reviewer gave no reason")
		return record.ReviewRejected, failure
	default:
		return "", failure
	}
}

func isMissingVerdict(failure *record.Failure) bool {
	return failure != nil && failure.Code == record.CodeReview && failure.Message == noVerdictMessage
}

// evaluateReviewEnd leaves a second missing verdict to the retry rules, for which it is permanent.
func evaluateReviewEnd(input Input) evaluation {
	end := input.End
	isApproved := end.Outcome == record.Succeeded && end.Verdict == record.ReviewApproved
	switch {
	case isApproved && input.LastCheck != nil && input.LastCheck.Commit != end.Commit: // a user has changed the branch
		return evaluation{repeatedPhase: record.PhaseCheck}
	case isApproved:
		return evaluation{approved: true}
	case end.Verdict == record.ReviewRejected && end.Error != nil:
		return evaluation{rejection: describeRejection(input)}
	case isMissingVerdict(end.Error) && !isMissingVerdict(input.LastFailure):
		return evaluation{repeatedPhase: record.PhaseReview}
	case end.Outcome == record.Succeeded: // a filter has removed the verdict from the run-end
		return evaluation{rejection: &rejection{code: record.CodeReview, message: noVerdictMessage, feedback: noVerdictMessage}}
	}
	return evaluation{}
}

// decideApproval gives a reviewer's approval the effect of a user's.
func decideApproval(input Input) Decision {
	input.Counters = Counters{Rounds: input.Counters.Rounds}
	return DecideAnswer(input, record.Verdict{Decision: record.DecisionAllow}, "")
}

// decideRepetition returns the work to phase, without a fix and without spending a round.
func decideRepetition(input Input, phase record.Phase) Decision {
	return Decision{MessageState: record.StatePending, NextPhase: phase, Counters: input.Counters, Failure: input.End.Error}
}

// describeRejection writes the fix prompt and the thread's failure message for a rejection.
func describeRejection(input Input) *rejection {
	// The status line is omitted, so that the author does not imitate it.
	answer := strings.TrimSpace(input.End.Text)
	findings := strings.TrimSpace(answer[:max(strings.LastIndexByte(answer, '\n'), 0)])
	_, reason := ParseStatusLine(answer)
	findings = textutil.JoinNonEmpty("\n\n", findings, reason)
	feedback := reviewFeedbackPrefix + " Fix what it found; the work is then verified again. Its findings:\n\n" +
		cmp.Or(truncateMiddle(textutil.StripControlCharacters(findings), maxFindingsBytes), "It gave none.")
	return &rejection{
		code:     record.CodeReview,
		message:  fmt.Sprintf("the reviewer rejected the change in round %d: %s", input.Counters.Rounds+1, input.End.Error.Message),
		feedback: feedback,
	}
}
