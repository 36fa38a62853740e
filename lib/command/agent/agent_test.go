package agent

import (
	"os"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
)

func TestDeployRollbackAndRemove(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "init", "helper").AssertExit(0, "wrote helper")
	fixture.Run(&command{}, "deploy", "helper").AssertSuccess().AssertField("agent", "helper").AssertField("version", "1")

	commandtest.RequireNoError(t, os.WriteFile("helper/instructions.md", []byte("Be brief.\n"), 0o600))
	fixture.Run(&command{}, "deploy", "helper").AssertSuccess().AssertField("version", "2")
	fixture.Run(&command{}, "rollback", "helper").AssertSuccess().AssertField("version", "1")
	fixture.Run(&command{}, "ls").AssertSuccess().AssertField("version", "1")

	fixture.Run(&command{}, "remove", "helper").AssertSuccess()
	fixture.Run(&command{}, "ls").AssertSuccess().AssertStdout("")
}

func TestTurnRejectsInputThatIsNotAJob(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.RunWithInput("hello", &command{}, "turn").AssertExit(exitcode.Usage, "cannot read a job from stdin")
}
