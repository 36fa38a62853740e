package ls

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestListingsAndFilters(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("build", record.Succeeded)
	fixture.QueueScript("docs")

	fixture.Run(&command{}).AssertSuccess().AssertField("thread", "build", "docs")
	fixture.Run(&command{}, "--state", "Succeeded").AssertSuccess().AssertField("thread", "build")
	fixture.Run(&command{}, "messages", "--state", "pending").AssertSuccess().AssertField("thread", "docs")
	fixture.Run(&command{}, "Run").AssertSuccess().AssertField("kind", store.KindRun)
	fixture.Run(&command{}, "workers", "--state", "offline").AssertSuccess().AssertStdout("")
}

func TestUnsupportedFiltersAreRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "treads").AssertExit(exitcode.Usage, `cannot list "treads"`)
	fixture.Run(&command{}, "approvals", "--state", "dead").AssertExit(exitcode.Usage, "--state does not apply to approvals")
	fixture.Run(&command{}, "runs", "--state", "dead").AssertExit(exitcode.Usage, `runs have no state "dead"`)
	fixture.Run(&command{}, "runtimes", "-n", "1").AssertExit(exitcode.Usage, "do not apply to runtimes")
	fixture.Run(&command{}, "runs", "--search", "x").AssertExit(exitcode.Usage, "--search applies to threads")
}

func TestHealthDoesNotCreateADatabase(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "health", "--db", "missing.db").AssertExit(exitcode.NoResult, "missing.db")
}

func TestRunRowMarksAChecksRuntime(t *testing.T) {
	for phase, expected := range map[record.Phase]string{record.PhaseTurn: "codex", record.PhaseCheck: "(check)"} {
		if actual := formatRunRow(&store.Run{Runtime: "codex", Phase: phase})[3]; actual != expected {
			t.Errorf("phase %s: expected runtime %q, actual %q", phase, expected, actual)
		}
	}
}
