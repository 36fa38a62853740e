package connect

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/remote"
)

func TestFlagsAndEnvironmentOverrideTheProfile(t *testing.T) {
	fixture := commandtest.New(t)
	t.Setenv(remote.KeyVariable, " secret\n")
	t.Setenv("CONVOY_HOST", "box")
	c := &command{}
	fixture.Parse(c, "-j", "3", "--lease", "5s", "--codex-exec")
	profile := config.Profile{URL: "http://127.0.0.1:1", APIKey: "unused", Queue: "night"}

	opts, err := c.buildOptions(&config.Config{Profile: profile})
	commandtest.RequireNoError(t, err)
	session := opts.Session
	actual := []any{opts.URL, opts.Key, session.Worker, session.Queue, session.Jobs, session.LeaseMs, opts.Runtimes["codex"]}
	expected := []any{profile.URL, "secret", fmt.Sprintf("box-%d", os.Getpid()), "night", 3, int64(5000), "codex-exec"}
	if !slices.Equal(actual, expected) {
		t.Errorf("expected URL, key, worker, queue, jobs, lease and runtime %v, actual %v", expected, actual)
	}
}

func TestInvalidOptionsAreRejectedBeforeConnecting(t *testing.T) {
	fixture := commandtest.New(t)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		t.Errorf("expected no request, actual %s", request.URL)
	}))
	defer server.Close()
	fixture.Run(&command{}).AssertExit(exitcode.Usage, "no server URL")
	fixture.Run(&command{}, server.URL).AssertExit(exitcode.Usage, "no API key")

	t.Setenv(remote.KeyVariable, "secret")
	fixture.Run(&command{}, server.URL, "-j", "0").AssertExit(exitcode.Usage, "invalid -j value 0")
	fixture.Run(&command{}, server.URL, "--lease", "0").AssertExit(exitcode.Usage, "invalid --lease value 0s")
	fixture.Run(&command{}, server.URL, "--ca", os.DevNull).AssertExit(exitcode.Usage, "no certificate")
}
