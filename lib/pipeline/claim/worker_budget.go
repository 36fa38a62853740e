package claim

// This file enforces --max-cost and --max-tokens, which limit the sum of all of a worker's runs.

import (
	"fmt"

	"convoy/lib/runtime"
	"convoy/lib/store"
	"convoy/lib/transcript"
)

// describeSpentBudget returns a message that names the limit that the worker has reached, or "".
func (c *Claimer) describeSpentBudget(poll *store.WorkerPollResult) string {
	switch {
	case c.flags.MaxTokens > 0 && poll.Tokens >= int64(c.flags.MaxTokens):
		return fmt.Sprintf("%s tokens are spent (--max-tokens)", transcript.FormatTokens(poll.Tokens))
	case c.flags.MaxCost > 0 && poll.CostUSD >= float64(c.flags.MaxCost):
		return fmt.Sprintf("%s is spent (--max-cost)", transcript.FormatCost(poll.CostUSD))
	}
	return ""
}

// rejectRuntimeWithoutCost returns the reason why a worker with --max-cost must not start the runtime
// called name, or "" if it may. An agent that reports no cost could exceed the limit undetected.
func (c *Claimer) rejectRuntimeWithoutCost(name string) string {
	definition, err := runtime.Find(name, c.cfg.Runtimes)
	if err == nil && (definition.Capabilities.Cost || definition.Capabilities.Script) {
		return ""
	}
	reason := name + " reports no cost, so --max-cost cannot limit it"
	c.reportErrorOnce(fmt.Errorf("%s; its threads are left for a worker with --max-tokens instead", reason))
	return reason
}
