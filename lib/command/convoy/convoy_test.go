package convoy

import (
	"strings"
	"testing"
)

func TestSuggestVerb(t *testing.T) {
	verbs := []string{"lease-reaper", "ls", "merge", "purge", "send", "tail"}
	for unknownVerb, expected := range map[string]string{
		"sned":      "did you mean convoy send?",
		"LOGS":      "did you mean convoy tail?",
		"reap":      "did you mean convoy lease-reaper?",
		"purg":      "see convoy --help",
		"urge":      "see convoy --help",
		"merg":      "did you mean convoy merge?",
		"x":         "see convoy --help",
		"unrelated": "see convoy --help",
	} {
		if actual := suggestVerb(unknownVerb, verbs); actual != expected {
			t.Errorf("%s: expected %q, actual %q", unknownVerb, expected, actual)
		}
	}
}

func TestRewriteHelpArguments(t *testing.T) {
	for input, expected := range map[string]string{
		"help":           "",
		"help help":      "",
		"-h send":        "send --help",
		"help serve key": "serve key --help",
		"send help":      "send help",
	} {
		actual := strings.Join(rewriteHelpArguments(strings.Fields(input)), " ")
		if actual != expected {
			t.Errorf("%q: expected %q, actual %q", input, expected, actual)
		}
	}
}

func TestUsageListsOnlyInstalledVerbs(t *testing.T) {
	usage := formatUsage([]string{"send"})
	for text, expected := range map[string]bool{"  send ": true, "Everyday verbs:": true, "  ls ": false, "Inspect results:": false} {
		if actual := strings.Contains(usage, text); actual != expected {
			t.Errorf("usage contains %q: expected %v, actual %v\n%s", text, expected, actual, usage)
		}
	}
}

func TestUsageListsEverydayVerbsFirst(t *testing.T) {
	everyday, others, _ := strings.Cut(formatUsage([]string{"schedule", "merge"}), "Queue and run work:")
	if !strings.Contains(everyday, "  merge ") || strings.Contains(others, "  merge ") || !strings.Contains(others, "  schedule ") {
		t.Errorf("expected merge only before the group of schedule, actual %q and %q", everyday, others)
	}
}
