package normalize

// This file decides the outcome of a run.

import (
	"cmp"
	"fmt"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// completeRunEnd adds the outcome, and the state that the reader collected in turn, to
// spawn's run-end.
func completeRunEnd(end *record.RunEnd, turn *adapter.Turn, stderr string) {
	end.Outcome, end.Error = decideOutcome(*end, turn.Result, stderr)
	turn.Usage.CostIncomplete = isCostIncomplete(end, turn)
	end.Text, end.Truncated = turn.GetFinalAnswer()
	if failure := findUnfinishedWork(end, turn); failure != nil {
		end.Outcome, end.Error = record.Failed, failure
	}
	applyReviewVerdict(end, &turn.Start)
	end.SessionID = turn.SessionID
	end.Billing = turn.Billing
	end.Denials = turn.Denials
	end.UsageTotal = turn.UsageTotal
	end.Usage = nil
	if turn.Usage != (record.Usage{}) {
		end.Usage = &turn.Usage
	}
	failEmptyBranch(end, turn)
	end.Stderr = ""
	if end.Outcome == record.Failed {
		end.Stderr = stderr
	}
}

// findUnfinishedWork returns why a turn that reached its end does not count as done, or nil. The
// cases are in order of precedence.
func findUnfinishedWork(end *record.RunEnd, turn *adapter.Turn) *record.Failure {
	blocked := policy.FindBlockedFailure(&turn.Start, end.Text)
	switch {
	case end.Outcome == record.Failed && end.Reason == record.ReasonExit && turn.Result != nil && end.Error == turn.Result.Error:
		return blocked // A CLI may also exit with an error status when it gives up.
	case end.Outcome != record.Succeeded:
		return nil
	case end.CommitError != nil && end.CommitError.Code == "":
		return end.CommitError
	case blocked != nil, end.CommitError != nil, turn.Start.IgnoreDenials:
		return cmp.Or(blocked, end.CommitError)
	}
	return checkUnansweredRequests(turn)
}

// decideOutcome returns the outcome of a run. end describes how its process stopped, and
// result is what the runtime reported, or nil. Only result can make the run succeed.
// The cases are in order of precedence.
func decideOutcome(end record.RunEnd, result *adapter.Result, stderr string) (string, *record.Failure) {
	switch {
	case end.Error != nil && end.Outcome == "", end.Reason == record.ReasonSpawnError:
		return record.Failed, cmp.Or(end.Error, newFailure(record.ClassPermanent, "the process could not be started"))
	case end.Error != nil && end.Error.Code == record.CodeOutsideWorktree:
		return record.Failed, end.Error
	case end.Why == record.WhySuspend:
		return record.Suspended, nil
	case result != nil && result.Outcome == record.Succeeded:
		return record.Succeeded, nil
	case end.Reason == record.ReasonLeaseLost || end.Why == record.WhyLeaseLost:
		return record.Failed, newFailure(record.ClassLost, "the lease was lost")
	case end.Reason == record.ReasonLost:
		return record.Failed, newFailure(record.ClassLost, "the run's output stopped without an end")
	case end.Why == record.WhyBudget:
		return record.Failed, newFailure(record.ClassPermanent, "the budget is spent")
	case end.Reason == record.ReasonManualCancel:
		return record.Cancelled, nil
	case end.Reason == record.ReasonOverallTimeout:
		message := fmt.Sprintf("still running at the time limit of %v (--timeout)", record.DurationFromMs(end.LimitMs))
		return record.Failed, newFailure(record.ClassPermanent, message)
	case end.Reason == record.ReasonNoOutputTimeout:
		message := fmt.Sprintf("no output for %v (--no-output-timeout)", record.DurationFromMs(end.LimitMs))
		return record.Failed, newFailure(record.ClassTransient, message)
	case result != nil:
		return result.Outcome, result.Error
	case end.Reason == record.ReasonSignal:
		return record.Failed, newFailure(record.ClassTransient, "killed by "+cmp.Or(end.Signal, "a signal"))
	case end.ExitCode != nil:
		message := fmt.Sprintf("exit status %d before the turn was finished", *end.ExitCode)
		return record.Failed, newFailure(record.ClassTransient, adapter.AppendStderr(message, stderr))
	}
	return record.Failed, newFailure(record.ClassTransient, "the output ended before the turn was finished")
}

func newFailure(class, message string) *record.Failure {
	return &record.Failure{Class: class, Message: message}
}
