package diff

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestThreadWithoutBranchIsAnErrorOnlyIfNamed(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("lint", record.Succeeded)
	fixture.Run(&command{}, "lint").AssertExit(exitcode.NoResult, "thread lint has no branch")
	fixture.Run(&command{}, "li*").AssertSuccess().AssertStdout("")
}
