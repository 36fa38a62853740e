package work

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestDescribeUnfinishedWork(t *testing.T) {
	fixture := commandtest.New(t)
	assertDescription := func(expected string) {
		t.Helper()
		if actual := describeUnfinishedWork(t.Context(), fixture.DB); actual != expected {
			t.Errorf("expected %q, actual %q", expected, actual)
		}
	}
	fixture.CreateFinishedThread("build", record.Succeeded)
	assertDescription("")
	fixture.QueueScript("docs")
	assertDescription("1 pending")
	fixture.CreateFinishedThread("lint", record.Failed)
	assertDescription("1 pending, 1 dead (convoy-ls shows the reasons)")
}

func TestInvalidFlagsAreRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "-j", "1001").AssertExit(exitcode.Usage, "invalid -j value 1001")
	fixture.Run(&command{}, "--lease", "1ms").AssertExit(exitcode.Usage, "invalid --lease value 1ms")
	fixture.Run(&command{}, "--max-quota", "0.5").AssertExit(exitcode.Usage, "invalid --max-quota value 0.5")
	fixture.Run(&command{}, "--max-quota", "NaN").AssertExit(exitcode.Usage, "invalid --max-quota value NaN")
}
