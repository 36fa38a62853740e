package workflow

// This file implements the steps that send messages to other threads and wait for them.

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// Send is like store.DB.Send, but records each draft as a step, so that a replay queues nothing.
func (r *Run) Send(ctx context.Context, drafts ...*store.Draft) ([]store.SendResult, error) {
	results := make([]store.SendResult, len(drafts))
	for i, draft := range drafts {
		step, err := r.BeginStep(ctx, store.StepCall{
			Type:      record.StepSend,
			Name:      strings.TrimSpace("send " + draft.Thread),
			Digest:    HashCommand(draft.Prompt),
			IfChanged: store.IfChangedReject,
		})
		if err != nil {
			return nil, err
		}
		if step.IsRecorded() {
			err = record.Unmarshal(step.Output, &results[i].Message)
			results[i].Prompt = draft.Prompt
			results[i].Repeated = true
		} else {
			results[i], err = r.sendDraft(ctx, step, draft)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

// sendDraft queues draft and records the message, without its prompt, as the output of step.
// The step's ID is the default idempotency key, in case the run ends between the two writes.
func (r *Run) sendDraft(ctx context.Context, step *store.Step, draft *store.Draft) (store.SendResult, error) {
	draft.Key = cmp.Or(draft.Key, "step "+step.ID)
	results, err := r.DB.Send(ctx, draft)
	if err != nil {
		return store.SendResult{}, err
	}
	result := results[0]
	if result.Err != nil {
		return result, r.DB.FailStep(ctx, r.ID, step, result.Err.Error())
	}
	message := result.Message
	message.Prompt = ""
	return result, r.DB.RecordStep(ctx, r.ID, step, record.Marshal(&message))
}

// A ThreadWait is a step that waits for other threads.
type ThreadWait struct {
	IdentityArgs []string // identify the step, and must be equal in every replay; if nil, For identifies it
	For          []store.StepWait
	Timeout      time.Duration
	Report       func(io.Writer) error // prints the outcomes, and returns an error unless all succeeded
}

func (w ThreadWait) buildStepCall() store.StepCall {
	call := store.StepCall{Type: record.StepWait, Name: "wait", Timeout: w.Timeout}
	if w.IdentityArgs == nil {
		call.Digest = HashCommand(fmt.Sprint(w.For))
		if len(w.For) == 1 {
			call.Name += " " + w.For[0].Thread
		}
		return call
	}
	call.Digest = HashCommand(w.IdentityArgs...)
	if len(w.IdentityArgs) == 1 {
		call.Name += " " + w.IdentityArgs[0]
	}
	return call
}

// WaitForThreads suspends the run until the threads or messages in wait.For are finished, and
// writes their report to out. As with any step, only a success is recorded.
func (r *Run) WaitForThreads(ctx context.Context, wait ThreadWait, out io.Writer) error {
	step, err := r.BeginStep(ctx, wait.buildStepCall())
	if err != nil {
		return err
	}
	// The last target usually finishes last, so waiting for it first avoids replays.
	for _, target := range slices.Backward(wait.For) {
		if err := r.awaitStep(ctx, step, target); err != nil {
			return cmp.Or(r.DB.FailStep(ctx, r.ID, step, err.Error()), err)
		}
	}
	if step.State == record.StepExpired {
		return exitcode.Timeout.Errorf("still unfinished after %v", wait.Timeout)
	}

	var report bytes.Buffer
	var failure error
	if step.IsRecorded() {
		report.Write(step.Output)
	} else if err := wait.Report(&report); err != nil {
		failure = cmp.Or(r.DB.FailStep(ctx, r.ID, step, "an awaited thread did not succeed"), err)
	} else if err := r.DB.RecordStep(ctx, r.ID, step, report.Bytes()); err != nil {
		return err
	}
	_, writeErr := report.WriteTo(out)
	return cmp.Or(failure, writeErr)
}
