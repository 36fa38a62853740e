package tail

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
)

func TestCheckpointResumesAfterPrintedEvents(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("first")
	fixture.Run(&command{}, "--checkpoint", "audit").AssertSuccess().AssertField("thread", "first")
	fixture.QueueScript("second")
	fixture.Run(&command{}, "--checkpoint", "audit").AssertSuccess().AssertField("thread", "second")
	fixture.Run(&command{}).AssertSuccess().AssertField("thread", "first", "second")
}

func TestFailedExecDoesNotAdvanceTheCheckpoint(t *testing.T) {
	fixture := commandtest.New(t)
	const copyLine = `read -r line; printf '%s\n' "$line"`
	fixture.QueueScript("build")
	fixture.Run(&command{}, "--checkpoint", "audit", "--exec", "exit 7").AssertExit(exitcode.Failed, "exit status 7")
	fixture.Run(&command{}, "--checkpoint", "audit", "--exec", copyLine).AssertSuccess().AssertField("thread", "build")
	fixture.Run(&command{}, "--checkpoint", "audit", "--exec", copyLine).AssertSuccess().AssertStdout("")
}

func TestInvalidFlagsAreRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "--last=-1").AssertExit(exitcode.Usage, "invalid -n value -1")
	fixture.Run(&command{}, "--after=-1").AssertExit(exitcode.Usage, "invalid --after value -1")
	fixture.Run(&command{}, "-f", "--before=3").AssertExit(exitcode.Usage, "-f cannot be used with --before")
	fixture.Run(&command{}, "--raw", "--after=3").AssertExit(exitcode.Usage, "raw records have no seq")
}
