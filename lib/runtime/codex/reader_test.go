package codex_test

import (
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
)

const runtimeName, recordingPattern = "codex", "codex/app-*.out.jsonl"

// The usage of a turn with one, two and three calls to the scripted model.
var (
	oneCallUsage   = record.Usage{InputTokens: 1000, OutputTokens: 20}
	twoCallUsage   = record.Usage{InputTokens: 2200, CachedInputTokens: 400, OutputTokens: 45}
	threeCallUsage = record.Usage{InputTokens: 3600, CachedInputTokens: 1200, OutputTokens: 75}
)

func TestRecordings(t *testing.T) {
	runtimetest.AssertRecordings(t, runtimeName, recordingPattern, map[string]runtimetest.ExpectedResult{
		"app-401":                    {Outcome: record.Failed, Class: record.ClassRuntime},
		"app-429":                    {Outcome: record.Failed, Class: record.ClassTransient},
		"app-500":                    {Outcome: record.Failed, Class: record.ClassTransient},
		"app-unreachable":            {Outcome: record.Failed, Class: record.ClassTransient},
		"app-ask-async":              {Outcome: record.Succeeded, Text: "Which database should I use?\n- SQLite\n- Postgres\n\nWaiting for your answer.", Usage: twoCallUsage},
		"app-command":                {Outcome: record.Succeeded, Text: "It printed three lines.", Usage: twoCallUsage},
		"app-command-fail":           {Outcome: record.Succeeded, Text: "The command failed.", Usage: twoCallUsage},
		"app-command-outlives":       {Outcome: record.Succeeded, Text: "It is still running.", Usage: twoCallUsage},
		"app-drop-recover":           {Outcome: record.Succeeded, Text: "This text is complete.", Usage: oneCallUsage},
		"app-patch":                  {Outcome: record.Succeeded, Text: "Edited three files.", Usage: twoCallUsage},
		"app-plan":                   {Outcome: record.Succeeded, Text: "Plan done.", Usage: threeCallUsage},
		"app-reasoning":              {Outcome: record.Succeeded, Text: "The answer is 4.", Usage: oneCallUsage},
		"app-text":                   {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"app-resume-first":           {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"app-no-key":                 {Outcome: record.Failed, Class: record.ClassRuntime},
		"app-500-recover":            {Outcome: record.Succeeded, Text: "Recovered.", Usage: oneCallUsage},
		"app-approval-accept":        {Outcome: record.Succeeded, Text: "Finished.", Usage: twoCallUsage},
		"app-approval-decline":       {Outcome: record.Succeeded, Text: "Finished.", Usage: twoCallUsage, Denials: 1},
		"app-approval-error":         {Outcome: record.Succeeded, Text: "Finished.", Usage: twoCallUsage, Denials: 1},
		"app-approval-cancel":        {Outcome: record.Cancelled, Usage: oneCallUsage, Denials: 1},
		"app-approval-unanswered":    {Outcome: record.Failed, Class: record.ClassTransient},
		"app-handshake":              {Outcome: record.Failed, Class: record.ClassTransient},
		"app-resume-busy":            {Outcome: record.Failed, Class: record.ClassTransient},
		"app-resume-unknown":         {Outcome: record.Failed, Class: record.ClassTransient},
		"app-background":             {Outcome: record.Succeeded, Text: "Started them.", Usage: threeCallUsage},
		"app-direct-tools":           {Outcome: record.Succeeded, Text: "Edited three files.", Usage: twoCallUsage.Add(twoCallUsage)},
		"app-image":                  {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage.Add(oneCallUsage)},
		"app-interrupt":              {Outcome: record.Succeeded, Text: "Hello from the model.", Usage: oneCallUsage},
		"app-interrupt-command":      {Outcome: record.Cancelled, Usage: oneCallUsage},
		"app-overflow":               {Outcome: record.Failed, Class: record.ClassPermanent},
		"app-patch-approval-accept":  {Outcome: record.Succeeded, Text: "Edited three files.", Usage: twoCallUsage},
		"app-patch-approval-decline": {Outcome: record.Succeeded, Text: "Edited three files.", Usage: twoCallUsage, Denials: 1},
		"app-patch-bad":              {Outcome: record.Succeeded, Text: "The patch did not apply.", Usage: twoCallUsage},
		"app-resume":                 {Outcome: record.Succeeded, Text: "I see 2 prompts in this thread.", Usage: oneCallUsage},
		"app-resume-after-kill":      {Outcome: record.Succeeded, Text: "I see 2 prompts in this thread.", Usage: oneCallUsage},
		"app-resume-exclude-turns":   {Outcome: record.Succeeded, Text: "I see 3 prompts in this thread.", Usage: oneCallUsage},
		"app-sandbox-denied":         {Outcome: record.Succeeded, Text: "The write was refused.", Usage: twoCallUsage},
		"app-sigterm":                {Outcome: record.Failed, Class: record.ClassTransient, Text: "word0 word1 word2 "},
		"app-stdin-eof":              {Outcome: record.Failed, Class: record.ClassTransient, Text: "word0 word1 word2 "},
		"app-steer":                  {Outcome: record.Succeeded, Text: "Changing course.", Usage: oneCallUsage},
		"app-start-while-active":     {Outcome: record.Succeeded, Text: "Changing course.", Usage: oneCallUsage},
		"app-subagent":               {Outcome: record.Succeeded, Text: "The sub-agent is done.", Usage: threeCallUsage.Add(oneCallUsage)},
		"app-usage":                  {Outcome: record.Succeeded, Text: "It printed three lines.", Usage: oneCallUsage.Add(twoCallUsage)},
		"app-user-input":             {Outcome: record.Succeeded, Text: "Noted.", Usage: twoCallUsage},
	})
}

func TestEvents(t *testing.T) {
	for recording, parts := range map[string][]string{
		"command-fail":     {`"action":"command","target":"echo checking; ls missing.txt; exit 3"`, `"errorText":"exit status 3\nchecking`},
		"text":             {`"sessionId":"01a2`, `"text-delta"`, `"usedTokens":1020,"maxTokens":258400`},
		"patch":            {`"targets":["/home/dev/project/README.md","/home/dev/project/hello.txt","/home/dev/project/old.txt"]`, `-# Demo\n+# Demo project\n`, `@@ -0,0 +1,2 @@\n+hello\n+world\n`, `@@ -1 +0,0 @@\n-old\n`},
		"plan":             {`{"text":"Read the code","status":"in-progress"}`},
		"drop-recover":     {`"text":"This text is cut","partial":true`, `"code":"retry"`, `"text":"This text is complete."`},
		"steer":            {`"text":"word0 word1 word2 ","partial":true`, `"Changing course."`},
		"reasoning":        {`"reasoning"`, `It asks for a sum.\n\n**Adding**`},
		"subagent":         {`"action":"agent"`, `"parentToolCallId":"call_2","text":"Hello from the model."`, `"toolCallId":"call_2","outputJson":"\"Hello from`},
		"approval-decline": {`"approval-request"`, `"decision":"deny","by":"person"`, `"errorText":"declined"`},
		"user-input":       {`"question":"Which database should I use?","options":["SQLite","Postgres"]`, `"decision":"allow"`},
		"command-outlives": {`"It is still running."`, `"tool-output"`},
	} {
		runtimetest.AssertEventsContain(t, runtimeName, "codex/app-"+recording+".out.jsonl", parts...)
	}
}

func TestCorruptInput(t *testing.T) {
	runtimetest.AssertHandlesCorruptInput(t, runtimeName, recordingPattern)
}

func FuzzReader(f *testing.F) { runtimetest.FuzzReader(f, runtimeName, recordingPattern) }
