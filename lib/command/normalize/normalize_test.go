package normalize

import (
	"fmt"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestRunEndGetsAnOutcome(t *testing.T) {
	fixture := commandtest.New(t)
	for exitCode, expected := range map[int]string{0: record.Succeeded, 1: record.Failed} {
		run := record.NewID()
		start := record.RunStart{Kind: record.KindRunStart, Run: run, N: 1, Runtime: "shell", Protocol: "shell"}
		end := record.RunEnd{Kind: record.KindRunEnd, Run: run, N: 2, Reason: record.ReasonExit, ExitCode: &exitCode}
		input := fmt.Sprintf("%s\n%s\n", record.Marshal(start), record.Marshal(end))
		fixture.RunWithInput(input, &command{}).AssertField("outcome", "", expected)
	}
}

func TestUnknownRuntimeIsRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "-r", "missing").AssertExit(exitcode.Usage, "missing")
}
