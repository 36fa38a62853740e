package send

// Inside a queued script, sending and waiting are durable steps.

import (
	"context"
	"io"
	"os"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/workflow"
)

// sendDrafts queues drafts in one transaction, as steps if the command runs inside a script.
func (c *command) sendDrafts(ctx context.Context, drafts ...*store.Draft) ([]store.SendResult, error) {
	if c.script != nil {
		return c.script.Send(ctx, drafts...)
	}
	return c.db.Send(ctx, drafts...)
}

// suspendScript is waitForMessages for a queued script, which has no process while it waits.
func (c *command) suspendScript(ctx context.Context) error {
	if len(c.sent) == 0 {
		return nil
	}
	wait := workflow.ThreadWait{Report: func(out io.Writer) error {
		c.out = record.NewWriter(out)
		return c.waitForMessages(ctx)
	}}
	for _, message := range c.sent {
		wait.For = append(wait.For, store.StepWait{Thread: message.Thread, Message: message.Message})
	}
	return c.script.WaitForThreads(ctx, wait, os.Stdout)
}
