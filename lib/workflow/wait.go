package workflow

// This file implements the steps that wait for a delay, an approval or a hook.

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// Sleep returns once duration has elapsed since the script first reached this step.
func (r *Run) Sleep(ctx context.Context, duration time.Duration) error {
	step, err := r.BeginStep(ctx, store.StepCall{
		Type:      record.StepSleep,
		Name:      "sleep",
		Digest:    duration.String(),
		IfChanged: store.IfChangedReject,
		Timeout:   duration,
	})
	if err != nil {
		return err
	}
	return r.awaitStep(ctx, step, store.StepWait{})
}

// RequestApproval asks a user to approve text, and fails with exitcode.Failed unless the user
// does. An answer applies only to the text that was shown, so a different text opens a new request.
func (r *Run) RequestApproval(ctx context.Context, text string, timeout time.Duration) error {
	step, err := r.BeginStep(ctx, store.StepCall{
		Type:    record.StepApproval,
		Name:    "approve",
		Digest:  HashCommand(text),
		Timeout: timeout,
		Request: &record.Event{Type: record.RequestPlan, Text: text},
	})
	if err != nil {
		return err
	}
	if err := r.awaitStep(ctx, step, store.StepWait{}); err != nil {
		return err
	}
	answer, err := DecodeAnswer(step)
	switch {
	case err != nil:
		return err
	case answer.IsAllowed():
		return nil
	case answer.By == record.ByUser:
		return exitcode.Failed.Errorf("%s", strings.TrimSuffix("denied: "+answer.Text, ": "))
	case answer.By == record.ByTimeout:
		return exitcode.Failed.Errorf("denied, because no user answered before the timeout")
	}
	return exitcode.Failed.Errorf("denied, because no user could be asked")
}

// DecodeAnswer returns the recorded answer of an approval step: the verdict, and the user's reason in Text.
func DecodeAnswer(step *store.Step) (record.Event, error) {
	var answer record.Event
	err := record.Unmarshal(step.Output, &answer)
	return answer, err
}

// WaitForHook waits until the hook named token is answered, and returns the answer. If startArgs
// is not empty, that command runs as a step once the hook can be answered, with its output on stderr.
func (r *Run) WaitForHook(ctx context.Context, token string, timeout time.Duration, startArgs []string) ([]byte, error) {
	if err := store.ValidateName("hook", token); err != nil {
		return nil, err
	}
	if token == "" || strings.HasPrefix(token, "-") {
		return nil, exitcode.Usage.Errorf("invalid hook token %q: must not be empty or begin with -", token)
	}
	step, err := r.BeginStep(ctx, store.StepCall{
		Type:    record.StepHook,
		Name:    "hook " + token,
		Token:   token,
		Timeout: timeout,
	})
	if err != nil {
		return nil, err
	}
	if len(startArgs) > 0 && !step.IsRecorded() {
		nested := *r
		nested.parentStep = step.Path()
		output, err := nested.RunCommand(ctx, Command{Name: "start", Args: startArgs})
		_, _ = os.Stderr.Write(output)
		if err != nil {
			return nil, cmp.Or(r.FailStep(ctx, step, "the hook's command failed"), err)
		}
	}
	if err := r.awaitStep(ctx, step, store.StepWait{}); err != nil {
		return step.Output, err
	}
	if step.State == record.StepExpired {
		return step.Output, exitcode.Timeout.Errorf("hook %s was not answered before its timeout", token)
	}
	return step.Output, nil
}
