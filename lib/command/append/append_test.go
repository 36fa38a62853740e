package append

import (
	"fmt"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestUnclaimedRunIsStoredInTheNamedThread(t *testing.T) {
	fixture := commandtest.New(t)
	run := record.NewID()
	start := record.RunStart{Kind: record.KindRunStart, Run: run, N: 1, Runtime: "shell", Prompt: "true"}
	end := record.RunEnd{Kind: record.KindRunEnd, Run: run, N: 2, Reason: record.ReasonExit, Outcome: record.Succeeded}
	input := fmt.Sprintf("%s\n%s\n", record.Marshal(start), record.Marshal(end))

	fixture.RunWithInput(input, &command{}, "-t", "system").
		AssertSuccess().
		AssertField("kind", record.KindRunEnd).
		AssertField("thread", "system")
	fixture.AssertThreadState("system", record.Succeeded)
}

func TestMalformedLineIsReportedWithItsNumber(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.RunWithInput("{\n", &command{}).AssertExit(exitcode.Usage, "line 1")
}
