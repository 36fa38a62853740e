package supervise

import (
	"testing"
	"testing/synctest"
	"time"
)

// startTestWatchdog returns a Watchdog whose timers started at the current time.
func startTestWatchdog() *Watchdog {
	watchdog := &Watchdog{Overall: 100 * time.Second, Startup: 10 * time.Second, Silence: 30 * time.Second}
	watchdog.Update(time.Now(), false, PauseNone)
	return watchdog
}

func TestWatchdogReportsLimit(t *testing.T) {
	type update struct {
		second    int // since the start of the run
		hasOutput bool
		pause     Pause
	}
	for _, test := range []struct {
		name     string
		updates  []update
		expected string // at the last update; the earlier ones must report no limit
	}{
		{"no first output", []update{{second: 9}, {second: 10}}, LimitStartup},
		{"no further output", []update{{9, true, PauseNone}, {second: 38}, {second: 39}}, LimitSilence},
		{"tool call", []update{{1, true, PauseSilence}, {second: 60}, {second: 89}, {second: 90}}, LimitSilence},
		{"tool call that never ends", []update{{1, true, PauseSilence}, {100, false, PauseSilence}}, LimitOverall},
		{
			"approval request",
			[]update{{1, true, PauseBoth}, {1001, false, PauseSilence}, {1099, false, PauseSilence}, {second: 1100}},
			LimitOverall,
		},
		{"own process was stopped", []update{{second: 50}, {second: 60}}, LimitStartup},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				watchdog := startTestWatchdog()
				for i, u := range test.updates {
					time.Sleep(time.Duration(u.second)*time.Second - time.Since(start))
					expected := ""
					if i == len(test.updates)-1 {
						expected = test.expected
					}
					if actual, _ := watchdog.Update(time.Now(), u.hasOutput, u.pause); actual != expected {
						t.Errorf("after %ds: expected limit %q, actual %q", u.second, expected, actual)
					}
				}
			})
		})
	}
}

// A caller that sleeps until NextDeadline must wake exactly when a limit is reached.
func TestWatchdogNextDeadline(t *testing.T) {
	for _, test := range []struct {
		hasOutput     bool
		pause         Pause
		expectedName  string
		expectedLimit time.Duration
	}{
		{false, PauseNone, LimitStartup, 10 * time.Second},
		{true, PauseNone, LimitSilence, 30 * time.Second},
		{true, PauseSilence, LimitOverall, 100 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			watchdog := startTestWatchdog()
			watchdog.Update(start, test.hasOutput, test.pause)
			time.Sleep(time.Until(watchdog.NextDeadline()))
			if elapsed := time.Since(start); elapsed != test.expectedLimit {
				t.Errorf("%s: expected a deadline after %v, actual %v", test.expectedName, test.expectedLimit, elapsed)
			}
			name, limit := watchdog.Update(time.Now(), false, test.pause)
			if name != test.expectedName || limit != test.expectedLimit {
				t.Errorf("expected limit %q of %v, actual %q of %v", test.expectedName, test.expectedLimit, name, limit)
			}
		})
	}
}

func TestPausedWatchdogHasNoDeadline(t *testing.T) {
	watchdog := startTestWatchdog()
	watchdog.Update(time.Now(), true, PauseBoth)
	if actual := watchdog.NextDeadline(); !actual.IsZero() {
		t.Errorf("expected no deadline, actual %v", actual)
	}
}
