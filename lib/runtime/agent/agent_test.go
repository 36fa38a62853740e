package agent_test

import (
	"slices"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/agent"
	"convoy/lib/runtime/runtimetest"
)

func TestReaderConvertsLinesToEvents(t *testing.T) {
	run := runtimetest.Normalize(t, "", []byte(`{"event":"begin","session":"S"}
{"event":"text-delta","text":"Listing."}
{"event":"usage","usage":{"inputTokens":10,"outputTokens":5},"window":100}
{"event":"tool-input","call":"a","tool":"bash","action":"command","target":"ls"}
{"event":"tool-output","call":"a","text":"file"}
{"event":"future"}
{"event":"end","outcome":"succeeded","text":"Done."}`))
	expected := []string{
		"text-delta Listing.",
		"text Listing.",
		"context-window 15 100",
		"tool-input bash command ls",
		"tool-output file",
		"unknown future",
	}
	if actual := run.FormatEvents(); !slices.Equal(actual, expected) {
		t.Errorf("expected events %q, actual %q", expected, actual)
	}
	if end := run.End; run.Runtime != "agent" || end.Outcome != record.Succeeded || end.Text != "Done." || end.SessionID != "S" {
		t.Errorf(`expected runtime agent to succeed with "Done." in session S, actual %s and %+v`, run.Runtime, end)
	}
}

func TestReaderKeepsFailureClass(t *testing.T) {
	output := `{"event":"end","outcome":"failed","error":{"class":"quota","message":"limit"}}`
	actual := runtimetest.Normalize(t, "agent", []byte(output)).End.Error
	expected := record.Failure{Class: record.ClassQuota, Message: "limit"}
	if actual == nil || *actual != expected {
		t.Errorf("expected %+v, actual %+v", expected, actual)
	}
}

func TestLaunchSeparatesSummaryAndOmitsVariableValues(t *testing.T) {
	job := adapter.Job{WriteTempFile: func(name string, _ []byte) (string, error) { return "/temp/" + name, nil }}
	job.Summary = "Earlier."
	job.Prompt = "Earlier.\n\nContinue."
	job.Env = map[string]string{"TOKEN": "secret"}
	launch, err := agent.Runtime.Launch(job)
	if err != nil {
		t.Fatal(err)
	}
	expected := `{"prompt":"Continue.","summary":"Earlier.","own":["TOKEN"],"scratch":"/temp"}`
	if actual := string(launch.Stdin); actual != expected {
		t.Errorf("expected stdin %s, actual %s", expected, actual)
	}

	job.Args = []string{"--flag"}
	if _, err := agent.Runtime.Launch(job); err == nil {
		t.Error("expected an error for extra arguments, actual nil")
	}
}
