package report

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestUnknownThreadDoesNotHideTheOthers(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("lint", record.Succeeded)
	fixture.CreateFinishedThread("other", record.Succeeded)
	fixture.Run(&command{}, "--format", "json", "lint", "missing").
		AssertExit(exitcode.NoResult, `no thread "missing"`).
		AssertField("thread", "lint", "") // the last record has the totals
}

func TestInvalidSinceIsRejected(t *testing.T) {
	commandtest.New(t).Run(&command{}, "--since", "soon").AssertExit(exitcode.Usage, "--since")
}
