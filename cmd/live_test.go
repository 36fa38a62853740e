//go:build live

package cmd_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"convoy/lib/config"
	"convoy/lib/runtime"
	"convoy/lib/testutil"
	"convoy/lib/testutil/model"
)

var liveRuntimes = []string{"claude-code", "codex", "codex-exec", "opencode", "opencode-acp"}

// OpenCode needs several seconds of CPU to start, which is over a minute on a loaded machine.
func init() { testutil.WaitTimeout = 5 * time.Minute }

// TestLive runs each scenario in testdata/live with the pinned agents on its PATH
// and a scripted model of its own, at $MODEL_URL.
func TestLive(t *testing.T) {
	t.Parallel()
	testscript.Run(t, newLiveScriptParams(t, "live", ""))
}

// TestLiveEach runs each scenario in testdata/live/each once per runtime, named by
// $RUNTIME. They may use the conditions [runtime:NAME], [mode:MODE], [sandbox] and
// [can:CAPABILITY], where CAPABILITY is a field of adapter.Capabilities.
func TestLiveEach(t *testing.T) {
	t.Parallel()
	for _, name := range liveRuntimes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, newLiveScriptParams(t, "live/each", name))
		})
	}
}

func newLiveScriptParams(t *testing.T, dir, runtimeName string) testscript.Params {
	t.Helper()
	agents := linkPinnedAgents(t)
	params := testutil.NewScriptParams(t, dir)
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setup(env); err != nil {
			return err
		}
		server := httptest.NewServer(&model.Server{Dir: env.WorkDir})
		env.Defer(func() {
			server.CloseClientConnections() // a held reply would keep Close waiting
			server.Close()
		})
		vars, err := model.ConfigureAgents(env.WorkDir, server.URL)
		// Without IS_SANDBOX, Claude Code refuses its auto mode to root, even in a user namespace.
		for _, pair := range append(vars, "IS_SANDBOX=1", "RUNTIME="+runtimeName, "PATH="+env.Getenv("PATH")+":"+agents) {
			name, value, _ := strings.Cut(pair, "=")
			env.Setenv(name, value)
		}
		return err
	}
	params.Condition = func(condition string) (bool, error) { return evaluateCondition(condition, runtimeName) }
	if *liveSandbox && dir == "live/each" {
		imposeSandbox(&params)
	}
	return params
}

func evaluateCondition(condition, runtimeName string) (bool, error) {
	if condition == "sandbox" {
		return *liveSandbox, nil
	}
	kind, name, _ := strings.Cut(condition, ":")
	if kind == "runtime" && slices.Contains(liveRuntimes, name) {
		return name == runtimeName, nil
	}
	def, err := runtime.Find(runtimeName, map[string]config.Runtime{"opencode-acp": {Extends: "acp"}})
	if err != nil {
		return false, err
	}
	capability := reflect.ValueOf(def.Capabilities).FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
	switch {
	case kind == "can" && capability.Kind() == reflect.Bool:
		return capability.Bool(), nil
	case kind == "mode":
		return slices.Contains(def.Capabilities.Modes, name), nil
	}
	return false, fmt.Errorf("unknown condition %q", condition)
}

// linkPinnedAgents returns a directory with links to the pinned agents and to node. It excludes other programs in
// node's directory.
func linkPinnedAgents(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	pinned := filepath.Join(testutil.GetRepositoryRoot(), ".cache/live/node_modules/.bin")
	for _, name := range []string{pinned + "/claude", pinned + "/codex", pinned + "/opencode", "node"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(dir, filepath.Base(name)))
		}
		if err != nil {
			t.Fatalf("%v; run make test-live", err)
		}
	}
	return dir
}
