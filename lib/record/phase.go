package record

// A Phase is one step in the processing of a message. Each phase is an ordinary run.
// Package policy defines what each phase runs and which phase follows it.
type Phase string

// The phases.
const (
	PhaseTurn      Phase = "turn"       // the agent or script, on the user's prompt
	PhaseCheck     Phase = "check"      // the thread's --check command
	PhaseBaseCheck Phase = "base-check" // the check again, with the protected files as the base has them
	PhaseReview    Phase = "review"     // a new session of another agent, on the task and the diff
	PhaseMerge     Phase = "merge"      // the check, on the target merged with a batch of branches
	PhaseFix       Phase = "fix"        // the author's session, on the failure of another phase
)

// PhaseFields names the phase of a run in its records. Build it with policy.NewPhaseFields.
type PhaseFields struct {
	Phase    Phase `json:"phase,omitempty"`
	Checking bool  `json:"checking,omitempty"` // derived from Phase: the run is a check command
}

// GetPhase returns the phase. A record that has no "phase" key, such as one in a
// format 1 log or a manually written order, is a check or a turn according to Checking.
func (f PhaseFields) GetPhase() Phase {
	switch {
	case f.Phase != "":
		return f.Phase
	case f.Checking:
		return PhaseCheck
	}
	return PhaseTurn
}
