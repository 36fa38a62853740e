package acp_test

import (
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/acp"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/runtimetest"
)

const permissionMethod = "session/request_permission"

func startReplay(t *testing.T, recording string, order record.Order) *runtimetest.Replay {
	runtime := acp.Runtime
	runtime.Launch = func(job adapter.Job) (adapter.Launch, error) {
		job.Config.Command = "agent"
		return acp.Runtime.Launch(job)
	}
	order.Run = "R"
	order.Cwd = "/home/dev/project"
	return runtimetest.NewReplay(t, runtimetest.NewDriverHarness(t, &runtime, order), "acp/"+recording+".out.jsonl")
}

func TestLaunch(t *testing.T) {
	if _, err := acp.Runtime.Launch(adapter.Job{}); err == nil || !strings.Contains(err.Error(), `extends = "acp"`) {
		t.Errorf("without a command: expected an error that shows the config to write, actual %v", err)
	}
	first := startReplay(t, "text", record.Order{}).Launch.Env[0]
	second := startReplay(t, "text", record.Order{}).Launch.Env[0]
	if first == second || !strings.HasPrefix(first, "OPENCODE_SERVER_PASSWORD=") {
		t.Errorf("expected two different server passwords, actual %s and %s", first, second)
	}
}

func TestConversations(t *testing.T) {
	runtimetest.ReplayConversations(t, runtimetest.Protocol{
		Name:              runtimeName,
		Start:             startReplay,
		ResumeMethod:      "session/resume",
		RenamedMethods:    map[string]string{"session/load": "session/resume"},
		CancelMarker:      `"stopReason":"cancelled"`,
		SkippedRecordings: []string{"bad-requests"},
	}, recordingPattern)
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct{ recording, decision, target, option string }{
		{"permission-allow", record.DecisionAlways, "touch made.txt && echo made", "once"},
		{"permission-deny", record.DecisionDeny, "touch made.txt && echo made", "reject"},
		{"permission-edit", record.DecisionAllow, "/home/dev/project/hello.txt", "once"},
	} {
		r := startReplay(t, c.recording, record.Order{Settings: record.Settings{Mode: record.ModeAsk}})
		r.PlayUntil(permissionMethod, "initialize", "session/new")
		if actual := r.GetLastRequest().Target; actual != c.target {
			t.Errorf("%s: expected target %q, actual %q", c.recording, c.target, actual)
		}
		r.AnswerRequest(r.GetLastRequest().ApprovalID, c.decision)
		r.AssertSent(`{"jsonrpc":"2.0","id":0,"result":{"outcome":{"outcome":"selected","optionId":"` + c.option + `"}}}`)
		r.PlayUntil("", "session/prompt")
		r.AssertOutcome(record.Succeeded)
		if c.recording == "permission-edit" {
			r.AssertSent(`"id":1,"error":{"code":-32601`)
		}
	}
}

func TestCancelAnswersOpenRequests(t *testing.T) {
	r := startReplay(t, "permission-cancel", record.Order{})
	r.PlayUntil(permissionMethod, "initialize", "session/new")
	if !r.Launch.Driver.Cancel() {
		t.Error("expected Cancel to return true during a turn, actual false")
	}
	r.AssertSent("session/cancel")
	r.AssertSent(`"id":0,"result":{"outcome":{"outcome":"cancelled"}}`)
	r.PlayUntil("", "session/prompt")
	r.AssertOutcome(record.Cancelled)
}

func TestWarmTurn(t *testing.T) {
	r := startReplay(t, "load-first", record.Order{
		Settings: record.Settings{SystemPrompt: "be brief"},
		Files: []record.File{
			{Name: "a.png", MediaType: "image/png", Data: []byte{0xff}},
			{Name: "b", Data: []byte("notes")},
			{Name: "c", Data: []byte{0xff}},
		},
	})
	r.PlayUntil("stopReason", "initialize", "session/new", "session/prompt")
	r.AssertSent("session/prompt", "be brief", `"data":"/w=="`, `"text":"notes"`, "resource_link")
	r.BeginTurn(record.Order{Head: record.Head{Run: "R2"}})
	r.PlayUntil("", "session/prompt")
	r.AssertOutcome(record.Succeeded)
}

func TestLoadIgnoresReplayedHistory(t *testing.T) {
	r := startReplay(t, "load", record.Order{SessionID: "s"})
	r.Respond("initialize", `{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}`)
	run := runtimetest.NormalizedRun{Events: r.PlayUntil("", "", "session/load", "session/prompt").Events}
	if texts := run.FilterEvents(record.KindText); len(texts) != 1 || len(run.FilterEvents(record.KindToolInput)) > 0 {
		t.Errorf("expected one text event and no tool calls, actual %+v", run.Events)
	}
	r.AssertOutcome(record.Succeeded)
}

func TestResumeSubtractsUsageBase(t *testing.T) {
	turn := adapter.NewTurn(record.RunStart{Resumed: true, UsageBase: &record.Usage{CostUSD: 0.00052}})
	parser := adapter.OutputParser{Turn: turn, Reader: acp.Runtime.NewReader(turn)}
	parser.Write(record.Stdout, runtimetest.ReadRecording(t, "acp/resume.out.jsonl"))
	if turn.Usage.CostUSD < 0.000099 || turn.Usage.CostUSD > 0.000101 {
		t.Errorf("expected a cost of $0.0001, actual %+v", turn.Usage)
	}
}

func TestLostSession(t *testing.T) {
	state := startReplay(t, "bad-requests", record.Order{SessionID: "s"}).PlayUntil(`"error"`, "initialize", "session/resume")
	if state.Result.Error.Code != record.CodeSessionLost {
		t.Errorf("expected the code %s, actual %+v", record.CodeSessionLost, state.Result.Error)
	}
}

func TestModes(t *testing.T) {
	const modes = `,"availableModes":[{"id":"default"},{"id":"plan"},{"id":"yolo"}]}}`
	for _, c := range []struct{ mode, session, sent string }{
		{record.ModePlan, `"modes":{"currentModeId":"default"` + modes, `"modeId":"plan"`},
		{record.ModeEdit, `"modes":{"currentModeId":"plan"` + modes, `"modeId":"default"`},
		{record.ModeAsk, `"modes":{"currentModeId":"yolo"` + modes, `"modeId":"default"`},
		{record.ModeAuto, `"modes":{"currentModeId":"yolo"` + modes, "session/prompt"},
		{record.ModePlan, `"configOptions":[{"id":"m","category":"mode","options":[{"value":"plan"}]}]}`, `"configId":"m","value":"plan"`},
		{record.ModePlan, `"modes":null}`, ""},
	} {
		r := startReplay(t, "text", record.Order{Settings: record.Settings{Mode: c.mode}})
		r.PlayUntil("protocolVersion", "initialize")
		r.Respond("session/new", `{"sessionId":"s",`+c.session)
		r.AssertSent(c.sent)
		expectFailure := c.sent == ""
		if failure := r.GetState().Failure; (failure != nil) != expectFailure {
			t.Errorf("mode %s with %s: expected a failure: %t, actual %v", c.mode, c.session, expectFailure, failure)
		}
	}
	r := startReplay(t, "edit", record.Order{Settings: record.Settings{Mode: record.ModeAsk}})
	if r.PlayUntil("", "initialize", "session/new", "session/prompt").Failure == nil {
		t.Error("expected a failure for an unapproved edit in mode ask, actual none")
	}
}

func TestUnapprovedCommandEmitsWarning(t *testing.T) {
	for mode, expected := range map[string]int{record.ModeEdit: 1, record.ModeAuto: 0} {
		r := startReplay(t, "parallel", record.Order{Settings: record.Settings{Mode: mode}})
		state := r.PlayUntil("", "initialize", "session/new", "session/prompt")
		if actual := (runtimetest.NormalizedRun{Events: state.Events}).FilterEvents(record.KindWarning); len(actual) != expected {
			t.Errorf("mode %s: expected %d warnings, actual %+v", mode, expected, actual)
		}
	}
}

func TestRequestsReportTheirFullScope(t *testing.T) {
	for _, c := range []struct{ call, expected string }{
		{`"kind":"edit","locations":[{"path":"a"}],"rawInput":{"files":[{"filePath":"a","movePath":"/b"}]}`, `"action":"edit","target":"/b","targets":["/b","a"]`},
		{`"kind":"execute","rawInput":{"command":"make","workdir":"/etc"}`, `"target":"cd '/etc' && make"`},
		{`"kind":"execute","title":"make"`, `"action":"command","approvalId"`},
	} {
		r := startReplay(t, "text", record.Order{})
		r.RecordOutput([]byte(`{"id":0,"method":"` + permissionMethod + `","params":{"toolCall":{"toolCallId":"c",` + c.call + `}}}`))
		if actual := string(record.Marshal(r.GetLastRequest())); !strings.Contains(actual, c.expected) {
			t.Errorf("%s: expected a request with %s, actual %s", c.call, c.expected, actual)
		}
	}
}
