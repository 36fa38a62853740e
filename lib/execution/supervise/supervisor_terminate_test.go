package supervise

import (
	"testing"
	"time"
)

func TestAdjustDeadlineForSuspend(t *testing.T) {
	const resumeGracePeriod = 20 * time.Second
	now := time.Now()
	for _, test := range []struct{ remaining, suspended, expected time.Duration }{
		{50 * time.Second, 0, 50 * time.Second},
		{50 * time.Second, 10 * time.Second, 40 * time.Second},
		{50 * time.Second, time.Hour, resumeGracePeriod},
		{5 * time.Second, time.Hour, 5 * time.Second},
		{50 * time.Second, -time.Hour, 50 * time.Second}, // the wall clock was set back
	} {
		actual := adjustDeadlineForSuspend(now.Add(test.remaining), now, test.suspended, resumeGracePeriod).Sub(now)
		if actual != test.expected {
			t.Errorf("%v remaining, suspended for %v: expected %v, actual %v", test.remaining, test.suspended, test.expected, actual)
		}
	}
}
