package policy

import (
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
)

func newReviewInput(answer string) Input {
	end := &record.RunEnd{Outcome: record.Succeeded, Commit: "abc", Text: answer}
	if end.Verdict, end.Error = ParseReview(answer); end.Error != nil {
		end.Outcome = record.Failed
	}
	return Input{Phase: record.PhaseReview, End: end, Settings: record.Settings{Check: "make", Review: "codex"}}
}

func TestReviewDecisions(t *testing.T) {
	const approval, rejection = "CONVOY_APPROVED", "CONVOY_REJECTED: wrong"
	for name, test := range map[string]struct {
		answer    string
		modify    func(*Input)
		state     string
		nextPhase record.Phase
	}{
		"approved":          {approval, func(*Input) {}, record.StateCompleted, ""},
		"unchecked commit":  {approval, func(i *Input) { i.LastCheck = &record.RunEnd{Commit: "old"} }, record.StatePending, record.PhaseCheck},
		"rejected":          {rejection, func(*Input) {}, record.StatePending, record.PhaseFix},
		"last round":        {rejection, func(i *Input) { i.Counters.Rounds = 2 }, record.StateFailed, record.PhaseFix},
		"cancelled":         {rejection, func(i *Input) { i.CancelRequested = true }, record.StateCancelled, ""},
		"no verdict":        {"CONVOY_BLOCKED: unsure", func(*Input) {}, record.StatePending, record.PhaseReview},
		"no verdict, twice": {"", func(i *Input) { i.LastFailure = i.End.Error }, record.StateFailed, ""},
	} {
		input := newReviewInput(test.answer)
		test.modify(&input)
		actual := Decide(input)
		if actual.MessageState != test.state || actual.NextPhase != test.nextPhase || (actual.AcceptedCommit != "") != (name == "approved") {
			t.Errorf("%s: expected state %s and phase %q, actual %+v", name, test.state, test.nextPhase, actual)
		}
	}
}

func TestReviewOrderOmitsAuthorSettings(t *testing.T) {
	settings := record.Settings{
		Runtime: "claude-code", Model: "small", Mode: record.ModeAuto, Args: []string{"-x"}, SystemPrompt: "text", Allow: []string{"command:*"},
		Review: "codex", ReviewModel: "large", MaxTokens: 5,
	}
	actual := string(record.Marshal(BuildOrder(record.PhaseReview, Task{Settings: settings}).Settings))
	const expected = `{"runtime":"codex","model":"large","mode":"plan","askTimeoutMs":-1,"ignoreDenials":true,"maxTokens":5}`
	if actual != expected {
		t.Errorf("expected %s, actual %s", expected, actual)
	}
}

func TestReviewPromptFitsInOneArgument(t *testing.T) {
	longText := strings.Repeat("\xff\x00é", 100_000)
	for _, message := range []string{"short", longText} {
		task := Task{
			Settings:      record.Settings{Check: longText},
			ThreadPrompts: []string{"first", message, "last"},
			LastCheck:     &record.RunEnd{Phase: record.PhaseBaseCheck, Outcome: record.Failed},
		}
		prompt := formatReviewTask(task)
		patch := &record.Patch{
			Diff:             []byte(longText[:GetReviewDiffLimit(prompt)]),
			Files:            slices.Repeat([]record.FileStats{{Path: longText[:999], Omitted: true}}, 100),
			OmittedFileCount: 100,
		}
		prompt = AppendReviewedChange(prompt, patch, slices.Repeat([]string{"a_test.go"}, 5000))
		if len(prompt) > maxReviewPromptBytes || strings.ContainsRune(prompt, 0) {
			t.Errorf("expected at most %d bytes and no NUL, actual %d bytes", maxReviewPromptBytes, len(prompt))
		}
		if !strings.Contains(prompt, "\nfirst\n") || !strings.Contains(prompt, "\nlast\n") {
			t.Errorf("expected the first and the last message beside one of %d bytes", len(message))
		}
	}
}
