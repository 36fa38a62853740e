package wait

import (
	"context"
	"io"
	"os"
	"slices"

	"convoy/lib/cli/database"
	"convoy/lib/store"
	"convoy/lib/workflow"
)

// suspendScript waits for targets inside a queued script, which has no process while it waits.
// The script's own thread is excluded unless an argument names it exactly.
func (c *command) suspendScript(ctx context.Context, script *workflow.Run, targets []database.Target) error {
	if !slices.Contains(c.Thread, script.Thread) {
		ownThread := database.Target{Thread: script.Thread}
		targets = slices.DeleteFunc(targets, func(target database.Target) bool { return target == ownThread })
	}
	wait := workflow.ThreadWait{
		IdentityArgs: c.Thread,
		Report:       func(out io.Writer) error { return c.waitForTargets(ctx, targets, nil, out) },
	}
	if c.Timeout != nil {
		wait.Timeout = c.Timeout.Duration
	}
	if c.selectsAllThreads() {
		wait.IdentityArgs = []string{"all"}
	}
	for _, target := range targets {
		wait.For = append(wait.For, store.StepWait{Thread: target.Thread, Message: target.Message})
	}
	return script.WaitForThreads(ctx, wait, os.Stdout)
}
