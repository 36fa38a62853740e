package claude_test

import (
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/runtimetest"
)

const (
	runtimeName      = "claude-code"
	recordingPattern = runtimeName + "/*.out.jsonl"
)

func newUsage(input, cached, output int64, cost float64) record.Usage {
	return record.Usage{InputTokens: input, CachedInputTokens: cached, OutputTokens: output, CostUSD: cost}
}

// The usage of each row is the sum of its results' model_usage_since_last_result
// or, if the process was killed before a result, the usage in its stream events.
func TestRecordings(t *testing.T) {
	runtimetest.AssertRecordings(t, runtimeName, recordingPattern, map[string]runtimetest.ExpectedResult{
		"api-400":                       {Outcome: record.Failed, Class: record.ClassPermanent},
		"api-401-default-retries":       {Outcome: record.Failed, Class: record.ClassRuntime},
		"api-401":                       {Outcome: record.Failed, Class: record.ClassRuntime},
		"api-429":                       {Outcome: record.Failed, Class: record.ClassTransient},
		"api-500":                       {Outcome: record.Failed, Class: record.ClassTransient},
		"api-529":                       {Outcome: record.Failed, Class: record.ClassTransient},
		"api-retry-recovers":            {Outcome: record.Succeeded, Text: "Recovered.", Usage: newUsage(650, 500, 22, 0.00117)},
		"ask-user-question":             {Outcome: record.Succeeded, Text: "Noted.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"bash-background-session-state": {Outcome: record.Succeeded, Text: "It has ended.", Usage: newUsage(2010, 1500, 72, 0.00387)},
		"bash-background":               {Outcome: record.Succeeded, Text: "It has ended.", Usage: newUsage(2010, 1500, 72, 0.00387)},
		"bash-orphan":                   {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"compact-auto":                  {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(992550, 2000, 97, 3.96466)},
		"compact":                       {Outcome: record.Succeeded, Usage: newUsage(720, 500, 29, 0.00159)},
		"control-and-clear":             {Outcome: record.Succeeded, Text: "I see 0 earlier assistant messages.", Usage: newUsage(1300, 1000, 44, 0.00117)},
		"dash-prompt-separator":         {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(650, 500, 22, 0.00117)},
		"image-in":                      {Outcome: record.Succeeded, Text: "I see 1 image.", Usage: newUsage(650, 500, 22, 0.00117)},
		"interrupt-queued":              {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(1320, 1000, 26, 0.00206)},
		"interrupt-tool":                {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"interrupt":                     {Outcome: record.Cancelled, Text: "1 2 3 ", Usage: newUsage(650, 500, 2, 0.00077)},
		"legacy-json":                   {Outcome: record.Succeeded, Text: "It has two lines.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"max-turns":                     {Outcome: record.Failed, Class: record.ClassPermanent, Usage: newUsage(1320, 1000, 46, 0.00246)},
		"mcp-tool":                      {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"no-api-key":                    {Outcome: record.Failed, Class: record.ClassRuntime},
		"permission-allow":              {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"permission-deny-interrupt":     {Outcome: record.Cancelled, Usage: newUsage(650, 500, 22, 0.00117), Denials: 1},
		"permission-deny":               {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246), Denials: 1},
		"permission-interrupted":        {Outcome: record.Cancelled, Usage: newUsage(650, 500, 22, 0.00117)},
		"permission-no-host":            {Outcome: record.Failed, Class: record.ClassPermanent, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246), Denials: 1},
		"permission-session-state":      {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"permission-stdin-closed":       {Outcome: record.Failed, Class: record.ClassPermanent, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246), Denials: 1},
		"resume-duplicate-uuid":         {Outcome: record.Failed, Class: record.ClassTransient},
		"resume-fork":                   {Outcome: record.Succeeded, Text: "I see 3 earlier assistant messages.", Usage: newUsage(730, 500, 30, 0.00165)},
		"resume-unknown":                {Outcome: record.Failed, Class: record.ClassTransient},
		"resume":                        {Outcome: record.Succeeded, Text: "I see 1 earlier assistant messages.", Usage: newUsage(670, 500, 24, 0.00129)},
		"session-id":                    {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(650, 500, 22, 0.00117)},
		"sigint":                        {Outcome: record.Cancelled, Text: "1 2 3 ", Usage: newUsage(650, 500, 2, 0.00077)},
		"sigkill":                       {Outcome: record.Failed, Class: record.ClassTransient, Text: "1 2 3 ", Usage: newIncompleteUsage(650, 500, 1)},
		"sigterm-during-tool":           {Outcome: record.Failed, Class: record.ClassTransient, Usage: newIncompleteUsage(650, 500, 22)},
		"sigterm":                       {Outcome: record.Failed, Class: record.ClassTransient, Text: "1 2 3 ", Usage: newIncompleteUsage(650, 500, 1)},
		"slash-prompt-literal":          {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(650, 500, 22, 0.00117)},
		"slash-prompt":                  {Outcome: record.Succeeded, Text: "Estimated cost:        $0.0000\nTotal duration (API):  0s\nTotal duration (wall): 0s\nTotal code changes:    0 lines added, 0 lines removed\nUsage:                 0 input, 0 output, 0 cache read, 0 cache write"},
		"steer-during-text":             {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"steer-during-tool":             {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"steer-now":                     {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(1320, 1000, 25, 0.00204)},
		"stream-drop-recovers":          {Outcome: record.Succeeded, Text: "Second attempt is whole.", Usage: newUsage(1300, 1000, 28, 0.00202)},
		"stream-error-event":            {Outcome: record.Succeeded, Text: "Second attempt is whole.", Usage: newUsage(650, 500, 22, 0.00117)},
		"subagent-background-stdin":     {Outcome: record.Succeeded, Text: "The agent has finished.", Usage: newUsage(3340, 2500, 119, 0.00639)},
		"subagent-background":           {Outcome: record.Succeeded, Text: "The agent has finished.", Usage: newUsage(3340, 2500, 119, 0.00639)},
		"subagent-forward-text":         {Outcome: record.Succeeded, Text: "The agent counted two lines.", Usage: newUsage(2650, 2000, 93, 0.00498)},
		"subagent":                      {Outcome: record.Succeeded, Text: "The agent counted two lines.", Usage: newUsage(2650, 2000, 93, 0.00498)},
		"text-no-partials":              {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(650, 500, 22, 0.00117)},
		"text":                          {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(650, 500, 22, 0.00117)},
		"thinking":                      {Outcome: record.Succeeded, Text: "The answer is 42.", Usage: newUsage(650, 500, 22, 0.00117)},
		"tool-bash":                     {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"tool-big-output":               {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"tool-error":                    {Outcome: record.Succeeded, Text: "All three failed.", Usage: newUsage(2720, 2000, 100, 0.0054)},
		"tool-image":                    {Outcome: record.Succeeded, Text: "A red square.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"tool-long-running":             {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1330, 1000, 47, 0.00252)},
		"tool-parallel":                 {Outcome: record.Succeeded, Text: "Done.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"tool-read":                     {Outcome: record.Succeeded, Text: "It has two lines.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"tool-write-edit":               {Outcome: record.Succeeded, Text: "Written and edited.", Usage: newUsage(2010, 1500, 72, 0.00387)},
		"two-turns":                     {Outcome: record.Succeeded, Text: "I see 1 earlier assistant messages.", Usage: newUsage(1320, 1000, 46, 0.00246)},
		"usage-limit":                   {Outcome: record.Succeeded, Text: "Hello, world.", Usage: newUsage(1320, 1000, 46, 0.00123)},
	})
}

func TestCorruptInput(t *testing.T) {
	runtimetest.AssertHandlesCorruptInput(t, runtimeName, recordingPattern)
}

func FuzzReader(f *testing.F) { runtimetest.FuzzReader(f, runtimeName, recordingPattern) }

// newIncompleteUsage returns the usage of a run that ended before Claude reported its cost.
func newIncompleteUsage(input, cached, output int64) record.Usage {
	return record.Usage{InputTokens: input, CachedInputTokens: cached, OutputTokens: output, CostIncomplete: true}
}
