package await

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestInvalidFlagsAreRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}).AssertExit(exitcode.Usage, "missing --sleep, --approve or --hook")
	fixture.Run(&command{hookCommand: []string{"true"}}, "--sleep=1s").AssertExit(exitcode.Usage, "only --hook takes a command")
	fixture.Run(&command{}, "--sleep=1s", "--timeout=1s").AssertExit(exitcode.Usage, "--sleep cannot be used with --timeout")
	fixture.Run(&command{}, "--approve", " ").AssertExit(exitcode.Usage, "must not be blank")
}

func TestAnsweredHookIsReplayed(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("deploy")
	firstRun := fixture.StartRun("deploy")
	_, err := fixture.DB.BeginStep(t.Context(), firstRun, store.StepCall{Type: record.StepHook, Name: "hook ci", Token: "ci"})
	commandtest.RequireNoError(t, err)
	_, err = fixture.DB.AnswerHook(t.Context(), "ci", []byte("green"))
	commandtest.RequireNoError(t, err)
	fixture.EndRun(firstRun, record.Failed)
	fixture.RetryThread("deploy")

	fixture.EnterScript("deploy")
	fixture.Run(&command{}, "--hook", "ci").AssertSuccess().AssertStdout("green")
}
