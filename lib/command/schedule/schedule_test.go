package schedule

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
)

func TestAddAndRemove(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "add", "nightly", "-r", "shell", "--cron", "0 6 * * *", "make test").
		AssertExit(0, "no worker is running").
		AssertField("prompt", "make test").
		AssertField("cron", "0 6 * * *")
	fixture.Run(&command{}, "remove", "missing", "nightly").AssertExit(exitcode.NoResult, "missing").AssertField("schedule", "nightly")
}

func TestInvalidDefinitionsAreRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "add", "nightly", "make").AssertExit(exitcode.Usage, "missing --cron")
	fixture.Run(&command{}, "add", "nightly", "--cron", "0", "6", "*", "*", "*").AssertExit(exitcode.Usage, "only one field")
	fixture.Run(&command{}, "add", "nightly.MD", "make").AssertExit(exitcode.Usage, "no PROMPT argument")
}
