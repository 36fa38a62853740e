package cmd_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"convoy/lib/testutil"
	"convoy/lib/testutil/model"
)

// TestAgent runs the scenarios in testdata/agent, each with a scripted model of its
// own. The file last-key has the key of the model's latest request.
func TestAgent(t *testing.T) { testscript.Run(t, newModelScriptParams(t, testutil.SQLite)) }

func TestPostgresAgent(t *testing.T) { testscript.Run(t, newModelScriptParams(t, testutil.Postgres)) }

func newModelScriptParams(t *testing.T, engine testutil.Engine) testscript.Params {
	t.Helper()
	params := engine.NewScriptParams(t, "agent")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		scripted := &model.Server{Dir: env.WorkDir}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = os.WriteFile(filepath.Join(env.WorkDir, "last-key"), []byte(r.Header.Get("Authorization")), 0o600)
			scripted.ServeHTTP(w, r)
		}))
		env.Defer(func() {
			server.CloseClientConnections() // a held reply would keep Close waiting
			server.Close()
		})
		env.Setenv("CONVOY_AGENT_URL", server.URL+"/v1")
		env.Setenv("CONVOY_AGENT_KEY", "dummy-key-of-the-worker")
		return setup(env)
	}
	return params
}
