package opencode_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
	"convoy/lib/textutil"
)

const recordingPattern = "opencode/*.out.jsonl"

// sumUsage returns the usage that the scripted model reports for calls at these steps of its
// script.
func sumUsage(steps ...int64) (u record.Usage) {
	for _, n := range steps {
		u = u.Add(record.Usage{InputTokens: 100 * n, CachedInputTokens: 20, OutputTokens: 10 * n, CostUSD: float64(120*n-20) / 1e6})
	}
	return u
}

func TestRecordings(t *testing.T) {
	expected := map[string]runtimetest.ExpectedResult{}
	add := func(result runtimetest.ExpectedResult, names string) {
		for name := range strings.FieldsSeq(names) {
			if !strings.HasPrefix(name, "run-") {
				name = "serve-" + name
			}
			expected[name] = result
		}
	}
	expectSuccess := func(text string, denials int, steps ...int64) runtimetest.ExpectedResult {
		return runtimetest.ExpectedResult{Outcome: record.Succeeded, Text: text, Denials: denials, Usage: sumUsage(steps...)}
	}
	expectFailure := func(class, text string, denials int, steps ...int64) runtimetest.ExpectedResult {
		return runtimetest.ExpectedResult{Outcome: record.Failed, Class: class, Text: text, Denials: denials, Usage: sumUsage(steps...)}
	}
	const hello, done, recall = "Hello from the mock model.", "All done.", "I was sent 2 user messages."
	slow := "w0"
	for i := 1; i < 40; i++ {
		slow += fmt.Sprint(" w", i)
	}
	add(expectSuccess(hello, 0, 1), "text resume-first global-event run-stdin-open")
	add(expectSuccess(hello, 0, 1, 1), "overflow run-overflow")
	add(expectSuccess("The answer is 4.", 0, 1), "reasoning run-text")
	add(expectSuccess("It says hello.", 0, 1, 2), "read run-tool")
	add(expectSuccess(done, 0, 1, 2), "bash edit parallel todo question permission-allow permission-outside")
	add(expectSuccess(done, 1, 1, 2), "permission-deny-message")
	add(expectSuccess(done, 0, 1, 2, 3), "tool-invalid")
	add(expectSuccess("It failed.", 0, 1, 2), "bash-fail")
	add(expectSuccess("No such file.", 0, 1, 2), "tool-fail")
	add(expectSuccess("ok", 0, 1, 2), "env big-output")
	add(expectSuccess("The sub-agent finished.", 0, 1, 2, 1, 2), "subagent subagent-permission")
	add(expectSuccess(recall, 0, 1), "resume resume-after-kill abort-reprompt")
	add(expectSuccess(recall, 0, 1, 1), "busy busy-tool")
	add(expectSuccess(recall, 1, 1, 2, 1), "session-rules")
	add(expectSuccess("Recovered.", 0, 1), "429-recover")
	add(expectSuccess("Second attempt works.", 0, 1), "drop")
	add(expectSuccess(slow, 0, 1), "reconnect")
	add(expectSuccess("", 1, 1), "permission-deny question-reject")
	add(expectSuccess("", 2, 1), "permission-parallel-deny")
	add(runtimetest.ExpectedResult{Outcome: record.Cancelled}, "abort-tool permission-abort")
	add(runtimetest.ExpectedResult{Outcome: record.Cancelled, Text: "w0 w1 w2 w3"}, "abort")
	add(runtimetest.ExpectedResult{Outcome: record.Cancelled, Text: "w0 w1 w2 w3 w4 w5"}, "busy-abort")
	add(expectFailure(record.ClassRuntime, "", 0), "401 run-401")
	add(expectFailure(record.ClassRuntime, "It says hello.", 0, 1, 2), "sync")
	add(expectFailure(record.ClassTransient, "", 0), "429 500 unreachable sigterm sigkill no-password port-fallback other-directory unknown-session")
	add(expectFailure(record.ClassPermanent, "", 0), "overflow-no-compact unknown-model unknown-agent")
	add(expectFailure(record.ClassPermanent, "This is cut sho", 0, 1), "length")
	add(expectFailure(record.ClassPermanent, "", 1, 1), "run-permission")
	runtimetest.AssertRecordings(t, "opencode", recordingPattern, expected)
}

// summarizeEvents formats each event other than deltas, metadata and context-window events.
func summarizeEvents(events []record.Event) string {
	var lines []string
	for _, e := range events {
		if strings.HasSuffix(e.Kind, "-delta") || e.Kind == record.KindMetadata || e.Kind == record.KindContextWindow {
			continue
		}
		line := fmt.Sprintln(e.Kind, e.ToolCallID, e.Action, e.Target, e.Text, textutil.FormatOneLine(e.ErrorText, 20), e.Code, e.Question,
			strings.Join(e.Options, "/"), e.Decision, strings.Join(e.Answers, "/"), e.By)
		for _, step := range e.Steps {
			line += step.Text + " " + step.Status
		}
		if e.Partial {
			line += " (partial)"
		}
		if e.ParentToolCallID != "" {
			line += " under " + e.ParentToolCallID
		}
		if strings.Contains(e.Diff, "-hello\n+goodbye") {
			line += " (diff)"
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, " | ")
}

func readRecording(t *testing.T, name string) []byte {
	return runtimetest.ReadRecording(t, "opencode/"+name+".out.jsonl")
}

func TestEvents(t *testing.T) {
	for name, expected := range map[string]string{
		"serve-reasoning": "reasoning Two plus two is four. | text The answer is 4.",
		"serve-read":      "tool-input call_1 read hello.txt | text Reading it. | tool-output call_1 | text It says hello.",
		"run-tool":        "text Reading it. | tool-input call_1 read hello.txt | tool-output call_1 | text It says hello.",
		"serve-edit":      "tool-input call_1 edit hello.txt | tool-output call_1 (diff) | text All done.",
		"serve-bash-fail": "tool-input call_1 command echo oops >&2; exit 3 | tool-progress call_1 oops | tool-error call_1 exit status 3 oops | text It failed.",
		"serve-todo":      "plan-progress Write tests in-progress | tool-input call_1 other | tool-output call_1 | text All done.",
		"serve-drop":      "text First attempt breaks (partial) | runtime-notice retry | text Second attempt works.",
		"serve-abort":     "text w0 w1 w2 w3 (partial)",
		"serve-overflow":  "context-compaction | text Hello from the mock model.",
		"run-overflow":    "context-compaction | text Hello from the mock model.",
		"serve-abort-tool": "tool-input call_1 command echo started; sleep 60 | tool-progress call_1 started | " +
			"tool-error call_1 started <shell_metad…",
		"serve-tool-invalid": "tool-input call_1 other | tool-error call_1 The arguments provid… | " +
			"tool-input call_2 read | tool-error call_2 The read tool was ca… | text All done.",
		"serve-question": "tool-input call_1 other | approval-request call_1 Which colour? Red/Blue | " +
			"approval-resolved allow Blue person | tool-output call_1 | text All done.",
		"serve-permission-outside": "tool-input call_1 read ../outside.txt | approval-request call_1 read /home/dev/outside.txt | " +
			"approval-resolved allow person | tool-output call_1 | text All done.",
		"serve-permission-deny-message": "tool-input call_1 edit hello.txt | approval-request call_1 edit /home/dev/project/hello.txt (diff) | " +
			"approval-resolved deny person | tool-error call_1 The user rejected pe… | text All done.",
		"serve-permission-abort": "tool-input call_1 command touch made.txt && echo made | approval-request call_1 command touch made.txt && echo made | " +
			"approval-resolved deny run-end | tool-error call_1 Tool execution abort…",
		"serve-subagent-permission": "tool-input call_1 agent Look around | tool-input call_2 command touch made.txt && echo made under call_1 | " +
			"approval-request call_2 command touch made.txt && echo made under call_1 | approval-resolved allow person | " +
			"tool-progress call_2 made under call_1 | tool-output call_2 under call_1 | text All done. under call_1 | " +
			"tool-output call_1 | text The sub-agent finished.",
	} {
		if actual := summarizeEvents(runtimetest.Normalize(t, "opencode", readRecording(t, name)).Events); actual != expected {
			t.Errorf("%s:\nexpected %s\nactual   %s", name, expected, actual)
		}
	}
	run := runtimetest.Normalize(t, "opencode", readRecording(t, "serve-subagent"))
	if windows := run.FilterEvents(record.KindContextWindow); len(windows) != 2 || windows[1].UsedTokens != 220 {
		t.Errorf("expected two context-window events, the second with 220 tokens, actual %+v", windows)
	}
}

// A sub-agent's idle status, a finished step and a summary must not be mistaken for the end of the
// turn.
func TestNoSuccessBeforeTheEnd(t *testing.T) {
	for name, end := range map[string]string{"serve-subagent": `"type":"idle"`, "serve-overflow": `"type":"idle"`,
		"serve-busy": `"type":"idle"`, "run-tool": "step_finish", "run-overflow": "step_finish"} {
		output := readRecording(t, name)
		output = output[:bytes.LastIndex(output, []byte(end))]
		for len(output) > 0 {
			output = output[:bytes.LastIndexByte(output[:len(output)-1], '\n')+1]
			if runtimetest.Normalize(t, "opencode", append([]byte("{}\n"), output...)).End.Outcome == record.Succeeded {
				t.Fatalf("%s: expected no success before the final event, actual success after %d lines", name, bytes.Count(output, []byte("\n")))
			}
		}
	}
}

func TestRequestsReportTheirFullScope(t *testing.T) {
	for request, expected := range map[string]string{
		`"external_directory","patterns":["/etc/*"],"metadata":{"command":"go test ./..."}`:                         "other /etc/* []",
		`"edit","metadata":{"filepath":"a, b","files":[{"filePath":"/p/a"},{"filePath":"/p/b","movePath":"/x/b"}]}`: "edit /p/a [/p/a /p/b /x/b]",
		`"read","patterns":["mcp:db:users"],"metadata":{}`:                                                          "other mcp:db:users []",
		`"task","patterns":["deployer"],"metadata":{}`:                                                              "other deployer []",
		`"db_drop","patterns":["*"],"metadata":{}`:                                                                  "other db_drop []",
		`"webfetch","patterns":["https://example.com/a"],"metadata":{}`:                                             "fetch https://example.com/a []",
	} {
		line := `{"type":"permission.asked","properties":{"id":"per_1","sessionID":"ses_1","permission":` + request + "}}\n"
		e := runtimetest.Normalize(t, "opencode", []byte(line)).FilterEvents(record.KindApprovalRequest)[0]
		if actual := fmt.Sprint(e.Action, " ", e.Target, " ", e.Targets); actual != expected {
			t.Errorf("%s: expected %s, actual %s", request, expected, actual)
		}
	}
}

func TestCorruptInput(t *testing.T) {
	runtimetest.AssertHandlesCorruptInput(t, "opencode", recordingPattern)
}

func FuzzReader(f *testing.F) { runtimetest.FuzzReader(f, "opencode", recordingPattern) }

func TestCostOverflowDoesNotPreventRunEnd(t *testing.T) {
	output := strings.ReplaceAll(string(readRecording(t, "serve-read")), `"cost":`, `"cost":1e308,"was":`)
	if end := runtimetest.Normalize(t, "opencode", []byte(output)).End; end.Outcome != record.Succeeded {
		t.Errorf("expected success, actual %+v", end)
	}
}
