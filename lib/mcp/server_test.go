package mcp

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"convoy/lib/command/commandtest"
	"convoy/lib/config"
	"convoy/lib/policy"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
)

type testClient struct {
	t       *testing.T
	session *sdk.ClientSession
}

// connectClient starts a server with options, inside the run runID unless that is "".
func connectClient(t *testing.T, f *commandtest.Fixture, options config.Options, runID string) testClient {
	t.Helper()
	settings, err := enqueue.NewFixedSettings(f.Config, options)
	commandtest.RequireNoError(t, err)
	server := &Server{DB: f.DB, Settings: settings, Delegator: store.Delegator{Run: runID}}
	serverTransport, clientTransport := sdk.NewInMemoryTransports()
	served := make(chan error)
	go func() { served <- server.Serve(context.Background(), serverTransport) }()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), clientTransport, nil)
	commandtest.RequireNoError(t, err)
	t.Cleanup(func() {
		_ = session.Close()
		if err := <-served; err != nil {
			t.Logf("the server ended with: %v", err)
		}
	})
	return testClient{t, session}
}

// assertCall asserts that the result of tool matches pattern. The text of an error begins with "error: ".
func (c testClient) assertCall(tool, arguments, pattern string) {
	c.t.Helper()
	response, err := c.session.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: record.RawJSON(arguments)})
	commandtest.RequireNoError(c.t, err)
	actual := ""
	if response.IsError {
		actual = "error: "
	}
	for _, content := range response.Content {
		actual += content.(*sdk.TextContent).Text
	}
	if !regexp.MustCompile(pattern).MatchString(actual) {
		c.t.Errorf("%s %s: expected a match for %s, actual %s", tool, arguments, pattern, actual)
	}
}

// assertSend sends to thread, and asserts that the result matches pattern.
func (c testClient) assertSend(thread, pattern string) {
	c.t.Helper()
	c.assertCall("send_message", fmt.Sprintf(`{"prompt":"task","thread":%q}`, thread), pattern)
}

const queuedPattern = `^{"thread":".*","message":"`

func sendAsUser(t *testing.T, f *commandtest.Fixture, thread string, options config.Options) {
	t.Helper()
	draft, err := enqueue.BuildDraft(f.Config, &enqueue.Request{Thread: thread, Prompt: "task", Options: options})
	commandtest.RequireNoError(t, err)
	results, err := f.DB.Send(t.Context(), draft)
	commandtest.RequireNoError(t, err)
	commandtest.RequireNoError(t, results[0].Err)
}

func endRunWithTokens(f *commandtest.Fixture, runID string, tokenCount int64) {
	f.AppendRecord(&record.RunEnd{
		Kind: record.KindRunEnd, Run: runID, N: 2, Reason: record.ReasonExit, Outcome: record.Succeeded,
		Text: "the answer", Usage: &record.Usage{InputTokens: tokenCount},
	})
}

func TestCallerCannotLoosenSettings(t *testing.T) {
	f := commandtest.New(t)
	f.Config.Runtimes = map[string]config.Runtime{
		"script":     {Extends: "shell"},
		"permissive": {Extends: "claude-code", Args: []string{"--dangerously-skip-permissions"}},
		"custom":     {Command: "sh"},
	}
	client := connectClient(t, f, config.Options{Model: "opus", Check: "make test", Env: config.List{"A=1"}}, "")
	for _, name := range []string{"shell", "SHELL", "script", "permissive", "custom", "agent"} {
		client.assertCall("send_message", `{"prompt":"true","runtime":"`+name+`"}`, `^error: .*(as a script|cannot select)`)
	}
	client.assertCall("send_message", `{"prompt":"task","mode":"auto"}`, `^error: .*mode`)
	client.assertCall("list_threads", `{}`, `^{"threads":\[\]}$`)

	f.QueueScript("script")
	sendAsUser(t, f, "user", config.Options{})
	client.assertSend("continued", queuedPattern)
	sendAsUser(t, f, "continued", config.Options{})
	for _, name := range []string{"script", "user", "continued"} {
		client.assertSend(name, `^error: .*another sender`)
		client.assertCall("cancel_thread", `{"thread":"`+name+`"}`, `^error: .*another sender`)
		f.AssertThreadState(name, record.StatePending)
	}

	connectClient(t, f, config.Options{Mode: "auto"}, "").assertSend("looser", queuedPattern)
	client.assertSend("looser", `^error: .*other settings`)

	client.assertCall("send_message", `{"prompt":"task","thread":"own","runtime":"codex"}`, `"runtime":"codex"`)
	client.assertSend("own", `"runtime":"codex"`)
	client.assertCall("send_message", `{"prompt":" ","thread":"own"}`, `^error: the prompt is empty`)
	thread, err := f.DB.GetThread(t.Context(), "own")
	commandtest.RequireNoError(t, err)
	if thread.Settings.Check != "make test" || thread.Settings.Model != "" {
		t.Errorf("expected the server's check and no model, actual %+v", thread.Settings)
	}
	client.assertCall("cancel_thread", `{"thread":"own"}`, `"outcome":"cancelled"`)
}

func TestDelegationIsLimitedInDepthAndNumber(t *testing.T) {
	f := commandtest.New(t)
	sendAsUser(t, f, "root", config.Options{})
	root := connectClient(t, f, config.Options{}, f.StartRun("root"))
	root.assertSend("child", queuedPattern)
	child := connectClient(t, f, config.Options{}, f.StartRun("child"))
	child.assertSend("grandchild", queuedPattern)
	child.assertSend("child", `^error: .*another sender`)
	child.assertCall("cancel_thread", `{"thread":"root"}`, `^error: .*another sender`)
	connectClient(t, f, config.Options{}, f.StartRun("grandchild")).assertSend("", `^error: .*depth is limited to 2`)
	connectClient(t, f, config.Options{}, "unknown").assertSend("", `^error: .*not in this database`)
	for range policy.MaxDelegatedMessages - 2 {
		root.assertSend("repeated", queuedPattern)
	}
	root.assertSend("repeated", `^error: .*limit of 20`)
	child.assertSend("", `^error: .*limit of 20`)
}

func TestDelegatedThreadsShareTheParentsBudget(t *testing.T) {
	f := commandtest.New(t)
	sendAsUser(t, f, "root", config.Options{MaxTokens: 100, MaxCost: 5})
	root := connectClient(t, f, config.Options{MaxTokens: 1000}, f.StartRun("root"))
	root.assertCall("send_message", `{"prompt":"task","runtime":"codex"}`, `^error: .*reports no cost`)
	root.assertSend("first", queuedPattern)
	root.assertSend("second", queuedPattern)
	root.assertSend("third", queuedPattern)
	endRunWithTokens(f, f.StartRun("first"), 60)
	endRunWithTokens(f, f.StartRun("second"), 60)
	root.assertSend("fourth", `^error: .*120 of 100 tokens`)

	worker := &store.Worker{ID: "worker", Name: "worker", Queue: store.DefaultQueue, Jobs: 1, Lease: store.DefaultLease, Host: "test"}
	commandtest.RequireNoError(t, f.DB.RegisterWorker(t.Context(), worker, false))
	_, err := f.DB.Claim(t.Context(), worker, nil, 1)
	commandtest.RequireNoError(t, err)
	root.assertCall("get_thread", `{"thread":"third"}`, `"state":"dead".*120 of 100 tokens`)
}

func TestWaitReturnsAtEndRequestOrTimeout(t *testing.T) {
	f := commandtest.New(t)
	client := connectClient(t, f, config.Options{}, "")
	client.assertSend("task", `"warning":"no worker is running`)
	client.assertCall("wait_for_threads", `{"threads":["task"],"timeoutSeconds":1}`, `"state":"pending".*"timedOut":true`)
	client.assertCall("wait_for_threads", `{"threads":["unknown"]}`, `^error: no thread "unknown"`)
	client.assertCall("wait_for_threads", `{"threads":[]}`, `^error: threads has 0 names`)
	endRunWithTokens(f, f.StartRun("task"), 1)
	f.RequestApproval("asking")
	client.assertCall("wait_for_threads", `{"threads":["task","asking"]}`, `"outcome":"succeeded".*"needsUser":true[^\]]*\]}$`)
	client.assertCall("get_thread", `{"thread":"task"}`, `"answer":{"totalBytes":10}}the answer$`)
	client.assertCall("get_diff", `{"thread":"task"}`, `^error: .*has no branch`)
	client.assertCall("list_threads", `{"limit":1}`, `^{"threads":\[{"thread":"asking"[^}]*}\],"truncated":true}$`)
}

func TestPagesAreBoundedAndComplete(t *testing.T) {
	for _, text := range []string{"", strings.Repeat("line\n", 20_000), "x" + strings.Repeat("€", 30_000), strings.Repeat("\x80", 60_000)} {
		page, position := selectPage(text, 0)
		actual := page
		for position.NextOffset != 0 {
			if len(page) > maxPageBytes {
				t.Fatalf("expected at most %d bytes in a page, actual %d", maxPageBytes, len(page))
			}
			page, position = selectPage(text, position.NextOffset)
			actual += page
		}
		if actual != text {
			t.Errorf("expected %d bytes in all pages, actual %d", len(text), len(actual))
		}
	}
}
