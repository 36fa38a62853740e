package edit

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestTitleFollowsFirstPrompt(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("lint")
	fixture.Run(&command{}, "lint", "make lint", "--priority", "3").AssertSuccess().AssertField("title", "make lint").AssertField("priority", "3")
	fixture.QueueScript("lint")
	fixture.Run(&command{}, "lint", "make test").AssertSuccess().AssertField("title", "make lint")
}

func TestInvalidEditsAreRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("lint")
	fixture.Run(&command{}, "lint", " ").AssertExit(exitcode.Usage, "empty")
	fixture.Run(&command{}, "l*", "true").AssertExit(exitcode.Usage, "glob")
	fixture.Run(&command{}, "lint", "--needs", "lint").AssertExit(exitcode.Usage, "itself")
	fixture.Run(&command{}, "lint", "-C", "/missing").AssertExit(exitcode.Usage, "/missing")
	run := fixture.StartRun("lint")
	fixture.Run(&command{}, "lint", "true").AssertExit(exitcode.Conflict, "running")
	fixture.EndRun(run, record.Succeeded)
	fixture.Run(&command{}, "lint", "true").AssertExit(exitcode.NoResult, "no queued message")
}
