package spawn

import (
	"testing"
	"time"

	"convoy/lib/config"
	"convoy/lib/record"
)

func TestWatchdogTimeouts(t *testing.T) {
	// timeouts are in seconds.
	type timeouts struct{ overall, startup, silence float64 }
	for name, testCase := range map[string]struct {
		settings                 record.Settings
		configured               config.Watchdogs
		resumed, silenceExpected bool
		expected                 timeouts
	}{
		"default":            {expected: timeouts{7200, 600, 600}},
		"resumed":            {resumed: true, expected: timeouts{7200, 180, 600}},
		"ratio":              {settings: record.Settings{TimeoutMs: 300_000}, resumed: true, expected: timeouts{300, 90, 240}},
		"minimum":            {settings: record.Settings{TimeoutMs: 100_000}, resumed: true, expected: timeouts{100, 60, 180}},
		"overall disabled":   {settings: record.Settings{TimeoutMs: -1}, expected: timeouts{0, 600, 600}},
		"no-output disabled": {settings: record.Settings{NoOutputTimeoutMs: -1}, expected: timeouts{7200, 0, 0}},
		"buffered":           {silenceExpected: true, expected: timeouts{7200, 0, 0}},
		"explicit":           {settings: record.Settings{NoOutputTimeoutMs: 5000}, silenceExpected: true, expected: timeouts{7200, 5, 5}},
		"low maximum": {
			configured: config.Watchdogs{Fresh: config.Watchdog{Max: config.Duration{Duration: 20 * time.Second}}},
			expected:   timeouts{7200, 20, 20},
		},
		"high minimum": {
			configured: config.Watchdogs{Resume: config.Watchdog{Min: config.Duration{Duration: 900 * time.Second}}},
			resumed:    true,
			expected:   timeouts{7200, 900, 600},
		},
	} {
		watchdog := newWatchdog(testCase.settings, testCase.configured, testCase.resumed, testCase.silenceExpected)
		actual := timeouts{watchdog.Overall.Seconds(), watchdog.Startup.Seconds(), watchdog.Silence.Seconds()}
		if actual != testCase.expected {
			t.Errorf("%s: expected %+v, actual %+v", name, testCase.expected, actual)
		}
	}
}
