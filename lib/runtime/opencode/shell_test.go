package opencode_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/opencode"
	"convoy/lib/runtime/runtimetest"
)

func (r *replayServer) getShellPath() string {
	var config struct{ Shell string }
	_ = json.Unmarshal([]byte(r.getEnv("OPENCODE_CONFIG_CONTENT")), &config) // on an error the path is empty, which fails the caller
	return config.Shell
}

func TestGuardsAreAppendedToUserVariables(t *testing.T) {
	t.Setenv("OPENCODE_PERMISSION", `{"read":"deny"}`)
	r := startReplay(t, "text", record.Order{Env: map[string]string{"OPENCODE_CONFIG_CONTENT": ` {"model":"a/b", "shell":"/bin/sh",} `}})
	if config := r.getEnv("OPENCODE_CONFIG_CONTENT"); !strings.Contains(config, `"model":"a/b"`) || r.getShellPath() == "" || r.getShellPath() == "/bin/sh" {
		t.Errorf("expected the user's model and Convoy's shell, actual the config %s", config)
	}
	rules := r.getEnv("OPENCODE_PERMISSION")
	if !json.Valid([]byte(rules)) || !strings.HasPrefix(rules, `{"read":"deny"`) || !strings.Contains(rules, `"edit**":"ask"`) {
		t.Errorf("expected valid JSON with the user's rule before the guards, actual %s", rules)
	}
	t.Setenv("OPENCODE_PERMISSION", `{read: deny}`)
	if _, _, err := opencode.EnforceMode(adapter.Job{}, "", ""); err == nil {
		t.Error("expected an error for an OPENCODE_PERMISSION that is not JSON, actual none")
	}
}

func TestOnlyAllowedLinesRedirect(t *testing.T) {
	const line = "echo 'a  *' > a\n"
	canRun := func(r *replayServer, line string) bool {
		shell := exec.Command(r.getShellPath(), "-c", line)
		shell.Dir = t.TempDir()
		return shell.Run() == nil
	}
	if !canRun(startReplay(t, "text", record.Order{Settings: record.Settings{Mode: record.ModeAuto}}).expectFirstPrompt(), "> a") {
		t.Error("expected a redirection to run in mode auto, but it failed")
	}
	r := startReplay(t, "text", record.Order{}).expectFirstPrompt()
	if canRun(r, line) {
		t.Errorf("expected %q to fail before its approval, but it ran", line)
	}
	if !canRun(r, "echo a") {
		t.Error("expected a line without a redirection to run, but it failed")
	}
	r.RecordOutput([]byte(`{"type":"permission.asked","properties":{"id":"per_1","permission":"bash","metadata":{"command":` + string(record.Marshal(line)) + `}}}`))
	requests := runtimetest.NormalizedRun{Events: r.GetState().Events}.FilterEvents(record.KindApprovalRequest)
	r.AnswerRequest(requests[0].ApprovalID, record.DecisionAllow)
	r.expectRequest("/permission/per_1/reply")
	if !canRun(r, line) {
		t.Errorf("expected %q to run after its approval, but it failed", line)
	}
	for _, other := range []string{"> a\n", strings.TrimSpace(line) + "b"} {
		if canRun(r, other) {
			t.Errorf("expected the unapproved line %q to fail, but it ran", other)
		}
	}
}
