package transcript

// This file gives each phase of a message's work a heading.

import (
	"cmp"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxHeadingCommandBytes limits the command in a heading.
const maxHeadingCommandBytes = 500

// runsPhaseCommand reports whether the prompt of start is a phase's command, and not a user's message.
func runsPhaseCommand(start *record.RunStart) bool {
	return start.Checking || start.Script && isVerifyingPhase(start.GetPhase())
}

// beginPhase sets the phase of m, unless it is a turn that no other phase follows.
func (c *Builder) beginPhase(m *Message, start *record.RunStart) {
	if start.GetPhase() == record.PhaseTurn && start.Check == "" {
		return
	}
	m.Phase = record.Phase(textutil.FormatOneLine(string(start.GetPhase()), 40))
	if runsPhaseCommand(start) {
		m.Command = textutil.FormatOneLine(start.Prompt, maxHeadingCommandBytes)
	}
	c.changes = append(c.changes, Change{Type: PhaseStarted, Message: m})
}

// FormatPhaseCommand returns the command of the run's phase or, if it has none, its runtime and model.
func (m *Message) FormatPhaseCommand() string {
	return cmp.Or(m.Command, textutil.JoinNonEmpty(", ", m.Runtime, m.Model))
}
