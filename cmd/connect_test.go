package cmd_test

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/testutil"
)

func TestFaultsThroughConnect(t *testing.T) {
	injector := newFaultInjector(t)
	fixture := injector.newServerFixture()
	injector.messageCount /= 3
	injector.killCount /= 3
	injector.workerCommands = [][]string{{"convoy-connect", fixture.url, "-j", "4", "--lease", injector.lease.String()}}
	newStopFault := func(signal syscall.Signal) func() bool {
		return func() bool {
			injector.scheduleRecovery(injector.chooseOutageDuration(), fixture.stopServer(signal))
			return true
		}
	}
	injector.faults = append(injector.buildSignalFaults("convoy-connect", "convoy-spawn"),
		fault{"KILL convoy-serve", true, newStopFault(syscall.SIGKILL)},
		fault{"TERM convoy-serve", false, newStopFault(syscall.SIGTERM)},
		fault{"close the connections", false, func() bool { return fixture.breakConnections(false) }},
		fault{"discard traffic", false, func() bool { return fixture.breakConnections(true) }})
	injector.runFaultTest()
}

// startRemoteWorker starts one convoy-connect with args. It is not restarted when it exits.
func (env *testEnvironment) startRemoteWorker(args ...string) *pipeline {
	p, err := env.launchStages([][]string{append([]string{"convoy-connect"}, args...)})
	env.requireNoError(err)
	env.t.Cleanup(func() {
		p.signalStages(syscall.SIGKILL)
		<-p.done
	})
	return p
}

func (env *testEnvironment) assertWorkerExit(p *pipeline, status int, diagnostic string) {
	env.t.Helper()
	env.waitUntil("the worker to end", p.hasExited)
	if actual := p.stages[0].ProcessState.ExitCode(); actual != status || !strings.Contains(p.stderr.String(), diagnostic) {
		env.t.Errorf("expected exit status %d and %q, actual %d: %s", status, diagnostic, actual, &p.stderr)
	}
}

func TestConnectSurvivesDisconnectsAndRestarts(t *testing.T) {
	t.Parallel()
	testutil.RunOnEachEngine(t, testConnectRecovery)
}

func testConnectRecovery(t *testing.T, engine testutil.Engine) {
	env := newTestEnvironment(t)
	path := strings.Replace(env.variables[1], "PATH=", "PATH="+testutil.GetRepositoryRoot()+"/testdata/fake-agent:", 1)
	env.variables = append(env.variables, "CONVOY_DB="+engine.NewDatabase(t), path)
	fixture := env.newServerFixture()
	worker := env.startRemoteWorker(fixture.url, "-j", "4")
	env.waitForOutput("online", "convoy-ls", "workers")
	fixture.mu.Lock()
	fixture.byteLimitRand = rand.New(rand.NewPCG(*faultSeed, 0))
	fixture.mu.Unlock()

	const rounds, lines = 10, 2000
	queryRecords[store.Message](env, "convoy-send", "-t", "asker", "[["+strings.Repeat("ask make; ", rounds)+"]]")
	queryRecords[store.Message](env, "convoy-send", "-t", "talker", "-r", "shell",
		fmt.Sprintf(`for i in $(seq %d); do until [ -e go$i ]; do sleep 0.01; done; seq $i %[1]d %d; done`, rounds, rounds*lines))
	var expected bytes.Buffer
	for i := 1; i <= rounds; i++ {
		var open []store.Approval
		env.waitUntil("a request", func() bool {
			open = queryRecords[store.Approval](env, "convoy-ls", "approvals")
			return len(open) > 0
		})
		env.requireNoError(os.WriteFile(env.getPath(fmt.Sprint("go", i)), nil, 0o600))
		for n := i; n <= rounds*lines; n += rounds {
			fmt.Fprintln(&expected, n)
		}
		queryRecords[store.Message](env, "convoy-send", "-t", fmt.Sprint("t", i), "-r", "shell", "echo $CONVOY_THREAD >>ran")
		queryRecords[record.Event](env, "convoy-answer", open[0].ApprovalID, "deny", fmt.Sprint("answer-", i))
		fixture.breakConnections(false)
		if i%2 == 0 {
			fixture.stopServer(syscall.SIGKILL)()
		}
	}
	env.waitUntil("all to be idle", func() bool { return len(queryRecords[store.Thread](env, "convoy-ls", "--state", "idle")) == rounds+2 })
	runs := queryRecords[store.Run](env, "convoy-ls", "runs")
	for _, r := range runs {
		if r.Outcome != record.Succeeded || len(runs) != rounds+2 {
			t.Errorf("expected %d successful runs, actual %d runs including %s", rounds+2, len(runs), record.Marshal(r))
		}
	}
	var actual bytes.Buffer
	for _, raw := range queryRecords[record.Raw](env, "convoy-tail", "talker", "--raw", "--all", "--kind", "raw") {
		actual.Write(raw.Bytes())
	}
	executedThreads, _ := os.ReadFile(env.getPath("ran"))
	agentInput, _ := os.ReadFile(env.getPath("responses"))
	if !bytes.Equal(actual.Bytes(), expected.Bytes()) {
		t.Errorf("output differs: expected %d bytes, actual %d", expected.Len(), actual.Len())
	}
	if bytes.Count(executedThreads, []byte("\n")) != rounds {
		t.Errorf("expected %d scripts to run, actual:\n%s", rounds, executedThreads)
	}
	if bytes.Count(agentInput, []byte("answer-")) != rounds {
		t.Errorf("expected the agent to receive %d answers, actual:\n%s", rounds, agentInput)
	}
	fixture.mu.Lock()
	t.Logf("%d connections broke midway", fixture.brokenCount)
	fixture.byteLimitRand = nil
	fixture.mu.Unlock()
	worker.signalStages(syscall.SIGTERM)
	env.assertWorkerExit(worker, 0, "connected again")
}

func TestConnectByProfileOverTLS(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	certificateSource := httptest.NewTLSServer(nil) // provides a certificate for 127.0.0.1
	certificateSource.Close()
	key, err := x509.MarshalPKCS8PrivateKey(certificateSource.TLS.Certificates[0].PrivateKey)
	env.requireNoError(err)
	env.requireNoError(os.WriteFile(env.getPath("cert"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateSource.Certificate().Raw}), 0o600))
	env.requireNoError(os.WriteFile(env.getPath("key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	_, url, _ := env.startServer("--tls-cert", "cert", "--tls-key", "key")

	remote := newTestEnvironment(t)
	remote.requireNoError(os.Mkdir(remote.getPath("shop"), 0o700))
	profile := fmt.Appendf(nil, "[profiles.shop]\nurl = %q\napi_key = %q\ncwd = 'shop'\n", url, env.addAPIKey("box", "worker"))
	remote.requireNoError(os.WriteFile(remote.getPath("config.toml"), profile, 0o600))
	flags := []string{"--config", "config.toml", "--profile", "shop", "--worker", "box", "--codex-exec", "--ca", env.getPath("cert")}
	remote.assertWorkerExit(remote.startRemoteWorker(flags[:4]...), 75, "--ca")
	first := remote.startRemoteWorker(flags...)
	env.waitForOutput(`"text":"[^"]*/shop\\n"`, "convoy-send", "--wait", "-r", "shell", "pwd")
	queryRecords[store.Message](env, "convoy-send", "-t", "codex", "-r", "codex", "hi")
	env.waitForOutput(`"runtime":"codex-exec"`, "convoy-tail", "codex", "--all", "--kind", "run-start")
	remote.assertWorkerExit(remote.startRemoteWorker(flags...), 4, "--force")

	// A worker whose name is taken over ends its runs, and the new worker claims their threads.
	queryRecords[store.Message](env, "convoy-send", "-t", "long", "-r", "shell", `echo "key=$CONVOY_API_KEY."; sleep 600`)
	env.waitForOutput(`key=\.`, "convoy-tail", "long", "--kind", "text-delta")
	remote.variables = append(remote.variables, "CONVOY_API_KEY="+env.addAPIKey("second", "worker"))
	second := remote.startRemoteWorker(append(flags, "--force", "-j", "2")...)
	remote.assertWorkerExit(first, 4, "taken the name")
	env.waitForOutput(`(?s)key=\..*key=\.`, "convoy-tail", "long", "--all", "--kind", "text-delta")

	queryRecords[store.Message](env, "convoy-send", "-t", "steps", "-r", "shell", "convoy-step one -- true")
	env.waitForOutput(`"class":"runtime"`, "convoy-ls", "runs", "-t", "steps")
	second.signalStages(syscall.SIGINT)
	remote.assertWorkerExit(second, 0, "")
	env.waitForOutput(`"state":"pending"`, "convoy-ls", "-t", "long")
	env.waitForOutput(`^$`, "convoy-ls", "workers")

	third := remote.startRemoteWorker(flags...)
	env.waitForOutput(`"state":"streaming"`, "convoy-ls", "-t", "long")
	queryRecords[store.APIKey](env, "convoy-serve", "key", "revoke", "second")
	remote.assertWorkerExit(third, 2, "revoked")
	if _, err := os.Stat(remote.getPath("convoy.db")); err == nil {
		t.Error("expected no database on the remote host, but convoy.db exists")
	}
}

func TestConnectDoesNotLinkTheStore(t *testing.T) {
	t.Parallel()
	deps, err := exec.Command("go", "list", "-deps", "./convoy-connect").Output()
	if err != nil || bytes.Contains(deps, []byte("convoy/lib/store")) {
		t.Errorf("expected no dependency on lib/store, actual (error: %v):\n%s", err, deps)
	}
}

// A busy worker can have more records pending than a typical proxy accepts in one request.
func TestConnectThroughAProxyThatLimitsRequests(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	_, address, token := env.startServer()
	server, err := url.Parse(address)
	env.requireNoError(err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 1<<20 {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	env.variables = append(env.variables, "CONVOY_API_KEY="+token)
	env.startRemoteWorker(front.URL)
	var expected []byte // compresses poorly, and each text block exceeds the request limit
	for len(expected) < 3<<20 {
		expected = fmt.Appendf(expected, "%x\n", rand.Uint64())
	}
	env.requireNoError(os.WriteFile(env.getPath("noise"), expected, 0o600))
	queryRecords[store.Message](env, "convoy-send", "-t", "loud", "-r", "shell", "cat noise")
	env.waitForOutput(`"outcome":"succeeded"`, "convoy-ls", "-t", "loud")
	var actual bytes.Buffer
	for _, raw := range queryRecords[record.Raw](env, "convoy-tail", "loud", "--raw", "--kind", "raw") {
		actual.Write(raw.Bytes())
	}
	if !bytes.Equal(actual.Bytes(), expected) {
		t.Errorf("output differs: expected %d bytes, actual %d", len(expected), actual.Len())
	}
}
