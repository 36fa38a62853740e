//go:build live

package cmd_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"convoy/lib/testutil"
)

var liveSandbox = flag.Bool("live.sandbox", false, "give --sandbox to every run of TestLiveEach")

// TestLiveSandbox runs each scenario in testdata/live/sandbox once per runtime, as TestLiveEach does.
func TestLiveSandbox(t *testing.T) {
	testutil.RequireBubblewrap(t)
	t.Parallel()
	for _, name := range liveRuntimes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, newLiveScriptParams(t, "live/sandbox", name))
		})
	}
}

// imposeSandbox gives each scenario of params a default profile that sets sandbox.
func imposeSandbox(params *testscript.Params) {
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setup(env); err != nil {
			return err
		}
		path := filepath.Join(env.WorkDir, ".config/convoy/config.toml")
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, append([]byte("default_profile = 'sandbox'\nprofiles.sandbox.sandbox = true\n"), text...), 0o600)
	}
}

// TestLiveToolchains runs the scenarios in testdata/live/toolchains with go, node and npm on their PATH.
func TestLiveToolchains(t *testing.T) {
	testutil.RequireBubblewrap(t)
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"go", "node", "npm"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(dir, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	params := testutil.NewScriptParams(t, "live/toolchains")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		err := setup(env)
		env.Setenv("PATH", env.Getenv("PATH")+":"+dir)
		return err
	}
	testscript.Run(t, params)
}
