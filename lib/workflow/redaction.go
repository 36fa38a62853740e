package workflow

// This file removes secrets from what a step logs. A step's recorded result is never redacted, because it is replayed.

import (
	"context"

	"convoy/lib/record"
	"convoy/lib/store"
)

// redactCall redacts the parts of call that become events.
func (r *Run) redactCall(call *store.StepCall) error {
	if name := r.secrets.RedactText(call.Name); name != call.Name {
		call.Digest = HashCommand(call.Name, call.Digest) // Names that differ only in a secret are different steps.
		call.Name = name
	}
	if call.Request == nil || r.secrets == nil {
		return nil
	}
	redacted := r.secrets.RedactJSON(record.Marshal(call.Request))
	call.Request = new(record.Event)
	return record.Unmarshal(redacted, call.Request)
}

// FailStep ends step without a recorded result, and logs errorText without its secrets.
func (r *Run) FailStep(ctx context.Context, step *store.Step, errorText string) error {
	return r.DB.FailStep(ctx, r.ID, step, r.secrets.RedactText(errorText))
}
