package spawn

// This file is a run's event loop. Every step waits by calling handleNextEvent repeatedly.

import (
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

// handleNextEvent blocks until one event occurs, handles it, and emits a heartbeat if one
// is due. It reports whether the event was a receive from ready, which may be nil.
func (r *run) handleNextEvent(ready <-chan struct{}) bool {
	r.flushRecords()

	// While the output queue is full, the run reads no output, so its process blocks on write.
	var processEvents, lockEvents <-chan supervise.Event
	var driverOutput <-chan []byte
	var driverMessages <-chan struct{}
	canReadOutput := !r.queue.isFull()
	if r.foreground != nil && canReadOutput {
		processEvents = r.foreground.Events
	}
	if r.lockHolder != nil {
		lockEvents = r.lockHolder.Events
	}
	if r.agent != nil {
		driverMessages = r.agent.driverMessages.notify
		if canReadOutput {
			driverOutput = r.agent.driverOutput
		}
	}

	r.timer.Reset(time.Until(r.getNextWakeTime()))
	select {
	case <-ready:
		return true
	case event := <-processEvents:
		r.foreground.handleEvent(event)
	case event := <-lockEvents:
		r.lockHolder.handleEvent(event)
	case line := <-driverOutput:
		r.handleAgentOutput(streamDriver, line)
		r.drainDriverOutput()
	case <-driverMessages:
		r.drainDriverMessages()
	case <-r.controls.notify:
		r.handleControls()
	case <-r.queue.drained:
	case <-r.timer.C:
		if len(processEvents) == 0 && canReadOutput {
			r.flushExpiredOutput(time.Now())
		}
	}

	now := time.Now()
	if process := r.foreground; process != nil && !process.timeoutAt.IsZero() && !now.Before(process.timeoutAt) {
		process.timeoutAt = time.Time{}
		process.Terminate(supervise.TerminationCause{Reason: record.ReasonOverallTimeout}, 0, getGracePeriod(r.Settings))
	}
	if !now.Before(r.lease.nextHeartbeat) {
		r.emitHeartbeat()
	}
	return false
}

// getNextWakeTime returns the earliest of the next heartbeat, the flush of buffered output, the foreground
// process's timeout, and the deadline of the agent's watchdog.
func (r *run) getNextWakeTime() time.Time {
	wakeTime := pickEarlier(r.lease.nextHeartbeat, r.getRedactionDeadline())
	if r.foreground != nil {
		wakeTime = pickEarlier(wakeTime, r.foreground.timeoutAt)
	}
	if !r.hasEnded() && !r.agentExiting {
		wakeTime = pickEarlier(wakeTime, r.watchdog.NextDeadline())
	}
	return wakeTime
}

// pickEarlier returns the earlier of two times. A zero optional time means never.
func pickEarlier(required, optional time.Time) time.Time {
	if !optional.IsZero() && optional.Before(required) {
		return optional
	}
	return required
}

// waitForChannel handles events until it receives from ready or the run ends.
// It reports whether it received.
func (r *run) waitForChannel(ready <-chan struct{}) bool {
	for !r.hasEnded() {
		if r.handleNextEvent(ready) {
			return true
		}
	}
	return false
}

// waitForExit handles events until the whole tree of process is gone, even if the run has ended.
func (r *run) waitForExit(process *childProcess) *supervise.Exit {
	for process.exit == nil {
		r.handleNextEvent(nil)
	}
	return process.exit
}
