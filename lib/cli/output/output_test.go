package output

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"convoy/lib/record"
	"convoy/lib/store"
)

func TestFormatRunEndDoesNotReportUncheckedWorkAsSucceeded(t *testing.T) {
	for expected, end := range map[string]record.RunEnd{
		"succeeded":     {Outcome: record.Succeeded},
		"to be checked": {Outcome: record.Succeeded, Unchecked: true},
		"failed":        {Outcome: record.Failed, Unchecked: true},
		"check passed":  {Outcome: record.Succeeded, Phase: record.PhaseCheck},
		"check failed":  {Outcome: record.Failed, Checking: true}, // as in a record that has no phase
	} {
		if actual := FormatRunEnd(&end); !strings.HasPrefix(actual, expected) {
			t.Errorf("expected the prefix %q, actual %q", expected, actual)
		}
	}
}

func TestFormatAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for age, expected := range map[time.Duration]string{
			-time.Hour:       "0s",
			59 * time.Second: "59s",
			time.Minute:      "1m",
			47 * time.Hour:   "47h",
			48 * time.Hour:   "2d",
		} {
			if actual := FormatAge(record.TimeOf(time.Now().Add(-age))); actual != expected {
				t.Errorf("age %v: expected %q, actual %q", age, expected, actual)
			}
		}
	})
}

func TestFormatTotalsCountsIdleThreadsByOutcome(t *testing.T) {
	actual := FormatTotals([]*store.Thread{
		{State: record.StateDead, Outcome: record.Failed},
		{State: record.StateIdle, Outcome: record.Succeeded},
		{State: record.StateIdle, Outcome: record.Succeeded},
	})
	if expected := "2 succeeded, 1 dead"; actual != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}
