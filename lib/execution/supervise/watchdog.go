package supervise

import "time"

// The limits of a Watchdog, as named in the "watchdog" field of a run-end.
const (
	LimitOverall = "overall"
	LimitStartup = "startup"
	LimitSilence = "silence"
)

// A Pause selects which of a Watchdog's two timers are paused.
type Pause int

// The values of Pause.
const (
	PauseNone    Pause = iota
	PauseSilence       // the no-output timer is paused, as during a tool call
	PauseBoth          // the overall timer is paused too, as during an approval request
)

// A Watchdog tracks the timeouts of one run. A limit of zero or less is disabled.
type Watchdog struct {
	Overall time.Duration // the limit on the whole run
	Startup time.Duration // the limit on the time until the first output
	Silence time.Duration // the limit on the time between outputs

	overallElapsed time.Duration
	silenceElapsed time.Duration
	outputReceived bool
	pause          Pause
	lastUpdate     time.Time
	nextDeadline   time.Time
}

// maxUpdateDelay is how late Update can be called before this process is assumed to have been
// stopped. It could not read output then, so that interval does not count as silence.
const maxUpdateDelay = time.Second

// Update advances the timers to now. hasOutput tells whether there was output since the previous
// call, and pause applies from now on. If a limit has been reached, Update returns its name and duration.
func (w *Watchdog) Update(now time.Time, hasOutput bool, pause Pause) (name string, limit time.Duration) {
	w.addElapsedTime(now)
	if hasOutput {
		w.outputReceived = true
		w.silenceElapsed = 0
	}
	w.lastUpdate = now
	w.pause = pause
	w.nextDeadline = time.Time{}
	if w.Overall > 0 && pause != PauseBoth {
		if w.overallElapsed >= w.Overall {
			return LimitOverall, w.Overall
		}
		w.nextDeadline = now.Add(w.Overall - w.overallElapsed)
	}
	name, limit = w.getNoOutputLimit()
	if limit > 0 && pause == PauseNone {
		if w.silenceElapsed >= limit {
			return name, limit
		}
		w.nextDeadline = pickEarlierDeadline(w.nextDeadline, now.Add(limit-w.silenceElapsed))
	}
	return "", 0
}

// addElapsedTime adds the time since the previous Update to the timers that were not paused.
func (w *Watchdog) addElapsedTime(now time.Time) {
	if w.lastUpdate.IsZero() || w.pause == PauseBoth {
		return
	}
	elapsed := now.Sub(w.lastUpdate)
	w.overallElapsed += elapsed
	wasStopped := !w.nextDeadline.IsZero() && now.Sub(w.nextDeadline) >= maxUpdateDelay
	if w.pause == PauseNone && !wasStopped {
		w.silenceElapsed += elapsed
	}
}

func (w *Watchdog) getNoOutputLimit() (name string, limit time.Duration) {
	if w.outputReceived {
		return LimitSilence, w.Silence
	}
	return LimitStartup, w.Startup
}

// NextDeadline returns when Update must be called next, or the zero time if no timer is running.
func (w *Watchdog) NextDeadline() time.Time { return w.nextDeadline }
