package policy

// This file decides what follows the end of a run.

import (
	"cmp"
	"time"

	"convoy/lib/record"
)

// DefaultRounds is the number of rejections that make a thread dead, unless --rounds is set.
const DefaultRounds = 3

// Counters are a thread's counts of unsuccessful runs.
type Counters struct {
	Failures int // consecutive transient failures
	Losses   int // consecutive lost runs
	Rounds   int // rejections of the current messages' work

	// The first and the last failure of the provider since the thread's last success, or 0.
	FailingSince, LastFailedAt record.Time
	SessionReplaced            bool // since the thread's last success
}

// Input is everything that Decide depends on.
type Input struct {
	Phase       record.Phase
	End         *record.RunEnd  // its Error must be set if its Outcome is record.Failed
	Settings    record.Settings // of the run's first message, unfiltered
	Counters    Counters        // before this run
	LastFailure *record.Failure // the thread's failure before this run, or nil
	Budget      Budget          // including this run's usage
	LastCheck   *record.RunEnd  // of the check or base-check before a review, or nil

	IsScript        bool // the prompt is a script, which cannot act on feedback
	Started         bool // at least one record of the run was stored
	SessionDropped  bool // the run could not resume the thread's session, and the store has deleted it
	CancelRequested bool // a user asked to cancel the run
	Unclaimed       bool // the run was appended without an order, so nothing can run it again
	// HasPendingMessages says that other messages are queued in the thread. It is read only if Unclaimed is set.
	HasPendingMessages bool
	// Interactive says that a user is waiting for the run at a terminal. It is read only after
	// a failure of record.ClassRuntime.
	Interactive bool
	// Incident is read only if IsProviderFailure is true for End.
	Incident IncidentFacts

	Now    record.Time
	Jitter float64 // from 0 to 1
}

// A Decision is what follows the end of a run.
type Decision struct {
	// MessageState is the new state of the run's messages. With record.StatePending they run again.
	MessageState string
	// NextPhase is the phase of their next run, or "" if it does not change. Failed messages
	// keep it for convoy-retry.
	NextPhase record.Phase
	// Feedback is the prompt of the fix phase. It is set only if the run rejected the work.
	Feedback string
	// Request, if set, must be answered before the messages continue. DecideAnswer handles the answer.
	Request *record.Event
	// AcceptedCommit, if set, is a commit whose changes to protected files need no further base-check.
	AcceptedCommit string

	Counters   Counters
	Failure    *record.Failure // replaces the thread's failure; nil clears it
	ThreadDead bool

	// ReleaseLease makes the pending messages available to every worker. Without it, the
	// worker that has the lease continues with the next phase.
	ReleaseLease bool
	// RetractRun removes the run from transcripts, because another attempt replaces it.
	RetractRun bool

	// WaitReason says why the next run must wait for WaitDuration, or is "". record.WaitQuota
	// blocks the run's runtime on all workers, even if the thread is dead. record.WaitRuntime
	// blocks it on the run's worker. Any other reason delays only the run's messages.
	WaitReason   string
	WaitDuration time.Duration

	Outage *OutageDecision // set if the run failed in an outage of its provider
}

// An evaluation is what a run's end says about the work. The zero value says nothing, for
// example because the run was lost, and leaves the decision to the retry rules.
type evaluation struct {
	passed    bool          // the work may enter the next required phase
	rejection *rejection    // the work must be fixed
	request   *record.Event // a user must decide

	approved      bool         // a reviewer has accepted the work
	repeatedPhase record.Phase // this phase must run again
}

// A rejection describes work that did not pass a phase.
type rejection struct {
	code     string // of the thread's failure
	message  string // of the thread's failure
	feedback string // the prompt of the fix phase
}

// Decide returns what follows the end of a run. It does not modify input.
func Decide(input Input) Decision {
	result := getDefinition(input.Phase).evaluateEnd(input)
	nextPhase := findNextPhase(input)
	switch {
	case input.CancelRequested && input.End.Outcome == record.Succeeded && nextPhase != "":
		// The cancel arrived too late for this run, but unverified work must not count as completed.
		return Decision{
			MessageState: record.StateCancelled,
			Counters:     Counters{Failures: input.Counters.Failures, Losses: input.Counters.Losses},
			Failure:      input.LastFailure,
		}
	case input.CancelRequested:
		return decideByOutcome(input)
	case result.passed && nextPhase != "" && !input.Unclaimed:
		return Decision{
			MessageState: record.StatePending,
			NextPhase:    nextPhase,
			Counters:     Counters{Rounds: input.Counters.Rounds},
			Failure:      input.End.Error,
		}
	case isConflict(input.End.Error) && !input.Unclaimed:
		return decideFix(input, describeConflict(input.End.Error))
	case result.request != nil && !input.Unclaimed:
		return decideApprovalWait(input, result.request)
	case result.approved:
		return decideApproval(input)
	case result.repeatedPhase != "":
		return decideRepetition(input, result.repeatedPhase)
	case result.rejection != nil:
		return decideFix(input, result.rejection)
	}
	return decideByOutcome(input)
}

// decideFix returns rejected work to the agent or, after the last round, makes the thread dead.
func decideFix(input Input, rejected *rejection) Decision {
	decision := Decision{
		MessageState: record.StatePending,
		NextPhase:    record.PhaseFix,
		Feedback:     rejected.feedback,
		Counters:     input.Counters,
		Failure:      &record.Failure{Class: record.ClassPermanent, Code: rejected.code, Message: rejected.message},
	}
	decision.Counters.Rounds++
	if input.IsScript {
		decision.NextPhase = record.PhaseTurn // convoy-retry runs the script again
	}
	if input.IsScript || decision.Counters.Rounds >= cmp.Or(input.Settings.Rounds, DefaultRounds) {
		decision.MessageState = record.StateFailed
		decision.ThreadDead = true
	}
	return decision
}

// decideByOutcome handles a run that leads to no other phase: its messages get a final state,
// or run again in the same phase.
func decideByOutcome(input Input) Decision {
	end := input.End
	var decision Decision
	switch {
	case end.Outcome == record.Succeeded:
		decision.MessageState = record.StateCompleted
	case input.CancelRequested:
		decision.MessageState = record.StateCancelled
	case end.Outcome == record.Suspended:
		decision.MessageState = record.StatePending
	case end.Outcome == record.Cancelled && end.Why == record.WhyShutdown && !input.Unclaimed:
		decision.MessageState = record.StatePending
		decision.Counters = input.Counters
	case end.Outcome == record.Cancelled:
		decision.MessageState = record.StateCancelled
	case input.Unclaimed:
		decision.MessageState = record.StateFailed
		decision.Counters = input.Counters
	default:
		decision = decideRetry(input)
	}

	decision.Failure = end.Error
	if end.Why == record.WhyBudget {
		decision.Failure = cmp.Or(input.Budget.FindOverrun(), end.Error)
	}
	if decision.MessageState == record.StatePending {
		decision.ReleaseLease = true
		decision.RetractRun = end.Outcome != record.Suspended
	}
	if decision.MessageState == record.StateFailed {
		// The failure of a run that was only appended to a thread must not stop its queued work.
		decision.ThreadDead = !input.Unclaimed || !input.HasPendingMessages
	}
	if decision.MessageState == record.StateFailed && input.Phase == record.PhaseMerge {
		return Decision{MessageState: record.StateFailed, Failure: end.Error} // a merge queue goes on with its next message
	}
	decision.Counters.Rounds = 0
	if decision.MessageState == record.StatePending || decision.ThreadDead {
		decision.Counters.Rounds = input.Counters.Rounds
	}
	return decision
}
