package codex_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/codex"
	"convoy/lib/runtime/runtimetest"
)

var startupMethods = []string{"initialize", "thread/start", "turn/start"}

func startReplay(t *testing.T, recording string, order record.Order) *runtimetest.Replay {
	order.Run = "R"
	order.Cwd = "/home/dev/project"
	harness := runtimetest.NewDriverHarness(t, &codex.Runtime, order)
	return runtimetest.NewReplay(t, harness, "codex/app-"+strings.TrimPrefix(recording, "app-")+".out.jsonl")
}

func TestConversations(t *testing.T) {
	runtimetest.ReplayConversations(t, runtimetest.Protocol{
		Name:              runtimeName,
		Start:             startReplay,
		ResumeMethod:      "thread/resume",
		CancelMarker:      `"status":"interrupted"`,
		SkippedRecordings: []string{"app-handshake"},
	}, recordingPattern)
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct{ recording, decision, target, sent string }{
		{"approval-accept", record.DecisionAlways, "touch approved.txt && echo done", `{"decision":"accept"}`},
		{"approval-decline", record.DecisionDeny, "touch approved.txt && echo done", `{"decision":"decline"}`},
		{"patch-approval-accept", record.DecisionAllow, "/home/dev/project/README.md", `{"decision":"accept"}`},
		{"user-input", record.DecisionAllow, "", `{"answers":{"db":{"answers":["SQLite"]}}}`},
	} {
		r := startReplay(t, c.recording, record.Order{})
		r.PlayUntil(`"id":0,"params"`, startupMethods...)
		if actual := r.GetLastRequest().Target; actual != c.target {
			t.Errorf("%s: expected target %q, actual %q", c.recording, c.target, actual)
		}
		r.AnswerRequest(r.GetLastRequest().ApprovalID, c.decision, "SQLite")
		r.AssertSent(`{"id":0,"result":` + c.sent)
		r.PlayUntil("")
		r.AssertOutcome(record.Succeeded)
	}
}

func TestRequestsReportTheirFullScope(t *testing.T) {
	const command = `commandExecution/requestApproval","params":{"command":`
	for _, c := range []struct{ request, action, target string }{
		{command + `"/bin/bash -lc \"echo 'a b' \\\"\"'$x\"'"`, "command", `echo 'a b' "$x"`},
		{command + `"./bash -lc 'go test'"`, "command", `./bash -lc 'go test'`},
		{command + `"/bin/bash -lc 'go test' more"`, "command", `/bin/bash -lc 'go test' more`},
		{command + `"/bin/bash -lc make","cwd":"/etc"`, "command", `cd '/etc' && make`},
		{command + `"make","networkApprovalContext":{"host":"example.com"}`, "other", "example.com"},
		{command + `"make","additionalPermissions":{"network":{}}`, "other", "make"},
		{command + `"make","kind":"writeStdin"`, "other", "make"},
		{`fileChange/requestApproval","params":{"grantRoot":"/"`, "other", "/"},
		{`permissions/requestApproval","params":{"permissions":{"network":{}}`, "other", `{"network":{}}`},
	} {
		r := startReplay(t, "text", record.Order{})
		r.PlayUntil(`"turn/started"`, startupMethods...)
		r.RecordOutput([]byte(`{"id":0,"method":"item/` + c.request + `}}`))
		if e := r.GetLastRequest(); e.Action != c.action || e.Target != c.target {
			t.Errorf("%s: expected %s %q, actual %s %q", c.request, c.action, c.target, e.Action, e.Target)
		}
	}
}

func TestEveryRequestIsAnswered(t *testing.T) {
	r := startReplay(t, "text", record.Order{})
	r.RecordOutput([]byte(`{"id":"x","method":"item/tool/call","params":{"threadId":7}}`))
	r.AssertSent(`{"id":"x","error":{"code":-32601`)
}

func TestResumeAppliesNewMode(t *testing.T) {
	r := startReplay(t, "resume-exclude-turns", record.Order{
		SessionID: "01a2e1e0-50fe-7a73-8f63-0784c5116ebb",
		Settings:  record.Settings{Mode: record.ModePlan, Model: "m", SystemPrompt: "be brief"},
		Files:     []record.File{{Name: "a.png", MediaType: "image/png"}, {Name: "b.txt"}},
	})
	r.PlayUntil("", "initialize", "thread/resume", "turn/start")
	r.AssertSent("thread/resume", `"model":"m"`, `"developerInstructions":"be brief"`)
	r.AssertSent("turn/start", `"permissions":"convoy-plan"`, "localImage", "R-1-a.png", "R-2-b.txt")
	r.AssertSent("thread/settings/update", `"sandboxPolicy":{"type":"readOnly"}`)
	r.AssertOutcome(record.Succeeded)
}

func TestSteerIsDeliveredByItsEcho(t *testing.T) {
	r := startReplay(t, "steer", record.Order{})
	r.Launch.Driver.Steer(record.Control{Message: "m2", Text: "something else"})
	r.PlayUntil("word2", startupMethods...)
	if state := r.PlayUntil(`"result":{"turnId"`, "", "turn/steer"); len(state.Delivered) > 0 {
		t.Errorf("expected no delivery before the echo, actual %q", state.Delivered)
	}
	r.AssertSent("turn/steer", `"expectedTurnId":"01a2e1e0-435f`, `"clientUserMessageId":"R-m2"`)
	r.RecordOutput([]byte(`{"method":"item/completed","params":{"item":{"type":"userMessage","clientId":"R-m2"}}}`))
	if state := r.PlayUntil("", ""); !slices.Equal(state.Delivered, []string{"m2"}) {
		t.Errorf("expected the delivery of m2, actual %q", state.Delivered)
	}
	r.AssertOutcome(record.Succeeded)
}

func TestCancelAndWarmTurn(t *testing.T) {
	r := startReplay(t, "interrupt", record.Order{})
	r.PlayUntil("word2", startupMethods...)
	if !r.Launch.Driver.Cancel() {
		t.Error("expected Cancel to return true during a turn, actual false")
	}
	r.PlayUntil(`"turn/completed"`, "turn/interrupt")
	r.AssertOutcome(record.Cancelled)
	r.BeginTurn(record.Order{Head: record.Head{Run: "R2"}})
	r.PlayUntil("", "turn/start", "")
	r.AssertOutcome(record.Succeeded)
}

func TestFailures(t *testing.T) {
	const limits = `{"method":"account/rateLimits/updated","params":{"rateLimits":` +
		`{"primary":{"usedPercent":100,"resetsAt":1800000000},"secondary":{"usedPercent":40,"resetsAt":1900000000}}}}
{"id":9,"result":{"account":{"type":"chatgpt"},"requiresOpenaiAuth":true}}
{"method":"turn/completed","params":{"threadId":"t","turn":{"status":"failed","error":{"message":"no","codexErrorInfo":"usageLimitExceeded"}}}}`
	end := runtimetest.Normalize(t, runtimeName, []byte(limits)).End
	expected := record.Failure{Class: record.ClassQuota, Message: "no", RetryAt: 1800000000000}
	if *end.Error != expected || end.Billing != record.BillingSubscription {
		t.Errorf("expected %+v with subscription billing, actual %+v with billing %q", expected, *end.Error, end.Billing)
	}
	for recording, code := range map[string]string{"resume-unknown": record.CodeSessionLost, "resume-busy": ""} {
		state := startReplay(t, recording, record.Order{SessionID: "s"}).PlayUntil(`"error":{`, "initialize", "thread/resume")
		if actual := cmp.Or(state.Result.Error, &record.Failure{}); actual.Class != record.ClassTransient || actual.Code != code {
			t.Errorf("%s: expected a transient failure with code %q, actual %+v", recording, code, *actual)
		}
	}
}
