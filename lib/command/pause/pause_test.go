package pause

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestStdinIsReadOnlyForDash(t *testing.T) {
	const input = `{"kind":"thread","thread":"lint"}` + "\n"
	fixture := commandtest.New(t)
	fixture.QueueScript("lint")
	fixture.RunWithInput(input, &command{}, "--queue", "night", "--wait").AssertSuccess().AssertField("queue", "night")
	fixture.AssertThreadState("lint", record.StatePending)
	fixture.RunWithInput(input, &command{}, "-").AssertSuccess().AssertField("reason", record.WaitPaused)
}

func TestThreadsAndQueueAreAlternatives(t *testing.T) {
	commandtest.New(t).Run(&command{}, "lint", "--queue", "night").AssertExit(exitcode.Usage, "not both")
}
