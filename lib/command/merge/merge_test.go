package merge

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestFailedThreadIsSkipped(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("lint", record.Failed)
	fixture.Run(&command{}, "lint").AssertExit(exitcode.Failed, "").AssertField("result", record.MergeSkipped)
}

func TestResolveExcludesDryRun(t *testing.T) {
	commandtest.New(t).Run(&command{}, "--resolve", "--dry-run").AssertExit(exitcode.Usage, "--resolve cannot be used with --dry-run")
}
