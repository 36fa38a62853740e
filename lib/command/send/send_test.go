package send

import (
	"strings"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestMessageIsQueuedWithAWarningAboutWorkers(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "-t", "build", "-r", "shell", "--queue", "night", "make all").
		AssertExit(0, "start one with: convoy-work --queue night").
		AssertField("prompt", "make all")
	fixture.AssertThreadState("build", record.StatePending)
}

func TestInvalidJSONLineDoesNotStopTheOthers(t *testing.T) {
	fixture := commandtest.New(t)
	input := `{"prompt":"first"}` + "\n\n{\n" + `{"prompt":"last"}` + "\n"
	fixture.RunWithInput(input, &command{}, "--jsonl", "-r", "shell").
		AssertExit(exitcode.Usage, "stdin line 3").
		AssertField("prompt", "first", "last")
}

func TestKeyMakesJSONLinesIdempotent(t *testing.T) {
	fixture := commandtest.New(t)
	line := `{"prompt":"same"}` + "\n"
	args := []string{"--jsonl", "-r", "shell", "--key", "batch"}
	fixture.RunWithInput(strings.Repeat(line, 2), &command{}, args...).AssertSuccess().AssertField("repeated", "", "")
	fixture.RunWithInput(strings.Repeat(line, 3), &command{}, args...).AssertSuccess().AssertField("repeated", "true", "true", "")
}
