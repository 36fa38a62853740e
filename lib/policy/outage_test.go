package policy

import (
	"testing"
	"time"

	"convoy/lib/record"
)

func TestLastAttemptInIncident(t *testing.T) {
	const now record.Time = 1 << 40
	for name, test := range map[string]struct {
		incidentAge, failingFor, lastFailureAge time.Duration
		facts                                   IncidentFacts
		expected                                string
	}{
		"the only thread":               {time.Minute, time.Minute, time.Second, IncidentFacts{}, "dead"},
		"others have no result yet":     {time.Minute, time.Minute, time.Second, IncidentFacts{UntriedCount: 1}, "retry"},
		"another thread fails":          {time.Minute, time.Minute, time.Second, IncidentFacts{FailedCount: 1}, "outage"},
		"others have succeeded":         {0, time.Minute, time.Second, IncidentFacts{UntriedCount: 9}, "dead"},
		"three repeaters":               {0, time.Minute, time.Second, IncidentFacts{FailedCount: 2, RepeaterCount: 2}, "dead"},
		"four repeaters":                {0, time.Minute, time.Second, IncidentFacts{FailedCount: 3, RepeaterCount: 3}, "outage"},
		"a second outage, hours later":  {0, 3 * time.Hour, 2 * time.Hour, IncidentFacts{FailedCount: 1}, "outage"},
		"two threads fail for hours":    {2 * time.Hour, 2 * time.Hour, time.Second, IncidentFacts{FailedCount: 1}, "dead"},
		"twenty threads fail for hours": {2 * time.Hour, 2 * time.Hour, time.Second, IncidentFacts{FailedCount: 19}, "outage"},
	} {
		test.facts.Since = now.Add(-test.incidentAge)
		failure := &record.Failure{Class: record.ClassTransient, Code: record.CodeProviderUnavailable}
		decision := Decide(Input{
			Phase:    record.PhaseTurn,
			End:      &record.RunEnd{Outcome: record.Failed, Error: failure},
			Counters: Counters{Failures: DefaultAttempts - 1, FailingSince: now.Add(-test.failingFor), LastFailedAt: now.Add(-test.lastFailureAge)},
			Incident: test.facts,
			Now:      now,
		})
		actual := "retry"
		if decision.ThreadDead {
			actual = "dead"
		} else if decision.Outage != nil && decision.Counters.Failures == 0 {
			actual = "outage"
		}
		if actual != test.expected {
			t.Errorf("%s: expected %s, actual %s (%+v)", name, test.expected, actual, decision)
		}
	}
}
