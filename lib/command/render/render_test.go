package render

import (
	"fmt"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestFinalPrintsOnlyTheAnswer(t *testing.T) {
	fixture := commandtest.New(t)
	run := record.NewID()
	start := record.RunStart{Kind: record.KindRunStart, Run: run, N: 1}
	end := record.RunEnd{Kind: record.KindRunEnd, Run: run, N: 2, Outcome: record.Succeeded, Text: "done"}
	input := fmt.Sprintf("%s\n%s\n", record.Marshal(start), record.Marshal(end))

	fixture.RunWithInput(input, &command{}, "--final").AssertSuccess().AssertStdout("done")
	fixture.RunWithInput(input, &command{}, "--final", "--format", "markdown").AssertExit(exitcode.Usage, "--format markdown")
}
