package spawn

// This file derives a run's timeouts from its settings and its runtime's configuration.

import (
	"cmp"
	"time"

	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

const (
	defaultTimeout       = 2 * time.Hour
	defaultGracePeriod   = 5 * time.Second
	maxForcedGracePeriod = 500 * time.Millisecond
	maxExitTimeout       = time.Second
	maxDurationMs        = 100 * 365 * 24 * 3600 * 1000 // 100 years, which is far from overflow
)

// resolveDuration converts a duration in an order. It returns fallback if ms is zero, and zero
// if ms is negative.
func resolveDuration(ms int64, fallback time.Duration) time.Duration {
	clampedMs := min(max(ms, -1), maxDurationMs)
	return max(0, cmp.Or(record.DurationFromMs(clampedMs), fallback))
}

// getGracePeriod returns the time from SIGTERM to SIGKILL.
func getGracePeriod(settings record.Settings) time.Duration {
	return resolveDuration(settings.GraceMs, defaultGracePeriod)
}

// getExitTimeout returns how long the agent has to exit by itself after its stdin is closed.
func (a *agent) getExitTimeout(settings record.Settings) time.Duration {
	if a.launch.IgnoresStdinClose {
		return 0
	}
	return min(getGracePeriod(settings), maxExitTimeout)
}

// newWatchdog returns a watchdog with a run's timeouts. If silenceExpected is set, there is
// no no-output timeout unless settings has one.
func newWatchdog(settings record.Settings, configured config.Watchdogs, resumed, silenceExpected bool) supervise.Watchdog {
	watchdog := supervise.Watchdog{Overall: resolveDuration(settings.TimeoutMs, defaultTimeout)}
	if settings.NoOutputTimeoutMs != 0 || silenceExpected {
		watchdog.Silence = resolveDuration(settings.NoOutputTimeoutMs, 0)
		watchdog.Startup = watchdog.Silence
		return watchdog
	}
	watchdog.Silence = computeNoOutputTimeout(watchdog.Overall, configured.Fresh, 0.8, 3*time.Minute, 10*time.Minute)
	watchdog.Startup = watchdog.Silence
	if resumed {
		watchdog.Startup = computeNoOutputTimeout(watchdog.Overall, configured.Resume, 0.3, time.Minute, 3*time.Minute)
	}
	return watchdog
}

// computeNoOutputTimeout returns clamp(overall × ratio, minimum, maximum), or maximum if overall
// is zero. Values in configured replace the last three parameters, and a configured bound takes
// precedence over a default bound that contradicts it.
func computeNoOutputTimeout(overall time.Duration, configured config.Watchdog, ratio float64, minimum, maximum time.Duration) time.Duration {
	maximum = cmp.Or(configured.Max.Duration, max(maximum, configured.Min.Duration))
	if overall == 0 {
		return maximum
	}
	minimum = cmp.Or(configured.Min.Duration, minimum)
	scaled := time.Duration(float64(overall) * cmp.Or(configured.Ratio, ratio))
	return min(max(scaled, minimum), maximum)
}
