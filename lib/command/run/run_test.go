package run

import (
	"fmt"
	"slices"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestContinueSelectsTheDirectorysLastThread(t *testing.T) {
	fixture := commandtest.New(t)
	c := &command{Continue: true, db: fixture.DB}
	printThreadName := func() error {
		name, err := c.resolveThreadName(t.Context(), fixture.Config)
		fmt.Print(name)
		return err
	}
	fixture.Capture("", printThreadName).AssertExit(exitcode.NoResult, "no thread has worked in")
	fixture.QueueScript("build")
	fixture.Capture("", printThreadName).AssertSuccess().AssertStdout("build")
	c.Thread = "other"
	fixture.Capture("", printThreadName).AssertExit(exitcode.Usage, "-c cannot be used with -t")
}

func TestWatchMessageReturnsTheReasonOfAFailure(t *testing.T) {
	fixture := commandtest.New(t)
	message := fixture.QueueScript("lint")
	fixture.EndRun(fixture.StartRun("lint"), record.Failed)
	c := &command{db: fixture.DB}
	fixture.Capture("", func() error {
		_, err := c.watchMessage(t.Context(), &message)
		return err
	}).AssertExit(exitcode.Failed, "test failure").
		AssertField("kind", record.KindUserMessage, record.KindRunStart, record.KindRunEnd)
}

func TestParseAnswer(t *testing.T) {
	fixture := commandtest.New(t)
	tool := record.Event{Type: record.RequestTool}
	questions := record.Event{Type: record.RequestQuestion, Questions: make([]record.Question, 2)}
	for _, test := range []struct {
		request  record.Event
		lines    []string
		expected []string // after the last line
	}{
		{tool, []string{"Y"}, []string{record.DecisionAllow}},
		{tool, []string{"a"}, []string{record.DecisionAlways}},
		{tool, []string{"No, too risky"}, []string{record.DecisionDeny, "too", "risky"}},
		{tool, []string{"a smaller change, please"}, nil},
		{tool, []string{"yes, but not there"}, nil},
		{tool, []string{""}, nil},
		{questions, []string{"dark blue"}, nil},
		{questions, []string{"dark blue", "no"}, []string{"dark blue", "no"}},
		{questions, []string{"dark blue", "deny"}, []string{record.DecisionDeny}},
	} {
		prompter := &approvalPrompter{request: &store.Approval{Event: test.request}}
		var actual []string
		fixture.Capture("", func() error {
			for _, line := range test.lines {
				actual = prompter.parseAnswer(line)
			}
			return nil
		})
		if !slices.Equal(actual, test.expected) {
			t.Errorf("%s request, input %q: expected %q, actual %q", test.request.Type, test.lines, test.expected, actual)
		}
	}
}
