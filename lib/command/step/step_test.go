package step

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestRecordedStepIsReplayedWithoutRunning(t *testing.T) {
	fixture := commandtest.New(t)
	commandArgs := []string{"/bin/sh", "-c", "echo ran >>executions; echo output"}
	fixture.QueueScript("build")
	firstRun := fixture.EnterScript("build")
	fixture.Run(&command{commandArgs: commandArgs}, "compile").AssertSuccess().AssertStdout("output\n")
	fixture.EndRun(firstRun, record.Failed)
	fixture.RetryThread("build")

	fixture.EnterScript("build")
	fixture.Run(&command{commandArgs: commandArgs}, "compile").AssertSuccess().AssertStdout("output\n")
	if actual := fixture.ReadFile("executions"); actual != "ran\n" {
		t.Errorf("expected one execution, actual %q", actual)
	}
}

func TestCommandWithoutSeparatorIsRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "compile", "make").AssertExit(exitcode.Usage, "a command after --")
}
