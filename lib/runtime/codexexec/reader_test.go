package codexexec_test

import (
	"slices"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
)

const runtimeName, recordingPattern = "codex-exec", "codex/exec-*.out.jsonl"

// The usage of a turn with one, two and three calls to the scripted model.
var (
	oneCallUsage   = record.Usage{InputTokens: 1000, OutputTokens: 20}
	twoCallUsage   = record.Usage{InputTokens: 2200, CachedInputTokens: 400, OutputTokens: 45}
	threeCallUsage = record.Usage{InputTokens: 3600, CachedInputTokens: 1200, OutputTokens: 75}
)

func TestRecordings(t *testing.T) {
	runtimetest.AssertRecordings(t, runtimeName, recordingPattern, map[string]runtimetest.ExpectedResult{
		"exec-401":                 {Outcome: record.Failed, Class: record.ClassRuntime},
		"exec-429":                 {Outcome: record.Failed, Class: record.ClassTransient},
		"exec-500":                 {Outcome: record.Failed, Class: record.ClassTransient},
		"exec-unreachable":         {Outcome: record.Failed, Class: record.ClassTransient},
		"exec-ask-async":           {Outcome: record.Succeeded, Text: "Which database should I use?\n- SQLite\n- Postgres\n\nWaiting for your answer.", Usage: twoCallUsage},
		"exec-command":             {Outcome: record.Succeeded, Text: "It printed three lines.", Usage: twoCallUsage},
		"exec-command-fail":        {Outcome: record.Succeeded, Text: "The command failed.", Usage: twoCallUsage},
		"exec-command-outlives":    {Outcome: record.Succeeded, Text: "It is still running.", Usage: twoCallUsage},
		"exec-drop-recover":        {Outcome: record.Succeeded, Text: "This text is complete.", Usage: oneCallUsage},
		"exec-patch":               {Outcome: record.Succeeded, Text: "Edited three files.", Usage: twoCallUsage},
		"exec-plan":                {Outcome: record.Succeeded, Text: "Plan done.", Usage: threeCallUsage},
		"exec-reasoning":           {Outcome: record.Succeeded, Text: "The answer is 4.", Usage: oneCallUsage},
		"exec-text":                {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"exec-resume-first":        {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"exec-approval":            {Outcome: record.Failed, Class: record.ClassPermanent, Text: "Finished.", Usage: twoCallUsage, Denials: 1},
		"exec-dash":                {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"exec-image":               {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"exec-no-git":              {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"exec-stdin-open":          {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"exec-stdin-prompt":        {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"exec-resume":              {Outcome: record.Succeeded, Text: "I see 2 prompts in this thread.", Usage: oneCallUsage.Add(oneCallUsage)},
		"exec-resume-unknown-name": {Outcome: record.Succeeded, Text: "I see 1 prompts in this thread.", Usage: oneCallUsage},
		"exec-sigint":              {Outcome: record.Failed, Class: record.ClassTransient},
		"exec-sigterm":             {Outcome: record.Failed, Class: record.ClassTransient},
		"exec-subagent":            {Outcome: record.Succeeded, Text: "The sub-agent is done.", Usage: threeCallUsage},
		"exec-tool-call":           {Outcome: record.Succeeded, Text: "Done.", Usage: record.Usage{InputTokens: 6000, CachedInputTokens: 2400, OutputTokens: 300}},
	})
}

func TestEvents(t *testing.T) {
	for recording, parts := range map[string][]string{
		"command-fail": {`"action":"command","target":"echo checking; ls missing.txt; exit 3"`, `"errorText":"exit status 3\nchecking`},
		"patch":        {`"targets":["/home/dev/project/README.md","/home/dev/project/hello.txt","/home/dev/project/old.txt"]`, `"tool-output"`},
		"plan":         {`"status":"pending"`, `"status":"completed"`},
		"drop-recover": {`"code":"retry"`},
		"subagent":     {`"action":"agent"`},
	} {
		runtimetest.AssertEventsContain(t, runtimeName, "codex/exec-"+recording+".out.jsonl", parts...)
	}
}

func TestToolCallItems(t *testing.T) {
	run := runtimetest.Normalize(t, runtimeName, runtimetest.ReadRecording(t, "codex/exec-tool-call.out.jsonl"))
	var actual []string
	for _, event := range run.Events {
		switch event.Kind {
		case record.KindToolInput:
			actual = append(actual, event.ToolCallID+" "+event.ToolName+" "+event.Action)
		case record.KindToolOutput, record.KindToolError:
			actual = append(actual, event.ToolCallID+" "+event.Kind)
		}
	}
	// The calls of exec (item_0, item_2) and wait (item_4) produce no events.
	expected := []string{
		"item_1 exec_command command", "item_1 tool-output",
		"item_3 view_image read", "item_3 tool-output",
		"item_5 sleep other", "item_5 tool-output",
		"item_6 collaborationlist_agents other", "item_6 tool-output", // has no item.started
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("expected tool events %q, actual %q", expected, actual)
	}
}

func TestCorruptInput(t *testing.T) {
	runtimetest.AssertHandlesCorruptInput(t, runtimeName, recordingPattern)
}

func FuzzReader(parser *testing.F) { runtimetest.FuzzReader(parser, runtimeName, recordingPattern) }
