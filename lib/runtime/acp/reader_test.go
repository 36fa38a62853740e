package acp_test

import (
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
)

const runtimeName, recordingPattern = "acp", "acp/*.out.jsonl"

// The usage of a turn with one and with two calls to the scripted model. OpenCode reports the
// tokens of the last call only, and the cost of the entire session.
var (
	oneCallUsage = newUsage(0.0001)
	twoCallUsage = record.Usage{InputTokens: 200, CachedInputTokens: 20, OutputTokens: 20, CostUSD: 0.00032}
)

func newUsage(usd float64) record.Usage {
	return record.Usage{InputTokens: 100, CachedInputTokens: 20, OutputTokens: 10, CostUSD: usd}
}

func TestRecordings(t *testing.T) {
	runtimetest.AssertRecordings(t, runtimeName, recordingPattern, map[string]runtimetest.ExpectedResult{
		"bad-requests":        {Outcome: record.Failed, Class: record.ClassPermanent},
		"bash":                {Outcome: record.Succeeded, Text: "All done.", Usage: twoCallUsage},
		"edit":                {Outcome: record.Succeeded, Text: "All done.", Usage: twoCallUsage},
		"parallel":            {Outcome: record.Succeeded, Text: "All done.", Usage: twoCallUsage},
		"permission-allow":    {Outcome: record.Succeeded, Text: "All done.", Usage: twoCallUsage},
		"permission-edit":     {Outcome: record.Succeeded, Text: "All done.", Usage: twoCallUsage},
		"question":            {Outcome: record.Succeeded, Text: "All done.", Usage: twoCallUsage},
		"todo":                {Outcome: record.Succeeded, Text: "All done.", Usage: twoCallUsage},
		"bash-fail":           {Outcome: record.Succeeded, Text: "It failed.", Usage: twoCallUsage},
		"busy":                {Outcome: record.Succeeded, Text: "I was sent 2 user messages.", Usage: oneCallUsage.Add(oneCallUsage)},
		"cancel":              {Outcome: record.Cancelled, Text: "w0 w1 w2 w3"},
		"cancel-tool":         {Outcome: record.Cancelled},
		"permission-cancel":   {Outcome: record.Cancelled},
		"drop":                {Outcome: record.Succeeded, Text: "First attempt breaksSecond attempt works.", Usage: oneCallUsage},
		"error-401":           {Outcome: record.Failed, Class: record.ClassRuntime},
		"error-429":           {Outcome: record.Failed, Class: record.ClassTransient},
		"stdin-eof":           {Outcome: record.Failed, Class: record.ClassTransient},
		"subagent-permission": {Outcome: record.Failed, Class: record.ClassTransient},
		"length":              {Outcome: record.Succeeded, Text: "This is cut sho", Usage: oneCallUsage},
		"load-first":          {Outcome: record.Succeeded, Text: "It says hello.", Usage: oneCallUsage.Add(twoCallUsage)},
		"load":                {Outcome: record.Succeeded, Text: "I was sent 3 user messages.", Usage: newUsage(0.00052)},
		"resume":              {Outcome: record.Succeeded, Text: "I was sent 4 user messages.", Usage: newUsage(0.00062)},
		"overflow":            {Outcome: record.Succeeded, Text: "Hello from the mock model.", Usage: newUsage(0.0002)},
		"password":            {Outcome: record.Succeeded, Text: "Hello from the mock model.", Usage: oneCallUsage},
		"text":                {Outcome: record.Succeeded, Text: "Hello from the mock model.", Usage: oneCallUsage},
		"permission-deny":     {Outcome: record.Succeeded, Text: "", Usage: oneCallUsage, Denials: 1},
		"read":                {Outcome: record.Succeeded, Text: "It says hello.", Usage: twoCallUsage},
		"reasoning":           {Outcome: record.Succeeded, Text: "The answer is 4.", Usage: oneCallUsage},
		"subagent":            {Outcome: record.Succeeded, Text: "The sub-agent finished.", Usage: twoCallUsage},
		"tool-fail":           {Outcome: record.Succeeded, Text: "No such file.", Usage: twoCallUsage},
	})
}

func TestEvents(t *testing.T) {
	for recording, parts := range map[string][]string{
		"bash-fail":       {`"toolName":"bash"`, `"action":"command","target":"echo oops`, `"tool-progress"`, `"errorText":"exit status 3\noops"`},
		"edit":            {`"action":"edit","target":"hello.txt"`, `-hello\n+goodbye`},
		"cancel":          {`"text":"w0 w1 w2 w3","partial":true`},
		"cancel-tool":     {`"tool-error"`},
		"question":        {`"tool-error"`},
		"todo":            {`{"text":"Write tests","status":"in-progress"}`},
		"subagent":        {`"action":"agent"`},
		"reasoning":       {`"text":"Two plus two is four."`, `"usedTokens":100,"maxTokens":128000`},
		"permission-deny": {`"approval-request"`, `"decision":"deny","by":"person"`},
		"overflow":        {`"text":"Mock summary"`},
	} {
		runtimetest.AssertEventsContain(t, runtimeName, "acp/"+recording+".out.jsonl", parts...)
	}
}

func TestCorruptInput(t *testing.T) {
	runtimetest.AssertHandlesCorruptInput(t, runtimeName, recordingPattern)
}

func FuzzReader(f *testing.F) { runtimetest.FuzzReader(f, runtimeName, recordingPattern) }

func TestSingleChunkIdentifiesRuntime(t *testing.T) {
	const chunk = `{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"hi"}}}}`
	if run := runtimetest.Normalize(t, "", []byte(chunk)); run.Runtime != runtimeName || run.End.Text != "hi" {
		t.Errorf("expected runtime %s and text \"hi\", actual %+v", runtimeName, run)
	}
}
