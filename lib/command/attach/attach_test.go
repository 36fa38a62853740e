package attach

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestAgentArgumentsRequireNative(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{agentArgs: []string{"--verbose"}}, "build").AssertExit(exitcode.Usage, "require --native")
}

func TestNativeSelectsTheAgentsOwnInterface(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("build", record.Succeeded)
	fixture.Run(&command{}, "build").AssertExit(exitcode.Usage, "thread build has no terminal")
	fixture.Run(&command{}, "--native", "build").AssertExit(exitcode.Usage, "runtime shell")
}
