package codex_test

import (
	"os"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/codex"
	"convoy/lib/runtime/runtimetest"
)

func TestBlockingHookFailsTheTurn(t *testing.T) {
	for runtimeName, test := range map[string]struct{ output, expected string }{
		"codex": {`{"method":"turn/started","params":{"threadId":"T","turn":{"id":"U"}}}
{"method":"hook/completed","params":{"threadId":"T","turnId":"U","run":{"eventName":"userPromptSubmit","status":"blocked","entries":[{"text":"no ticket"}]}}}
{"method":"turn/completed","params":{"threadId":"T","turn":{"id":"U","status":"completed"}}}
`, "a hook blocked the prompt: no ticket"},
		"codex-exec": {`{"type":"thread.started","thread_id":"T"}
{"type":"turn.started"}
{"type":"turn.completed","usage":{"input_tokens":0,"output_tokens":0}}
`, "the model did not run"},
	} {
		failure := runtimetest.Normalize(t, runtimeName, []byte(test.output)).End.Error
		if failure == nil || failure.Class != record.ClassPermanent || !strings.HasPrefix(failure.Message, test.expected) {
			t.Errorf("%s: expected the permanent failure %q, actual %+v", runtimeName, test.expected, failure)
		}
	}
}

func TestDeveloperInstructionsKeepTheConfiguredOnes(t *testing.T) {
	codexHome := t.TempDir()
	t.Setenv("CODEX_HOME", codexHome)
	if err := os.WriteFile(codexHome+"/config.toml", []byte(`developer_instructions = "configured"`), 0o600); err != nil {
		t.Fatal(err)
	}
	if actual, expected := codex.BuildDeveloperInstructions(adapter.Job{Instructions: "own"}), "own\n\nconfigured"; actual != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}
