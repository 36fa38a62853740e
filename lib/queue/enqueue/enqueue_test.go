package enqueue

import (
	"slices"
	"strings"
	"testing"

	"convoy/lib/config"
	"convoy/lib/record"
	"convoy/lib/store"
)

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("expected an error containing %q, actual %v", expected, err)
	}
}

// buildTestDraft builds a draft from requests in JSON, with an empty configuration.
func buildTestDraft(t *testing.T, lines ...string) *store.Draft {
	t.Helper()
	var requests []*Request
	for _, line := range lines {
		request, err := ParseRequest([]byte(line))
		if err != nil {
			t.Fatalf("parsing %s: %v", line, err)
		}
		requests = append(requests, request)
	}
	draft, err := BuildDraft(&config.Config{}, requests...)
	if err != nil {
		t.Fatalf("building a draft from %s: %v", lines, err)
	}
	return draft
}

func TestParseRequestRejectsInvalidInput(t *testing.T) {
	for input, expected := range map[string]string{
		`["hi"]`:            "not a JSON object",
		`{"prompt":`:        "not valid JSON",
		`{"prompt":"hi"} x`: "text follows the object",
		`{"promt":"hi"}`:    `unknown key "promt"`,
		`{"model":1}`:       `invalid value for key "model": unexpected number`,
	} {
		_, err := ParseRequest([]byte(input))
		assertErrorContains(t, err, expected)
	}
}

func TestBuildDraftMergesRequests(t *testing.T) {
	draft := buildTestDraft(t,
		`{"thread":"first","prompt":"hi","needs":["a"],"runtime":"codex","model":"small"}`,
		`{"thread":"second","needs":["b"],"model":"large"}`,
	)
	if draft.Thread != "second" || draft.Prompt != "hi" || !slices.Equal(draft.Needs, []string{"a", "b"}) {
		t.Errorf("expected thread second, prompt hi and needs [a b], actual %+v", draft)
	}
	thread := &store.ThreadConfig{IsNew: true}
	if err := draft.Configure(thread); err != nil || thread.Settings.Runtime != "codex" || thread.Settings.Model != "large" {
		t.Errorf("expected runtime codex and model large, actual %+v (error %v)", thread.Settings, err)
	}
}

func TestConfigureRejectsInvalidSettings(t *testing.T) {
	for line, expected := range map[string]string{
		`{"prompt":" ","runtime":"shell"}`:                     "the prompt is empty",
		`{"prompt":"hi","runtime":"shell","session":"s"}`:      "runtime shell has no sessions",
		`{"prompt":"hi","runtime":"shell","setup":"make"}`:     "--setup requires a worktree",
		`{"prompt":"hi","runtime":"codex","maxCost":1}`:        "runtime codex reports no cost",
		`{"prompt":"hi","runtime":"codex","fallback":"shell"}`: "--fallback: shell would run the prompt as a script",
	} {
		assertErrorContains(t, buildTestDraft(t, line).Configure(&store.ThreadConfig{IsNew: true}), expected)
	}
}

func TestSettingsUpdaterChangesRuntime(t *testing.T) {
	thread := &store.ThreadConfig{Settings: record.Settings{Runtime: "claude-code", Model: "opus", Fallback: "codex"}}
	err := NewSettingsUpdater(&config.Config{}, config.Options{Runtime: "codex"})(thread)
	if actual := thread.Settings; err != nil || actual.Runtime != "codex" || actual.Model != "" || actual.Fallback != "" {
		t.Errorf("expected runtime codex with no model or fallback, actual %+v (error %v)", actual, err)
	}
	err = NewSettingsUpdater(&config.Config{}, config.Options{Runtime: "shell"})(thread)
	assertErrorContains(t, err, "shell would run a prompt for codex as a script")
}

func TestDetectMediaType(t *testing.T) {
	for _, test := range []struct{ name, data, expected string }{
		{"image.png", "\x89PNG", "image/png"},
		{"image.svg", "<svg/>", "text/plain"},
		{"notes.txt", "a\x00b", "application/octet-stream"},
	} {
		if actual := DetectMediaType(test.name, []byte(test.data)); actual != test.expected {
			t.Errorf("%s: expected %s, actual %s", test.name, test.expected, actual)
		}
	}
}
