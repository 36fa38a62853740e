package claim

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
)

func TestOnceLeasesAThreadOnlyOnce(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("build")
	fixture.Run(&command{}, "--once").AssertSuccess().AssertField("thread", "build").AssertField("follow", "false")
	fixture.Run(&command{}, "--once").AssertExit(exitcode.NoResult, "").AssertStdout("")
}

func TestWorkerFlagsAreReadFromTheEnvironment(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("build")
	t.Setenv("CONVOY_QUEUE", "other")
	fixture.Run(&command{}, "--once").AssertExit(exitcode.NoResult, "")
	t.Setenv("CONVOY_JOBS", "0")
	fixture.Run(&command{}).AssertExit(exitcode.Usage, "invalid -j value 0")
}

func TestWorkerExitsWhenTheQueueIsEmpty(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}).AssertSuccess().AssertStdout("")
}
