package policy

// This file defines the merge phase. A thread in that phase has no run of its own: it waits while
// the merge queue of its target branch, an internal thread, runs the phase for a whole batch.

import (
	"cmp"
	"time"

	"convoy/lib/record"
)

// MergeRetryDelay is how long a thread with --merge waits after it was skipped.
const MergeRetryDelay = 5 * time.Minute

func hasMergeOption(input Input) bool { return input.Settings.Merge != nil }

// buildMergeOrder sets only the prompt that transcripts show. The store adds the batch.
func buildMergeOrder(order *record.Order, task Task) {
	order.Prompt = "merge onto " + GetMergeTarget(task.Settings)
}

func evaluateMergeEnd(input Input) evaluation {
	return evaluation{passed: input.End.Outcome == record.Succeeded}
}

// GetMergeTarget returns the branch onto which a message with settings is merged, or "".
func GetMergeTarget(settings record.Settings) string {
	if settings.Merge == nil {
		return settings.SourceBranch
	}
	return cmp.Or(settings.Merge.Onto, settings.SourceBranch)
}

// MergeInput is everything that DecideMerge depends on.
type MergeInput struct {
	Result   *record.MergeResult
	Settings record.Settings // of the thread's message
	Counters Counters
	IsScript bool
	// Completed says that the message is completed, and convoy-merge has named its thread.
	// Otherwise the message waits in the merge phase.
	Completed bool
	Resolve   bool // the batch has MergeOptions.Resolve
}

// DecideMerge returns what a merge result means for its thread's message. It returns false if the message stays as it is.
func DecideMerge(input MergeInput) (Decision, bool) {
	result := input.Result
	switch {
	case input.Completed && (!input.Resolve || result.Feedback == "" && !result.Unverified):
		return Decision{}, false
	case result.Result == record.MergeMerged:
		return Decision{MessageState: record.StateCompleted}, true
	case result.Unverified:
		return Decision{MessageState: record.StatePending, NextPhase: record.PhaseCheck, Counters: input.Counters}, true
	case result.Result == record.MergeSkipped:
		return Decision{
			MessageState: record.StatePending,
			Counters:     input.Counters,
			Failure:      &record.Failure{Class: record.ClassTransient, Code: record.CodeMerge, Message: result.Why},
			WaitReason:   record.WaitMerge,
			WaitDuration: MergeRetryDelay,
		}, true
	case input.Completed && input.IsScript:
		return Decision{}, false
	}
	rejected := &rejection{code: record.CodeMerge, message: result.Why, feedback: result.Feedback}
	if result.Result == record.MergeConflict {
		rejected.code = record.CodeConflict
	}
	if input.Completed {
		input.Counters = Counters{Rounds: -1} // the work had passed, so its first fix is its first round
	}
	return decideFix(Input{Settings: input.Settings, Counters: input.Counters, IsScript: input.IsScript}, rejected), true
}

// explainMergeWait explains a thread that waits in the merge phase.
func explainMergeWait(facts *ThreadFacts) string {
	if facts.Due == 0 {
		return "waits to be merged"
	}
	return facts.appendFailure("is merged again at " + facts.formatTime(facts.Due) + ", or after convoy-retry")
}
