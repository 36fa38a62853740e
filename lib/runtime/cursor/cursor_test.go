package cursor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
)

const (
	runtimeName   = "cursor"
	samplePattern = runtimeName + "/*.jsonl"
)

func TestSamples(t *testing.T) {
	runtimetest.AssertRecordings(t, runtimeName, samplePattern, map[string]runtimetest.ExpectedResult{
		"partial": {Outcome: record.Succeeded, Text: "haha is all it says.",
			Usage: record.Usage{InputTokens: 4900, CachedInputTokens: 4000, OutputTokens: 30}},
		"tools": {Outcome: record.Failed, Class: record.ClassPermanent, Text: "I added VERSION. The push was not allowed.",
			Usage: record.Usage{InputTokens: 14400, CachedInputTokens: 12000, OutputTokens: 160}, Denials: 1},
		"failure": {Outcome: record.Failed, Class: record.ClassTransient, Text: "There is one file, and"},
	})
}

func TestCorruptInput(t *testing.T) {
	runtimetest.AssertHandlesCorruptInput(t, runtimeName, samplePattern)
}

func FuzzReader(f *testing.F) { runtimetest.FuzzReader(f, runtimeName, samplePattern) }

func readSample(t *testing.T, key string) []byte {
	return runtimetest.ReadRecording(t, runtimeName+"/"+key+".constructed.jsonl")
}

func TestEvents(t *testing.T) {
	for key, expected := range map[string][]string{
		"partial": {
			"reasoning-delta The file has ", "reasoning-delta the answer.", "reasoning The file has the answer.",
			"text-delta Opening", "text-delta  the", "text-delta  file.", "text Opening the file.",
			"tool-input read read /home/dev/project/laugh.txt", "tool-output haha\n",
			"text-delta ha", "text-delta ha", "text-delta  is all", "text-delta  it says.", "text haha is all it says.",
		},
		"tools": {
			"text Running the checks.", "tool-input shell command make check", "tool-input shell command ls",
			"tool-output Makefile\n", "tool-error exit status 2\nVERSION is missing\n",
			"tool-input edit edit /home/dev/project/VERSION", "tool-output --- /dev/null\n+++ b/VERSION\n@@ -0,0 +1 @@\n+1.0",
			"tool-input shell command git push", "tool-error not allowed", "text I added VERSION. The push was not allowed.",
		},
	} {
		if actual := runtimetest.Normalize(t, runtimeName, readSample(t, key)).FormatEvents(); !slices.Equal(actual, expected) {
			t.Errorf("%s:\nexpected %q\nactual   %q", key, expected, actual)
		}
	}
}

func TestLinesMissingFromSamples(t *testing.T) {
	run := runtimetest.Normalize(t, runtimeName, []byte(`{"type":"retry","subtype":"starting"}
{"type":"tool_call","subtype":"started","call_id":"a","tool_call":{"function":{"name":"lookup","arguments":"{\"q\":1}"}}}
{"type":"tool_call","subtype":"completed","call_id":"a","tool_call":{"function":{"name":"lookup","result":{"error":"no such thing"}}}}
{"type":"tool_call","subtype":"completed","call_id":"b","tool_call":{"updateTodosToolCall":{"args":{},"result":{"success":{"todos":[{"content":"One","status":"TODO_STATUS_IN_PROGRESS"}]}}}}}
{"type":"future_type"}
{"type":"result","subtype":"success","result":"Only here."}`))
	expected := []string{
		"runtime-notice retry retry starting",
		"tool-input lookup other",
		"tool-error no such thing",
		"tool-input updateTodos other",
		`tool-output {"todos":[{"content":"One","status":"TODO_STATUS_IN_PROGRESS"}]}`,
		"plan-progress [{One in-progress}]",
		"unknown future_type",
		"text Only here.",
	}
	if actual := run.FormatEvents(); !slices.Equal(actual, expected) {
		t.Errorf("expected %q\nactual   %q", expected, actual)
	}
	if expected := "Only here."; run.End.Text != expected {
		t.Errorf("expected answer %q, actual %q", expected, run.End.Text)
	}
}

func TestDenialSuggestsSupportedFlag(t *testing.T) {
	actual := runtimetest.Normalize(t, runtimeName, readSample(t, "tools")).End.Error.Message
	if expected := "git push; --mode auto"; !strings.Contains(actual, expected) {
		t.Errorf("expected an error containing %q, actual %q", expected, actual)
	}
}

func TestLastTurnDeterminesOutcome(t *testing.T) {
	output := slices.Concat(readSample(t, "partial"), readSample(t, "partial"), readSample(t, "failure"))
	end := runtimetest.Normalize(t, runtimeName, output).End
	if end.Outcome != record.Failed || end.Usage.OutputTokens != 60 {
		t.Errorf("expected failed with 60 output tokens, actual %s with %+v", end.Outcome, end.Usage)
	}
}

func TestFailureIsClassifiedFromStderr(t *testing.T) {
	for stderr, expected := range map[string]string{
		"Error: Authentication required. Please run 'agent login' first":      "runtime: Error: Authentication required",
		"Warning: The provided API key is invalid.\nThe API key was loaded":   "runtime: Warning: The provided API key is invalid; run `cursor-agent login`",
		"Cannot use this model: x. Available models: auto":                    "permanent: Cannot use this model: x",
		"ActionRequiredError: Named models unavailable":                       "permanent: ActionRequiredError: Named models",
		"a harmless remark\nActionRequiredError: You've hit your usage limit": "quota: ActionRequiredError: You've hit",
		"ConnectError: [unavailable]":                                         "transient: ConnectError",
		"You've hit your usage limit":                                         "quota: You've hit",
		"a crash":                                                             "transient: exit status 1 before the turn was finished: a crash",
	} {
		end := runtimetest.Normalize(t, "", fmt.Appendf(nil, `{"kind":"run-start","run":"R","n":1,"runtime":"cursor"}
%s
{"kind":"run-end","run":"R","n":3,"reason":"exit","exitCode":1}`, record.Marshal(record.NewRaw("R", 2, record.Stderr, []byte(stderr))))).End
		if actual := end.Error.Class + ": " + end.Error.Message; !strings.HasPrefix(actual, expected) {
			t.Errorf("expected an error that begins with %q, actual %q", expected, actual)
		}
	}
}
