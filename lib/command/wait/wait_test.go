package wait

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestExitStatusReflectsTheThreads(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("build", record.Succeeded)
	fixture.CreateFinishedThread("lint", record.Failed)
	fixture.Run(&command{}, "build").AssertSuccess().AssertField("thread", "build")
	fixture.Run(&command{}).AssertExit(exitcode.Failed, "").AssertField("thread", "lint")
	fixture.Run(&command{}, "missing", "lint").AssertExit(exitcode.NoResult, "missing").AssertField("thread", "lint")
}

func TestTimeoutEndsTheWait(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("docs")
	fixture.Run(&command{}, "--timeout", "50ms", "docs").AssertExit(exitcode.Timeout, "still unfinished after 50ms")
}

func TestEmptySelectionIsNotASuccess(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.RunWithInput("\n", &command{}).AssertExit(exitcode.NoResult, "stdin names no thread")
	fixture.Run(&command{}, "--db", "missing.db").AssertExit(exitcode.NoResult, "missing.db")
}
