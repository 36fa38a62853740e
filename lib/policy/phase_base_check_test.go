package policy

import (
	"testing"

	"convoy/lib/record"
)

func newBaseCheckInput(phase record.Phase, failureClass string) Input {
	end := &record.RunEnd{Outcome: record.Succeeded, Commit: "abc", UnacceptedFiles: []string{"a_test.go"}}
	if failureClass != "" {
		end.Outcome = record.Failed
		end.Error = &record.Failure{Class: failureClass}
	}
	return Input{Phase: phase, End: end, Settings: record.Settings{Check: "go test"}}
}

func TestBaseCheckDecisions(t *testing.T) {
	failed := newBaseCheckInput(record.PhaseBaseCheck, record.ClassPermanent)
	for name, test := range map[string]struct {
		decision   Decision
		state      string
		nextPhase  record.Phase
		hasRequest bool
	}{
		"check passed": {Decide(newBaseCheckInput(record.PhaseCheck, "")), record.StatePending, record.PhaseBaseCheck, false},
		"passed":       {Decide(newBaseCheckInput(record.PhaseBaseCheck, "")), record.StateCompleted, "", false},
		"lost":         {Decide(newBaseCheckInput(record.PhaseBaseCheck, record.ClassLost)), record.StatePending, "", false},
		"failed":       {Decide(failed), record.StatePending, "", true},
		"allowed":      {DecideAnswer(failed, record.Verdict{Decision: record.DecisionAllow}, ""), record.StateCompleted, "", false},
		"denied":       {DecideAnswer(failed, record.Verdict{Decision: record.DecisionDeny}, ""), record.StatePending, record.PhaseFix, false},
	} {
		actual := test.decision
		if actual.MessageState != test.state || actual.NextPhase != test.nextPhase || (actual.Request != nil) != test.hasRequest {
			t.Errorf("%s: expected state %s, phase %q and request %v, actual %+v", name, test.state, test.nextPhase, test.hasRequest, actual)
		}
		if isAccepted := actual.AcceptedCommit != ""; isAccepted != (name == "allowed") {
			t.Errorf("%s: expected only an allow to accept the commit, actual %q", name, actual.AcceptedCommit)
		}
	}
}
