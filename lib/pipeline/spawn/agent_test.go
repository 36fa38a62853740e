package spawn_test

import (
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

const agentRuntime = "claude-code" // simulated by testdata/agent.sh

func withSession(o *record.Order)   { o.SessionID = "s1" }
func withoutFollow(o *record.Order) { o.Follow = false }

func (f *spawnFixture) assertNormalizedContains(texts ...string) {
	f.Helper()
	out := f.normalizeOutput()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			f.Errorf("expected %s in the normalized output, actual:\n%s", text, textutil.TailUTF8(out, 5000))
		}
	}
}

func TestWarmProcess(t *testing.T) {
	f := startSpawn(t)
	first := f.sendOrder(agentRuntime, "later")
	pid := f.waitForRecord(record.KindRunStart, first).PID
	f.waitForRunEnd(first, record.ReasonTurnEnd, "")
	f.unblockScript()
	f.waitUntil("output between runs", func() bool { return f.fileExists("printed") })

	second := f.sendOrder(agentRuntime, "hi", withSession)
	if actual := f.waitForRecord(record.KindRunStart, second).PID; actual != pid {
		t.Errorf("expected the warm process %d, actual %d", pid, actual)
	}
	f.waitForOutput(second, "between")
	f.waitForRunEnd(second, record.ReasonTurnEnd, "")
	f.assertNormalizedContains(`"outcome":"succeeded"`)

	f.sendControl(record.KindRelease, second, record.Control{Head: record.Head{Thread: "t"}})
	f.waitUntil("the warm process to exit", func() bool { return !isAnyAlive(pid) })
}

func TestWarmProcessServesOnlyTheSameOrder(t *testing.T) {
	for name, option := range map[string]func(*record.Order){
		"session":     func(o *record.Order) { o.SessionID = "s2" },
		"no session":  func(o *record.Order) { o.SessionID = "" },
		"directory":   func(o *record.Order) { o.Cwd = "/" },
		"model":       func(o *record.Order) { o.Model = "other" },
		"environment": func(o *record.Order) { o.Env = map[string]string{"A": "1"} },
		"runtime": func(o *record.Order) {
			o.Runtime = "shell"
			o.Prompt = "true"
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startSpawn(t)
			first := f.sendOrder(agentRuntime, "hi")
			pid := f.waitForRecord(record.KindRunStart, first).PID
			f.waitForRunEnd(first, record.ReasonTurnEnd, "")
			if next := f.waitForRecord(record.KindRunStart, f.sendOrder(agentRuntime, "hi", withSession, option)).PID; next == 0 || isAnyAlive(pid) {
				t.Errorf("expected a new process to replace %d, actual: PID %d, old process alive: %v", pid, next, isAnyAlive(pid))
			}
		})
	}
}

func TestWarmProcessThatHasExitedIsReplaced(t *testing.T) {
	f := startSpawn(t)
	f.waitForRunEnd(f.sendOrder(agentRuntime, "quit"), record.ReasonTurnEnd, "")
	f.unblockScript()
	f.waitUntil("the warm process to exit", func() bool { return len(f.listLockFiles()) == 0 })
	f.waitForRunEnd(f.sendOrder("shell", "true", func(o *record.Order) { o.Thread = "other" }), record.ReasonExit, "")
	run := f.sendOrder(agentRuntime, "hi", withSession)
	pid := f.waitForRecord(record.KindRunStart, run).PID
	f.waitForRunEnd(run, record.ReasonTurnEnd, "")
	f.stdin.Close()
	f.requireNoError(f.cmd.Wait())
	if isAnyAlive(pid) {
		t.Errorf("expected warm process %d to exit with spawn, actual: alive", pid)
	}
}

func TestAgentThatKeepsRunningAfterItsResultHasSucceeded(t *testing.T) {
	f := startSpawn(t)
	f.waitForRunEnd(f.sendOrder(agentRuntime, "stay", withoutFollow, withGrace(50)), record.ReasonExit, "")
	f.assertNormalizedContains(`"outcome":"succeeded"`)
}

func TestFailedTurnIsNotKept(t *testing.T) {
	f := startSpawn(t)
	f.waitForRunEnd(f.sendOrder(agentRuntime, "fail"), record.ReasonExit, "")
	f.assertNormalizedContains(`"outcome":"failed"`)
}

func TestSummaryPrecedesPrompt(t *testing.T) {
	f := startSpawn(t)
	summary := func(o *record.Order) { o.Summary = "so far" }
	run := f.sendOrder(agentRuntime, "hi", summary)
	if prompt := f.waitForRecord(record.KindRunStart, run).Prompt; prompt != "hi" {
		t.Errorf("expected the prompt %q in the run-start, actual %q", "hi", prompt)
	}
	f.waitForOutput(run, `"text":"so far\n\nhi"`)
	f.waitForRunEnd(run, record.ReasonTurnEnd, "")
	run = f.sendOrder(agentRuntime, "hi", summary, withSession) // a session that has missed another runtime's turns
	f.waitForOutput(run, `"text":"so far\n\nhi"`)
	f.waitForRunEnd(run, record.ReasonTurnEnd, "")
	f.waitForOutput(f.sendOrder(agentRuntime, "hi", withSession), `"text":"hi"`)
}

func TestLongLineIsSplitBetweenCharacters(t *testing.T) {
	f := startSpawn(t)
	f.sendOrder(agentRuntime, "long")
	euroCount := 0
	f.readUntil(func(s outputRecord) bool {
		euroCount += strings.Count(s.Data, "€")
		if len(s.Data) > record.MaxRawBytes || strings.Contains(strings.TrimSuffix(s.Data, "\n"), "\n") {
			t.Errorf("expected at most one line and %d bytes in a record, actual %d bytes", record.MaxRawBytes, len(s.Data))
		}
		return s.Kind == record.KindRunEnd
	})
	if euroCount != 100_000 || strings.Contains(f.normalizeOutput(), `"unknown"`) {
		t.Errorf("expected 100000 characters and no unknown event, actual %d characters", euroCount)
	}
}

func TestAutomaticAnswerPrecedesRequest(t *testing.T) {
	withGrant := func(o *record.Order) { o.Grants = []record.Grant{{Action: "command", Target: "make"}} }
	for name, testCase := range map[string]struct {
		option       func(*record.Order)
		by, behavior string
		outcome      string
	}{
		"no controls":     {withoutFollow, record.ByNobody, "deny", record.Failed},
		"asking disabled": {func(o *record.Order) { o.AskTimeoutMs = -1 }, record.ByNobody, "deny", record.Failed},
		"rule":            {func(o *record.Order) { o.Allow = []string{"command:make"} }, record.ByRule, "allow", record.Succeeded},
		"grant":           {withGrant, record.ByRule, "allow", record.Succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			f := startSpawn(t)
			run := f.sendOrder(agentRuntime, "ask", testCase.option)
			answer := f.waitForRecord(record.KindAnswer, run)
			if request := f.waitForOutput(run, "can_use_tool"); answer.By != testCase.by || answer.ApprovalID != run+".1" || request.N != answer.N+1 {
				t.Errorf("expected an answer by %s directly before its request, actual %+v and %+v", testCase.by, answer, request)
			}
			f.waitForOutput(run, `"behavior":"`+testCase.behavior)
			f.waitForRecord(record.KindRunEnd, run)
			f.assertNormalizedContains(`"outcome":"`+testCase.outcome, `"kind":"approval-resolved"`)
		})
	}
}

func TestUserAnswers(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder(agentRuntime, "ask")
	f.waitForOutput(run, "can_use_tool")
	answer := func(id, decision string) {
		f.sendControl(record.KindAnswer, run, record.Control{ApprovalID: run + id, Verdict: record.Verdict{Decision: decision, By: record.ByUser}})
	}
	answer(".7", record.DecisionDeny)
	answer(".1", record.DecisionAlways)
	answer(".1", record.DecisionDeny)
	first := f.waitForRecord(record.KindAnswer, run)
	second := f.waitForRecord(record.KindAnswer, run)
	if first.Decision != record.DecisionAlways || second.By != record.ByRule {
		t.Errorf("expected the decision always and then an answer by rule, actual %+v and %+v", first, second)
	}
	f.waitForRunEnd(run, record.ReasonTurnEnd, "")
	f.assertNormalizedContains(`"outcome":"succeeded"`)
}

func TestSteer(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder(agentRuntime, "listen")
	f.sendControl(record.KindSteer, run, record.Control{Message: "m2", Text: "and this"})
	if actual := f.waitForRecord(record.KindDelivered, run).Message; actual != "m2" {
		t.Errorf("expected delivery of m2, actual %q", actual)
	}
	f.waitForRunEnd(run, record.ReasonTurnEnd, "")
}

func TestCancelUsesAgentProtocol(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder(agentRuntime, "listen", withGrace(3_600_000))
	f.waitForOutput(run, "init")
	f.sendControl(record.KindCancel, run, record.Control{Why: record.WhyShutdown})
	f.waitForOutput(run, "aborted")
	f.waitForRunEnd(run, record.ReasonManualCancel, record.WhyShutdown)
	f.assertNormalizedContains(`"outcome":"cancelled"`)
}

// outputTimeoutMs is far longer than the test's agent takes to print its first lines.
const outputTimeoutMs = 1500

func withOutputTimeout(o *record.Order) { o.NoOutputTimeoutMs = outputTimeoutMs }

// waitPastOutputTimeout returns when a timeout of outputTimeoutMs that began before the call has elapsed.
func (f *spawnFixture) waitPastOutputTimeout() {
	f.Helper()
	timerRun := f.sendOrder("shell", "sleep 600", func(o *record.Order) {
		o.Thread = "timer"
		o.Scope = ""
		o.TimeoutMs = outputTimeoutMs + 100
	})
	f.waitForRunEnd(timerRun, record.ReasonOverallTimeout, "")
}

func TestKeepAlivesDoNotResetOutputTimeout(t *testing.T) {
	f := startSpawn(t)
	end := f.waitForRunEnd(f.sendOrder(agentRuntime, "noise", withOutputTimeout), record.ReasonNoOutputTimeout, "")
	if end.Watchdog != "silence" || end.LimitMs != outputTimeoutMs {
		t.Errorf("expected the silence watchdog at %d ms, actual %q at %d ms", outputTimeoutMs, end.Watchdog, end.LimitMs)
	}
}

func TestOpenToolCallPausesOutputTimeout(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder(agentRuntime, "tool", withOutputTimeout)
	f.waitForOutput(run, "tool_use")
	f.waitPastOutputTimeout()
	f.unblockScript()
	f.waitForRunEnd(run, record.ReasonTurnEnd, "")
}

func TestTimeoutsPauseWhileRequestIsOpen(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder(agentRuntime, "ask", withOutputTimeout, func(o *record.Order) { o.TimeoutMs = outputTimeoutMs })
	f.waitForOutput(run, "can_use_tool")
	f.waitPastOutputTimeout()
	f.sendControl(record.KindAnswer, run, record.Control{ApprovalID: run + ".1", Verdict: record.Verdict{Decision: record.DecisionAlways}})
	f.waitForRunEnd(run, record.ReasonTurnEnd, "")
}

func TestBackgroundWorkKeepsStdinUntilOutputTimeout(t *testing.T) {
	f := startSpawn(t)
	run := f.sendOrder(agentRuntime, "background", withOutputTimeout, func(o *record.Order) { o.Mode = record.ModeAuto })
	f.waitForOutput(run, "answered")
	f.waitForRunEnd(run, record.ReasonExit, "")
	f.assertNormalizedContains(`"outcome":"succeeded"`)
}
