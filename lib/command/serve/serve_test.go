package serve

import (
	"net"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
)

func TestKeySubcommandsUseTheGlobalFlags(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(newCommand(), "--db", "other.db", "key", "add", "ci", "--role", "Worker").AssertSuccess().AssertField("role", "worker")
	fixture.Run(newCommand(), "key", "ls").AssertSuccess().AssertStdout("")
	fixture.Run(newCommand(), "key", "ls", "--db", "other.db").AssertSuccess().AssertField("name", "ci").AssertField("key", "")
	fixture.Run(newCommand(), "key", "revoke", "ci", "--db", "other.db").AssertSuccess().AssertField("name", "ci")
	fixture.Run(newCommand(), "key", "add", "ci", "--role", "root").AssertExit(exitcode.Usage, `unknown role "root"`)
}

func TestJobsIgnoresTheWorkersEnvironmentVariable(t *testing.T) {
	fixture := commandtest.New(t)
	t.Setenv("CONVOY_JOBS", "4")
	t.Setenv("CONVOY_QUEUE", "night")
	root := newCommand()
	fixture.Parse(root)
	if root.Jobs != 0 || root.Queue != "night" {
		t.Errorf("expected 0 jobs and queue night, actual %d jobs and queue %s", root.Jobs, root.Queue)
	}
}

func TestUnencryptedAccessIsRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(newCommand(), "--listen", ":0").AssertExit(exitcode.Usage, "needs TLS")
	fixture.Run(newCommand(), "--listen", "0", "--proxy", "http://convoy.example").AssertExit(exitcode.Usage, "--proxy takes an https address")
}

func TestPublicURL(t *testing.T) {
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7420}
	for proxy, expected := range map[string]string{"": "http://127.0.0.1:7420", "https://convoy.example:443/": "https://convoy.example"} {
		opts, err := listenFlags{Proxy: proxy}.buildServerOptions()
		commandtest.RequireNoError(t, err)
		if actual := formatPublicURL(address, opts); actual != expected {
			t.Errorf("--proxy %q: expected %s, actual %s", proxy, expected, actual)
		}
	}
}
