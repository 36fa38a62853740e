package resume

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestThreadAndQueueAreResumedSeparately(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("lint")
	fixture.QueueScript("docs")
	_, err := fixture.DB.SetThreadPaused(t.Context(), "lint", true)
	commandtest.RequireNoError(t, err)
	commandtest.RequireNoError(t, fixture.DB.SetQueuePaused(t.Context(), "default", true))
	fixture.Run(&command{}, "docs").AssertSuccess().AssertField("reason", record.WaitPaused)
	fixture.Run(&command{}).AssertSuccess().AssertField("pending", "1").AssertField("waiting", "1")
	fixture.Run(&command{}, "missing", "lint").AssertExit(exitcode.NoResult, "missing").AssertField("state", record.StatePending)
}
