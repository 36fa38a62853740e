package transcript

// This file handles the durable steps and requests of scripts.

import (
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// handleStep adds a notice for a script's step. It skips approvals and the built-in agent's steps,
// which have their own events, and a step without a run, which is shown by the next run that
// reaches it.
func (c *Builder) handleStep(s *record.Step) {
	name := s.Path()
	switch s.Type {
	case record.StepCommand:
		name = "step " + name
	case record.StepSend, record.StepSleep, record.StepHook, record.StepWait:
	default:
		return
	}
	p := &Part{Type: PartNotice, State: StateDone, Code: record.KindStep, Text: name + ": " + formatStepState(s)}
	if s.State == record.StepFailed || s.State == record.StepExpired {
		p.Type = PartWarning
	}
	// A running step is not shown, because the notice for its end is sufficient.
	if s.Run == "" || s.State == record.StepRunning {
		return
	}
	if m := c.getRunMessage(s.Head); !m.ended {
		c.addPart(m, p)
	}
}

// DescribeWait returns what s is waiting for, or "" if s is not waiting.
func DescribeWait(s *record.Step) string {
	if s.State != record.StepWaiting {
		return ""
	}
	condition := ""
	switch s.Type {
	case record.StepHook:
		condition = "for convoy-answer " + s.Token + " TEXT"
	case record.StepApproval:
		condition = "for convoy-answer " + s.Token + " allow|deny"
	}
	if s.Until != 0 {
		condition = textutil.JoinNonEmpty(", ", condition, "until "+formatTimestamp(s.Until))
	}
	return textutil.JoinNonEmpty(" ", "waits", condition)
}

func formatStepState(s *record.Step) string {
	switch {
	case s.State == record.StepWaiting:
		return DescribeWait(s)
	case s.State == record.StepExpired:
		return "timed out"
	case s.State != record.StepCompleted:
		return textutil.JoinNonEmpty(": ", s.State, s.ErrorText)
	case s.Type == record.StepHook:
		return "answered"
	case s.Replayed:
		return "done earlier"
	case s.Type == record.StepCommand:
		return "done in " + FormatDuration(record.DurationFromMs(s.DurationMs))
	}
	return "done"
}

// A durableRequest is an open request that outlasts its run. Its answer has no run ID.
type durableRequest struct {
	message *Message
	part    *Part
}

// resolveDurableRequest applies e if it answers a durable request, and reports whether it does.
func (c *Builder) resolveDurableRequest(e *record.Event) bool {
	if e.Kind != record.KindApprovalResolved || !e.Durable {
		return false
	}
	if a, ok := c.durableRequests[e.ApprovalID]; ok {
		a.part.State = StateDone
		a.part.Verdict = e.Verdict
		a.part.Reason = e.Text
		c.recordUpdate(a.message, a.part, "")
		delete(c.durableRequests, e.ApprovalID)
	}
	return true
}
