package cmd_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"convoy/lib/testutil"
)

func TestSandbox(t *testing.T) {
	testutil.RequireBubblewrap(t)
	testscript.Run(t, testutil.NewScriptParams(t, "sandbox"))
}

// The agents cannot see each other's processes here, so only the journal's order shows an overlap.
func TestFaultsInSandbox(t *testing.T) {
	testutil.RequireBubblewrap(t)
	injector := newFaultInjector(t)
	injector.messageCount /= 2
	injector.sendFlags = []string{
		"--sandbox-read=~/agent", "--sandbox-write=~/journal", "--sandbox-write=~/liveness", "--sandbox-write=~/pids",
		"--cwd=" + t.TempDir(),
	}
	injector.runFaultTest()
}
