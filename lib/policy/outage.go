package policy

// This file distinguishes a provider's outage from threads that fail for their own reasons.
//
// An incident begins when a runtime's provider fails, and ends when it next responds. A thread that
// had failed before the incident is a repeater: the provider has served others in the meantime.

import (
	"fmt"
	"time"

	"convoy/lib/record"
)

const (
	// An incident is an outage once minOutageThreads threads that are not repeaters have failed
	// in it, or minOutageThreadsWithRepeaters threads of any kind.
	minOutageThreads              = 2
	minOutageThreadsWithRepeaters = 4
	// repeaterWindow is how long after its last failure a thread can become a repeater.
	repeaterWindow = 30 * time.Minute
	// maxExtraAttempts limits the retries beyond --attempts of a thread that waits for the results of others.
	maxExtraAttempts = 3

	// A thread spends attempts again after it has failed for exemptionPerThread for each
	// failing thread. Few threads are weak evidence of an outage, so they give up sooner.
	exemptionPerThread = 30 * time.Minute
	maxExemption       = 24 * time.Hour

	initialProbeInterval = 2 * time.Second
	maxProbeInterval     = 30 * time.Second
	// ProbeTimeout is how long a probe may run without a sign of recovery before the next one starts.
	ProbeTimeout = 5 * time.Minute
	// ProbePreferencePeriod is how long a due probe is reserved for the thread that failed least recently.
	ProbePreferencePeriod = 3 * time.Second
)

// IncidentFacts describe the incident in which a run failed. The counts are of the
// runtime's other threads that still have work.
type IncidentFacts struct {
	Since         record.Time
	ProbeCount    int // the probes that it has had
	FailedCount   int // the threads that have failed in it
	RepeaterCount int // the repeaters among those
	UntriedCount  int // the threads of the same queue that have not failed in it
}

// An OutageDecision says that a runtime's work waits for a probe.
type OutageDecision struct {
	ProbeAt record.Time
	// ExemptAfter selects the threads that spend no attempts: those whose FailingSince is later.
	ExemptAfter record.Time
}

// IsProviderFailure reports whether end may be caused by an outage.
func IsProviderFailure(end *record.RunEnd) bool {
	return end.Error != nil && end.Error.Class == record.ClassTransient && end.Error.Code == record.CodeProviderUnavailable
}

// HasProviderResponded reports whether end proves that the run's provider is available.
func HasProviderResponded(end *record.RunEnd) bool {
	hasAnswer := end.Error != nil && end.Error.Class == record.ClassPermanent && end.Text != "" && end.Watchdog == ""
	return end.Outcome == record.Succeeded || hasAnswer
}

// applyIncident adjusts decision, which treats a provider's failure as any transient one, and
// returns the number of failures that make the thread dead.
func applyIncident(decision *Decision, input Input, attempts int) int {
	incident := input.Incident
	counters := &decision.Counters
	isStale := counters.LastFailedAt < incident.Since && input.Now.Sub(counters.LastFailedAt) > repeaterWindow
	if counters.FailingSince == 0 || isStale {
		counters.FailingSince = input.Now
	}
	counters.LastFailedAt = input.Now
	isRepeater := counters.FailingSince < incident.Since
	failedCount := incident.FailedCount + 1
	repeaterCount := incident.RepeaterCount
	if isRepeater {
		repeaterCount++
	}
	if failedCount-repeaterCount < minOutageThreads && failedCount < minOutageThreadsWithRepeaters {
		if incident.UntriedCount > 0 && !isRepeater {
			return attempts + maxExtraAttempts // The other threads will show whether it fails alone.
		}
		return attempts
	}

	interval := min(initialProbeInterval<<min(incident.ProbeCount, 8), maxProbeInterval)
	exemption := min(time.Duration(failedCount)*exemptionPerThread, maxExemption)
	decision.Outage = &OutageDecision{
		ProbeAt:     max(input.Now.Add(interval), input.End.Error.RetryAt),
		ExemptAfter: input.Now.Add(-exemption),
	}
	decision.WaitReason = ""
	decision.WaitDuration = 0
	if counters.FailingSince > decision.Outage.ExemptAfter {
		counters.Failures = 0
	}
	return attempts
}

// NewOutageFailure returns the failure of a thread that waits for an outage. cause is the last error's message.
func NewOutageFailure(cause string) *record.Failure {
	return &record.Failure{Class: record.ClassTransient, Code: record.CodeOutage, Message: cause}
}

func explainBackoff(facts *ThreadFacts) string {
	due := facts.formatTime(facts.Due)
	if facts.Failure != nil && facts.Failure.Code == record.CodeOutage {
		const format = "the provider of %s has an outage, so one thread at a time tries again, the next by %s"
		return facts.appendFailure(fmt.Sprintf(format, facts.Runtime, due))
	}
	return fmt.Sprintf("tries again at %s, after: %s", due, facts.formatFailure())
}
