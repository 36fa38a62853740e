package policy

// This file holds the retry rule for each failure class.

import (
	"cmp"
	"time"

	"convoy/lib/record"
)

const (
	// DefaultAttempts is the number of consecutive transient failures that make a thread dead,
	// unless --attempts is set.
	DefaultAttempts = 3
	// MaxLosses is the number of consecutive lost runs that make a thread dead.
	MaxLosses = 5

	initialBackoff   = 2 * time.Second
	maxBackoff       = 10 * time.Minute
	defaultQuotaWait = 5 * time.Minute // if the runtime reports no reset time in the future
	runtimeWait      = time.Minute
	resourcesWait    = 5 * time.Second // unless a run of the worker ends sooner
)

// decideRetry returns the message state, counters and wait that follow the failure of a claimed run.
func decideRetry(input Input) Decision {
	failure := input.End.Error
	decision := Decision{MessageState: record.StatePending, Counters: input.Counters}
	counters := &decision.Counters
	fatal := false
	switch {
	case failure.Code == record.CodeSessionLost && input.SessionDropped:
		// The next run starts a new session immediately. This does not count as an attempt.
	case input.SessionDropped && ShouldReplaceSession(failure, input.Counters):
		counters.SessionReplaced = true
	case failure.Class == record.ClassLost:
		if input.Started {
			counters.Losses++
		}
		fatal = counters.Losses >= MaxLosses
	case failure.Class == record.ClassTransient:
		counters.Failures++
		counters.Losses = 0
		decision.WaitReason = record.WaitBackoff
		decision.WaitDuration = max(computeBackoff(counters.Failures, input.Jitter), failure.RetryAt.Sub(input.Now))
		attempts := cmp.Or(input.Settings.Attempts, DefaultAttempts)
		if IsProviderFailure(input.End) {
			attempts = applyIncident(&decision, input, attempts)
		}
		fatal = counters.Failures >= attempts
	case failure.Class == record.ClassQuota:
		decision.WaitReason = record.WaitQuota
		decision.WaitDuration = failure.RetryAt.Sub(input.Now)
		if decision.WaitDuration <= 0 {
			decision.WaitDuration = defaultQuotaWait
		}
		// With a fallback, DecideQuotaAction decides when the message is scheduled again.
		fatal = input.Settings.FailOnQuota && input.Settings.Fallback == ""
	case failure.Class == record.ClassRuntime:
		decision.WaitReason = record.WaitRuntime
		decision.WaitDuration = runtimeWait
		if failure.Code == record.CodeResources {
			decision.WaitDuration = resourcesWait
		}
		fatal = input.Interactive
	default:
		fatal = true
	}
	if fatal {
		decision.MessageState = record.StateFailed
	}
	return decision
}

// computeBackoff returns min(2 s * 5^(failures-1), 10 min), scaled by 0.75 to 1.25 as jitter goes from 0 to 1.
func computeBackoff(failures int, jitter float64) time.Duration {
	delay := initialBackoff
	for i := 1; i < failures && delay < maxBackoff; i++ {
		delay *= 5
	}
	return time.Duration(float64(min(delay, maxBackoff)) * (0.75 + jitter/2))
}
