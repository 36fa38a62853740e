package rule

import (
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
)

func TestParseNormalizesAction(t *testing.T) {
	const text = " Fetch :https://example.com/*"
	expected := Rule{Text: text, Action: record.ActionFetch, Pattern: "https://example.com/*"}
	if actual, err := Parse(text); err != nil || actual != expected {
		t.Errorf("expected %+v, actual %+v with error %v", expected, actual, err)
	}
}

func TestSplitPattern(t *testing.T) {
	for pattern, expected := range map[string][]string{
		"":      {""},
		"a*b*":  {"a", "b", ""},
		`a\*b`:  {"a*b"},
		`a\\*b`: {`a\`, "b"},
		`a\nb\`: {`a\nb\`},
	} {
		if actual := SplitPattern(pattern); !slices.Equal(actual, expected) {
			t.Errorf("%q: expected %q, actual %q", pattern, expected, actual)
		}
		if actual := SplitPattern(Escape(pattern)); !slices.Equal(actual, []string{pattern}) {
			t.Errorf("Escape(%q): expected the text as a single literal, actual %q", pattern, actual)
		}
	}
}

func TestFormatAllowFlags(t *testing.T) {
	for _, test := range []struct {
		name     string
		request  record.Event
		expected string
	}{
		{"wildcard", record.Event{Action: "command", Target: "rm *"}, `--allow 'command:rm \*'`},
		{"newline", record.Event{Action: "command", Target: "a\nb"}, `--allow $'command:a\nb'`},
		{"two targets", record.Event{Action: "edit", Target: "a", Targets: []string{"b"}}, "--allow 'edit:a' --allow 'edit:b'"},
		{"no target", record.Event{Action: "edit", ToolName: "Write"}, "--allow 'other:Write'"},
		{"control character", record.Event{Action: "command", Target: "a\x1b[0m"}, ""},
		{"too long", record.Event{Action: "command", Target: strings.Repeat("a", maxAllowFlagBytes+1)}, ""},
		{"truncated", record.Event{Action: "command", Target: "ls", Truncated: true}, ""},
		{"plan", record.Event{Type: record.RequestPlan, ToolName: "Plan"}, ""},
	} {
		if actual := FormatAllowFlags(test.request); actual != test.expected {
			t.Errorf("%s: expected %q, actual %q", test.name, test.expected, actual)
		}
	}
}
