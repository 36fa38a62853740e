package retry

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestDeadThreadIsQueuedWithNewSettings(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("lint", record.Failed)
	fixture.Run(&command{}, "lint", "--queue", "night").AssertSuccess().AssertField("queue", "night")
	fixture.AssertThreadState("lint", record.StatePending)
}

func TestUnknownThreadDoesNotStopTheOthers(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("lint", record.Failed)
	fixture.Run(&command{}, "missing", "lint").AssertExit(exitcode.NoResult, "missing").AssertField("thread", "lint")
}
