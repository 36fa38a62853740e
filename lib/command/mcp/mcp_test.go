package mcp

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
)

func TestInvalidSettingsFailAtStartup(t *testing.T) {
	f := commandtest.New(t)
	f.Run(&command{}, "-r", "shell").AssertExit(exitcode.Usage, "as a script").AssertStdout("")
	f.Run(&command{}, "--mode", "all").AssertExit(exitcode.Usage, "unknown mode").AssertStdout("")
}
