package transcript

// This file tells the runs that produce an answer from those that verify it.

import (
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A threadResult is a thread's last run, and the last run before it that produced an answer.
type threadResult struct {
	last, earlierAnswer *answer

	approvalID string // of the request about the work of the last run, or ""
	decision   string // on that request; "" while it is open

	needsMerge bool         // the message of the last run has --merge
	merge      record.Merge // the last result since that run
}

// isVerifyingPhase reports whether the runs of phase verify an answer. Unlike a turn or a fix, they produce none.
func isVerifyingPhase(phase record.Phase) bool {
	return phase != "" && phase != record.PhaseTurn && phase != record.PhaseFix
}

func (a *answer) isVerification() bool { return isVerifyingPhase(a.phase) }

// isAgentAnswer reports whether a is known to come from an agent, and not from a script.
func (a *answer) isAgentAnswer() bool { return a != nil && a.run.Runtime != "" && !a.run.Script }

// findAnswer returns the last turn or fix, or nil if the input has none.
func (t *threadResult) findAnswer() *answer {
	if t.last != nil && !t.last.isVerification() {
		return t.last
	}
	return t.earlierAnswer
}

func (t *threadResult) startRun(m *Message) {
	*t = threadResult{last: &answer{run: m}, earlierAnswer: t.findAnswer()}
}

// trackVerification notes what line says about the phase of the last run, or about the approval of its work.
func (t *threadResult) trackVerification(line *record.Line) {
	var fields struct {
		record.PhaseFields
		Unchecked       bool     `json:"unchecked"`
		Unreviewed      bool     `json:"unreviewed"`
		Unmerged        bool     `json:"unmerged"`
		UnacceptedFiles []string `json:"unacceptedFiles"`
	}
	var event record.Event
	switch line.Kind {
	case record.KindRunStart, record.KindRunEnd:
		if line.Run == t.last.run.ID && line.Decode(&fields) == nil {
			t.last.phase = fields.GetPhase()
			t.needsMerge = fields.Unmerged
			needsBaseCheck := t.last.phase == record.PhaseCheck && len(fields.UnacceptedFiles) > 0 && t.earlierAnswer.isAgentAnswer()
			t.last.unchecked = needsBaseCheck || fields.Unreviewed || fields.Unchecked && !t.last.isVerification()
		}
	case record.KindMerge:
		if t.merge.Result != record.MergeMerged { // a later merge onto another branch does not undo it
			_ = line.Decode(&t.merge) // a malformed record is no merge
		}
	case record.KindApprovalRequest:
		if line.Decode(&event) == nil && event.Type == record.RequestChanges {
			t.approvalID = event.ApprovalID
			t.decision = ""
		}
	case record.KindApprovalResolved:
		if line.Decode(&event) == nil && event.ApprovalID == t.approvalID {
			t.decision = event.Decision
		}
	}
}

// checkSucceeded returns an error unless the work has passed all its phases, and its entire answer is known.
func (t *threadResult) checkSucceeded() error {
	m := t.last.run
	prefix := wrapNonEmpty("thread ", m.Thread, ": ")
	runName, phaseName := "run", ""
	if t.last.isVerification() {
		runName = string(t.last.phase)
		phaseName = runName
	}
	isAccepted := t.approvalID != "" && t.decision != "" && t.decision != record.DecisionDeny
	switch {
	case isAccepted:
	case t.approvalID != "":
		return exitcode.Failed.Errorf("%sits changes have not been approved", prefix)
	case t.last.retracted:
		return exitcode.Failed.Errorf("%sthe %s was retracted and will be retried", prefix, runName)
	case m.Outcome == "":
		return exitcode.Failed.Errorf("%sthe %s has not ended", prefix, runName)
	case m.Outcome != record.Succeeded:
		outcome := textutil.JoinNonEmpty(" ", phaseName, m.Outcome)
		return exitcode.Failed.Errorf("%s%s", prefix, textutil.JoinNonEmpty(": ", outcome, m.FormatFailure()))
	case t.last.unchecked:
		return exitcode.Failed.Errorf("%sthe work has not been checked yet", prefix)
	}
	a := t.findAnswer()
	switch {
	case t.needsMerge && t.merge.Result == "":
		return exitcode.Failed.Errorf("%sthe work has not been merged yet", prefix)
	case t.needsMerge && t.merge.Result != record.MergeMerged:
		return exitcode.Failed.Errorf("%sthe work was not merged: %s", prefix, t.merge.Why)
	case a == nil:
		return exitcode.Failed.Errorf("%sthe input holds only its %s, and so no answer", prefix, phaseName)
	case a.run.Truncated || a.truncated:
		return exitcode.Failed.Errorf("%sthe input holds only part of the answer", prefix).Hintf("convoy-tail --raw has all the output")
	}
	return nil
}
