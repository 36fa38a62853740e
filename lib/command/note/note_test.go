package note

import (
	"testing"

	"convoy/lib/command/commandtest"
)

func TestAddListAndClear(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "add", "from", "arguments").AssertSuccess().AssertField("text", "from arguments")
	fixture.RunWithInput("from stdin", &command{}, "add", "-").AssertSuccess()
	fixture.Run(&command{}).AssertSuccess().AssertField("text", "from arguments", "from stdin")
	fixture.Run(&command{}, "-n", "1").AssertSuccess().AssertField("text", "from stdin")

	fixture.Run(&command{}, "clear").AssertExit(0, "notes removed: 2")
	fixture.Run(&command{}).AssertSuccess().AssertStdout("")
}
