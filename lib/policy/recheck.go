package policy

// This file decides when a user's command returns a message to its check.

import (
	"cmp"

	"convoy/lib/record"
)

// findFirstCheckPhase returns the phase in which the verification of work begins.
func findFirstCheckPhase() record.Phase { return ListPhases(KindCheck)[0] }

// SelectEditPhase returns the phase of a message whose settings convoy-edit has changed from
// previous to current. Work that is past its turn must pass a new check from the beginning.
func SelectEditPhase(phase record.Phase, previous, current record.Settings) record.Phase {
	if phase != record.PhaseTurn && current.Check != previous.Check {
		return findFirstCheckPhase()
	}
	return phase
}

// RecheckFacts describe a failed or cancelled message that has had a run.
type RecheckFacts struct {
	LastPhase record.Phase    // of its last run
	Failure   *record.Failure // of its thread, or nil
	Branch    record.BranchState
}

// HasWorkToCheck reports whether a check alone may complete the message. It may not if the
// message has produced nothing, or has left a conflict, because the check could pass regardless.
func HasWorkToCheck(facts RecheckFacts) bool {
	if isConflict(facts.Failure) {
		return false
	}
	if facts.LastPhase == record.PhaseTurn || IsAgent(facts.LastPhase) && facts.Branch.Commit != "" {
		return facts.Branch.Commit != "" && !facts.Branch.HasNoChanges()
	}
	return true
}

// DecideRecheck returns the phase and the counters for convoy-retry --check-only. The check counts
// as the last round, so its failure makes the thread dead instead of starting a fix.
func DecideRecheck(settings record.Settings) (record.Phase, Counters) {
	return findFirstCheckPhase(), Counters{Rounds: cmp.Or(settings.Rounds, DefaultRounds) - 1}
}
