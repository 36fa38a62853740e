package normalize

import (
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"convoy/lib/execution/permission"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// getSuggestedFlags returns the flags in the failure message of a run whose request was not answered.
func getSuggestedFlags(start record.RunStart, request record.Event) string {
	turn := adapter.NewTurn(start)
	turn.ResolveRequest(turn.RequestApproval(request), record.Verdict{Decision: record.DecisionDeny, By: record.ByNobody})
	turn.Close()
	_, flags, _ := strings.Cut(checkUnansweredRequests(turn).Message, "; --")
	return "--" + strings.TrimSuffix(flags, " would cover it")
}

func TestSuggestedFlags(t *testing.T) {
	for _, test := range []struct {
		protocol, mode string
		request        record.Event
		expected       string
	}{
		{"claude-code", "", record.Event{Action: "command", Target: "rm 'a' *"}, `--allow 'command:rm '\''a'\'' \*'`},
		{"claude-code", "", record.Event{Action: "edit", Target: "/a", Targets: []string{"/a", "/b"}}, "--allow 'edit:/a' --allow 'edit:/b'"},
		{"claude-code", "", record.Event{Action: "other", ToolName: "Skill", Target: "x"}, "--allow 'other:Skill'"},
		{"claude-code", "", record.Event{Action: "edit", Target: "a", InputJSON: strings.Repeat("x", 1<<20)}, "--mode auto"},
		{"claude-code", "", record.Event{Type: record.RequestPlan, Action: "other", ToolName: "ExitPlanMode"}, "--mode auto"},
		{"claude-code", "", record.Event{Type: record.RequestQuestion, Action: "other", ToolName: "AskUserQuestion"}, "--ignore-denials"},
		{"claude-code", "plan", record.Event{Action: "command", Target: "ls"}, "--mode auto"},
		{"custom-json", "", record.Event{ToolName: "Bash"}, "--ignore-denials"},
	} {
		start := record.RunStart{Protocol: test.protocol, Settings: record.Settings{Mode: test.mode}}
		if actual := getSuggestedFlags(start, test.request); actual != test.expected {
			t.Errorf("%s %s: expected %s, actual %s", test.request.Action, test.request.ToolName, test.expected, actual)
		}
	}
}

// The suggested flags, after a shell has parsed them, are valid and allow the request.
func TestSuggestedFlagsAllowRequest(t *testing.T) {
	fragments := rapid.SampledFrom([]string{"a", "rm", " ", "/", "..", "~", "*", "**", "?", "[", "{a,b}", `\`, "'", `"`, " && ", "|", "$A", "$(b)",
		">", "\n", "\t", "\r", "\x1b[0m", "\x00", "\xff", "é", ".git", "https://", ":", "A=1 ", "cd ", strings.Repeat("x", 1100)})
	text := rapid.Map(rapid.SliceOfN(fragments, 0, 6), func(parts []string) string { return strings.Join(parts, "") })
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		request := record.Event{
			ToolName: text.Draw(r, "tool"),
			Target:   text.Draw(r, "target"),
			Targets:  rapid.SliceOfN(text, 0, 2).Draw(r, "targets"),
			Action:   rapid.SampledFrom([]string{"", "read", "edit", "command", "search", "fetch", "agent", "other"}).Draw(r, "action"),
		}
		settings := record.Settings{Cwd: dir, Mode: rapid.SampledFrom([]string{"", "plan", "ask"}).Draw(r, "mode")}
		flags := getSuggestedFlags(record.RunStart{Protocol: "claude-code", Settings: settings}, request)
		file, err := syntax.NewParser().Parse(strings.NewReader(textutil.StripControlCharacters(flags)), "")
		if err != nil {
			r.Fatalf("parsing %s: %v", flags, err)
		}
		words, err := expand.Fields(nil, file.Stmts[0].Cmd.(*syntax.CallExpr).Args...)
		if err != nil {
			r.Fatalf("expanding %s: %v", flags, err)
		}
		for ; len(words) >= 2; words = words[2:] {
			if words[0] == "--mode" {
				settings.Mode = words[1]
			} else {
				settings.Allow = append(settings.Allow, words[1])
			}
		}
		if err := permission.ValidateRules(settings.Allow); err != nil {
			r.Fatalf("expected %s to be valid, actual error: %v", flags, err)
		}
		if verdict, _ := permission.Decide(settings, nil, request); !verdict.IsAllowed() {
			r.Fatalf("expected %s to allow the request, actual verdict %+v", flags, verdict)
		}
	})
}
