package record

import "strconv"

// KindStep is the kind of a Step, in the log and in listings.
const KindStep = "step"

// Types of step.
const (
	StepCommand = "command"
	StepSend    = "send"

	// These steps wait for a time or an event.
	StepSleep    = "sleep"
	StepHook     = "hook"
	StepApproval = "approval"
	StepWait     = "wait" // for another thread

	// These steps form the built-in agent's conversation.
	StepPrompt = "prompt"
	StepModel  = "model"
	StepTool   = "tool"
)

// States of a step. Only the last two are replayed.
const (
	StepRunning   = "running"
	StepWaiting   = "waiting"
	StepFailed    = "failed"
	StepCompleted = "completed"
	StepExpired   = "expired" // no answer arrived before the timeout
)

// StepStates lists every state of a step.
var StepStates = []string{StepRunning, StepWaiting, StepFailed, StepCompleted, StepExpired}

// A Step reports the state of one durable step. It includes neither arguments nor
// output, because they may contain secrets.
type Step struct {
	Head
	Message    string `json:"message"`
	Name       string `json:"name"`
	Occurrence int    `json:"occurrence"` // the 1-based index among the message's steps with this name
	Type       string `json:"type"`
	State      string `json:"state"`
	Token      string `json:"token,omitempty"` // identifies a hook or approval to convoy-answer
	Until      Time   `json:"until,omitempty"`
	DurationMs int64  `json:"durationMs,omitempty"`
	Bytes      int    `json:"bytes,omitempty"`     // the size of the output
	ErrorText  string `json:"errorText,omitempty"` // why it failed
	Replayed   bool   `json:"replayed,omitempty"`  // it ended before this run, and no unretracted run reports that
}

// Path returns a name that identifies the step within its message: NAME or NAME#OCCURRENCE.
func (s *Step) Path() string {
	if s.Occurrence > 1 {
		return s.Name + "#" + strconv.Itoa(s.Occurrence)
	}
	return s.Name
}

// RunDBVariable is set, possibly to "", in a run that can use durable steps. It is separate
// from CONVOY_DB, which a script may have a reason to change.
const RunDBVariable = "CONVOY_RUN_DB"
