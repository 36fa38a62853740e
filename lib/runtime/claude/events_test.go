package claude_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
)

func readRecording(t *testing.T, recordingName string) []byte {
	return runtimetest.ReadRecording(t, runtimeName+"/"+recordingName+".out.jsonl")
}

// readRecordingUntil returns a recording up to and including the nth line that contains marker.
func readRecordingUntil(t *testing.T, recordingName, marker string, n int) []byte {
	var output []byte
	matchCount := 0
	for line := range bytes.Lines(readRecording(t, recordingName)) {
		output = append(output, line...)
		if bytes.Contains(line, []byte(marker)) {
			matchCount++
		}
		if matchCount == n {
			return output
		}
	}
	t.Fatalf("recording %s: expected %d lines that contain %s, actual %d", recordingName, n, marker, matchCount)
	return nil
}

// assertEventPrefixes asserts that each element of actual begins with the same element of expected.
func assertEventPrefixes(t *testing.T, actual, expected []string) {
	t.Helper()
	if !slices.EqualFunc(actual, expected, strings.HasPrefix) {
		t.Errorf("expected %q\nactual   %.90q", expected, actual)
	}
}

func TestDeltas(t *testing.T) {
	for recordingName, expected := range map[string][]string{
		"thinking": {
			"reasoning-delta Six times seven",
			"reasoning-delta  is 42.",
			"reasoning Six times seven is 42.",
			"text-delta The answer",
			"text-delta  is 42.",
			"text The answer is 42.",
			"context-window 672 1000000",
		},
		"stream-error-event": {
			"text-delta First att",
			"text-delta empt is ",
			"text partial First attempt is ",
			"text Second attempt is whole.",
			"context-window 672 1000000",
		},
		"interrupt": {
			"text-delta 1 ",
			"text-delta 2 ",
			"text-delta 3 ",
			"text partial 1 2 3 ",
			"context-window 651 1000000",
		},
	} {
		t.Run(recordingName, func(t *testing.T) {
			run := runtimetest.Normalize(t, runtimeName, readRecording(t, recordingName))
			assertEventPrefixes(t, run.FormatEvents(), expected)
		})
	}
}

func TestEvents(t *testing.T) {
	const dir = "/home/dev/project/"
	for recordingName, expected := range map[string][]string{
		"tool-write-edit": {
			"tool-input Write edit " + dir + "new.txt",
			"tool-output --- /dev/null\n+++ " + dir + "new.txt\n@@ -0,0 +1,2 @@\n+one\n+two\n",
			"tool-input Edit edit " + dir + "new.txt",
			"tool-output --- " + dir + "new.txt\n+++ " + dir + "new.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+three\n",
			"text Written",
		},
		"tool-error": {
			"tool-input Bash command ls missing-dir",
			"tool-error Exit code 2",
			"tool-input Read read " + dir + "missing.txt",
			"tool-error File does not exist",
			"tool-input NoSuchTool other",
			"tool-error Error: No such tool",
			"text All three failed.",
		},
		"tool-image": {
			"tool-input Read read",
			"tool-output [image]",
			"text A red square.",
		},
		"tool-long-running": {
			"tool-input Bash command sleep 41",
			"tool-progress running for 30 s",
			"tool-output woke",
			"text Done.",
		},
		"mcp-tool": {
			"warning mcp-server MCP server broken",
			"tool-input mcp__demo__echo other",
			"approval-request tool mcp__demo__echo other",
			"tool-output echo: hi",
			"text Done.",
		},
		"subagent": {
			"tool-input Agent agent Count lines",
			"tool-progress Reading notes.txt",
			"> tool-input Read read",
			"> tool-output 1\talpha",
			"tool-output ",
			"text The agent counted two lines.",
		},
		"subagent-background-stdin": {
			"tool-input Agent agent",
			"tool-output Async",
			"text The agent is working.",
			"> text Looking.",
			"> tool-input Read",
			"> tool-output 1\talpha",
			"> text Two lines.",
			"runtime-notice task-completed Two lines.",
			"text The agent has finished.",
		},
		"ask-user-question": {
			"tool-input AskUserQuestion",
			"approval-request question AskUserQuestion other Which database? [SQLite Postgres]",
			"tool-output ",
			"text Noted.",
		},
		"permission-interrupted": {
			"tool-input Bash",
			"approval-request tool Bash command touch made.txt",
			"approval-resolved deny run-end",
			"tool-error ",
		},
		"stream-drop-recovers": {
			"text partial First attempt is ",
			"runtime-notice retry API error (unknown); retry 1 of 10",
			"text Second attempt is whole.",
		},
		"api-429": {
			"runtime-notice retry API error (429 rate_limit); retry 1 of 2",
			"runtime-notice retry",
			"warning api-error API Error",
		},
		"compact": {
			"context-compaction compacted a conversation of ",
		},
		"usage-limit": {
			"text Done.",
			"usage-limit 0.92 1799092800000",
			"usage-limit 1 1799092800000",
			"warning api-error You've hit",
			"text Hello, world.",
			"usage-limit",
		},
		"legacy-json": {
			"text I will read the file.",
			"tool-input Read read",
			"tool-output 1\talpha",
			"text It has two lines.",
		},
	} {
		t.Run(recordingName, func(t *testing.T) {
			run := runtimetest.Normalize(t, runtimeName, readRecording(t, recordingName))
			assertEventPrefixes(t, run.FormatEvents(record.KindTextDelta, record.KindContextWindow), expected)
		})
	}
}

func TestUnrecordedLines(t *testing.T) {
	run := runtimetest.Normalize(t, runtimeName, []byte(`{"type":"system","subtype":"init","session_id":"s","mcp_servers":[{"name":"db","status":"failed"}]}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"TodoWrite","input":{"todos":[{"content":"One","status":"in_progress"}]}}]}}
{"type":"control_request","request_id":"1","request":{"subtype":"can_use_tool","tool_name":"ExitPlanMode","input":{"plan":"Do it."}}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"b","name":"mcp__x__run","input":{"command":"ls"}}]}}
{"type":"future_type","status":{}}
{"type":"system","subtype":"future_type"}`))
	assertEventPrefixes(t, run.FormatEvents(record.KindToolError), []string{
		"warning mcp-server MCP server db",
		"tool-input TodoWrite other",
		"plan-progress [{One in-progress}]",
		"approval-request plan ExitPlanMode other Do it.",
		"tool-input mcp__x__run other",
		"unknown future_type",
		"unknown system/future_type",
	})
}

func TestRunOutcomes(t *testing.T) {
	readInPlanMode := func(recordingName string) []byte {
		return bytes.ReplaceAll(readRecording(t, recordingName), []byte(`"permissionMode":"default"`), []byte(`"permissionMode":"plan"`))
	}
	buildErrorResult := func(fields string) []byte {
		return []byte(`{"type":"result","subtype":"success","is_error":true,"terminal_reason":"api_error",` + fields + `}`)
	}
	for name, test := range map[string]struct {
		output   []byte
		expected string
	}{
		"an API key":                           {readRecording(t, "text"), "succeeded api-key"},
		"a usage limit":                        {readRecordingUntil(t, "usage-limit", resultMarker, 2), "failed quota until 1799092800000 subscription"},
		"the first 401":                        {readRecordingUntil(t, "api-401", "api_retry", 1), "failed runtime api-key"},
		"no login":                             {readRecording(t, "no-api-key"), "failed runtime"},
		"a lost session":                       {readRecording(t, "resume-unknown"), "failed transient session-lost sessionless"},
		"a user's denial":                      {readRecording(t, "permission-deny"), "succeeded by person api-key"},
		"no host to answer a request":          {readRecording(t, "permission-no-host"), "failed permanent denied by nobody api-key"},
		"stdin closed on a request":            {readRecording(t, "permission-stdin-closed"), "failed permanent denied by nobody api-key"},
		"a command in plan mode":               {readInPlanMode("permission-no-host"), "failed permanent denied by nobody api-key"},
		"an edit in plan mode":                 {bytes.ReplaceAll(readInPlanMode("permission-no-host"), []byte(`"Bash"`), []byte(`"Write"`)), "succeeded by mode api-key"},
		"a running sub-agent":                  {readRecordingUntil(t, "subagent-background-stdin", resultMarker, 1), "failed transient api-key"},
		"a sub-agent's unprocessed result":     {readRecordingUntil(t, "subagent-background-stdin", `"tasks":[]`, 1), "failed transient api-key"},
		"a background command that never ends": {readRecordingUntil(t, "bash-background", "keep_alive", 1), "succeeded api-key"},
		"a truncated second turn":              {readRecordingUntil(t, "two-turns", `"init"`, 2), "failed transient api-key"},
		"a turn interrupted by another":        {readRecordingUntil(t, "steer-now", resultMarker, 1), "cancelled api-key"},
		"error text that mentions limits":      {buildErrorResult(`"api_error_status":500,"result":"usage limit reached"`), "failed transient provider-unavailable sessionless"},
		"no such model":                        {buildErrorResult(`"api_error_status":404`), "failed permanent sessionless"},
		"no credit": {append([]byte(`{"type":"assistant","is_api_error_message":true,"error":"billing_error"}`+"\n"), buildErrorResult(`"api_error_status":400`)...),
			"failed quota sessionless"},
	} {
		end := runtimetest.Normalize(t, runtimeName, test.output).End
		if actual := summarizeRunEnd(end); actual != test.expected {
			t.Errorf("%s: expected %q, actual %q (error: %v)", name, test.expected, actual, end.Error)
		}
	}
}

// summarizeRunEnd returns the outcome, failure, denials and billing of end as one line.
func summarizeRunEnd(end record.RunEnd) string {
	summary := end.Outcome
	if failure := end.Error; failure != nil {
		summary += " " + failure.Class + " " + failure.Code
		if failure.RetryAt != 0 {
			summary += fmt.Sprint(" until ", int64(failure.RetryAt))
		}
	}
	for _, denial := range end.Denials {
		summary += " by " + denial.By
	}
	if end.SessionID == "" {
		summary += " sessionless"
	}
	return strings.Join(strings.Fields(summary+" "+end.Billing), " ")
}

func TestSessionIDChangesAfterClear(t *testing.T) {
	run := runtimetest.Normalize(t, runtimeName, readRecording(t, "control-and-clear"))
	sessions := run.FilterEvents(record.KindMetadata)
	if len(sessions) != 2 || run.End.SessionID != sessions[1].SessionID {
		t.Errorf("expected 2 sessions and the second one in the run-end, actual %+v and %s", sessions, run.End.SessionID)
	}
}

// Budgets are enforced from the running count, so it must include each response once.
func TestUsageBeforeTheResult(t *testing.T) {
	actual := runtimetest.Normalize(t, runtimeName, readRecordingUntil(t, "tool-read", "message_stop", 2)).End.Usage
	if expected := newIncompleteUsage(1320, 1000, 46); actual == nil || *actual != expected {
		t.Errorf("expected %+v, actual %+v", expected, actual)
	}
}

func TestUsageFromRunningTotals(t *testing.T) {
	output := bytes.ReplaceAll(readRecording(t, "two-turns"), []byte("model_usage_since_last_result"), []byte("absent"))
	if actual := runtimetest.Normalize(t, runtimeName, output).End.Usage; actual.InputTokens != 1320 || actual.OutputTokens != 46 {
		t.Errorf("expected 1320 input and 46 output tokens, actual %+v", actual)
	}
}
