package answer

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestRequestCanBeAnsweredOnce(t *testing.T) {
	fixture := commandtest.New(t)
	id := fixture.RequestApproval("deploy").ApprovalID
	fixture.Run(&command{}, id, "deny", "not", "today").
		AssertSuccess().
		AssertField("decision", record.DecisionDeny).
		AssertField("text", "not today")
	fixture.Run(&command{}, id, "allow").AssertExit(exitcode.Conflict, "").AssertStdout("")
}

func TestHookAnswerIsReadFromStdin(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("deploy")
	hook := store.StepCall{Type: record.StepHook, Name: "hook ci", Token: "ci"}
	step, err := fixture.DB.BeginStep(t.Context(), fixture.StartRun("deploy"), hook)
	commandtest.RequireNoError(t, err)

	fixture.RunWithInput("green\n", &command{}, "ci", "-").AssertSuccess().AssertField("token", "ci")
	actual, err := fixture.DB.GetStepOutput(t.Context(), step.ID)
	commandtest.RequireNoError(t, err)
	if expected := "green\n"; string(actual) != expected {
		t.Errorf("expected the hook's output %q, actual %q", expected, actual)
	}
}
