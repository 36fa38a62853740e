// Package policy holds the queue's decisions as pure functions: which phase follows a run,
// whether and when to retry it, and what a usage limit or a budget means for a thread. It also
// writes the prompts and the explanations that accompany them. The store gathers the inputs
// and applies the results in its transactions.
//
// To add a phase, add an entry to the table in this file and write the functions that it names.
package policy

import (
	"slices"

	"convoy/lib/record"
)

// A RunKind says what the runs of a phase execute. The "phases" tags of record.Settings name these values.
type RunKind string

// The run kinds.
const (
	// KindAgent is the thread's own agent or script. It uses the thread's session, accepts
	// steering messages, and produces the message's answer.
	KindAgent RunKind = "agent"
	// KindCheck is a command that verifies the work. It uses no model, so budgets and
	// fallback runtimes do not apply to it.
	KindCheck RunKind = "check"
)

// A phaseDefinition is all that the queue knows about one phase.
type phaseDefinition struct {
	phase record.Phase
	kind  RunKind

	// isRequired reports whether the work must pass this phase once it has passed the earlier
	// ones. It is nil for a phase that is not entered that way.
	isRequired func(Input) bool
	// selectRuntime returns the runtime that executes the phase.
	selectRuntime func(record.Settings) string
	// buildOrder sets the prompt and the files of an order whose settings are already filtered.
	buildOrder func(*record.Order, Task)
	// evaluateEnd says whether a run of the phase passed the work on, rejected it, or did neither.
	evaluateEnd func(Input) evaluation
}

// phases is the table of phases, in order. Work that passes a phase enters the next entry that
// is required, and is completed if there is none. Work that is rejected enters PhaseFix, which
// precedes every verifying phase so that all of them run again.
var phases = []phaseDefinition{
	{
		phase:         record.PhaseTurn,
		kind:          KindAgent,
		selectRuntime: selectAgentRuntime,
		buildOrder:    buildTurnOrder,
		evaluateEnd:   evaluateAgentEnd,
	},
	{
		phase:         record.PhaseFix,
		kind:          KindAgent,
		selectRuntime: selectAgentRuntime,
		buildOrder:    buildFixOrder,
		evaluateEnd:   evaluateAgentEnd,
	},
	{
		phase:         record.PhaseCheck,
		kind:          KindCheck,
		isRequired:    hasCheckCommand,
		selectRuntime: selectShellRuntime,
		buildOrder:    buildCheckOrder,
		evaluateEnd:   evaluateCheckEnd,
	},
	{
		phase:         record.PhaseBaseCheck,
		kind:          KindCheck,
		isRequired:    needsBaseCheck,
		selectRuntime: selectShellRuntime,
		buildOrder:    buildCheckOrder,
		evaluateEnd:   evaluateBaseCheckEnd,
	},
	{
		phase:         record.PhaseReview,
		kind:          KindReview,
		isRequired:    hasReviewer,
		selectRuntime: selectReviewRuntime,
		buildOrder:    buildReviewOrder,
		evaluateEnd:   evaluateReviewEnd,
	},
	{
		phase:         record.PhaseMerge,
		kind:          KindCheck,
		isRequired:    hasMergeOption,
		selectRuntime: selectShellRuntime,
		buildOrder:    buildMergeOrder,
		evaluateEnd:   evaluateMergeEnd,
	},
}

// findPhaseIndex returns the index of phase in the table. An unknown phase, which only a
// hand-written record can name, is treated as a turn.
func findPhaseIndex(phase record.Phase) int {
	index := slices.IndexFunc(phases, func(definition phaseDefinition) bool { return definition.phase == phase })
	return max(index, 0)
}

func getDefinition(phase record.Phase) *phaseDefinition { return &phases[findPhaseIndex(phase)] }

// findNextPhase returns the phase that follows when input.Phase passes, or "" if the work is then complete.
func findNextPhase(input Input) record.Phase {
	for _, definition := range phases[findPhaseIndex(input.Phase)+1:] {
		if definition.isRequired != nil && definition.isRequired(input) {
			return definition.phase
		}
	}
	return ""
}

// IsCheck reports whether a run in phase executes a check command, and not an agent or the user's script.
func IsCheck(phase record.Phase) bool { return getDefinition(phase).kind == KindCheck }

// IsAgent reports whether a run in phase executes the thread's own agent or script.
func IsAgent(phase record.Phase) bool { return getDefinition(phase).kind == KindAgent }

// ListPhases returns the phases whose runs are of the given kind.
func ListPhases(kind RunKind) []record.Phase {
	var matches []record.Phase
	for _, definition := range phases {
		if definition.kind == kind {
			matches = append(matches, definition.phase)
		}
	}
	return matches
}

// NewPhaseFields returns the fields that name phase in a record.
func NewPhaseFields(phase record.Phase) record.PhaseFields {
	return record.PhaseFields{Phase: phase, Checking: IsCheck(phase)}
}

// SelectRuntime returns the runtime that executes phase for a message with the given settings.
func SelectRuntime(phase record.Phase, settings record.Settings) string {
	return getDefinition(phase).selectRuntime(settings)
}
