package spawn

// This file is the step that runs the agent for one turn.

import (
	"cmp"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// exitingReportDelay is how long a process tree may take to terminate before a heartbeat
// reports the state "exiting".
const exitingReportDelay = 100 * time.Millisecond

// runAgent runs the turn on a warm or a new process. It returns when the process tree is
// gone, or when the process has been cached for the thread's next run.
func (r *run) runAgent() error {
	if err := r.startAgent(); err != nil {
		return err
	}
	defer func() {
		r.agent = nil
		r.foreground = nil
	}()
	for r.foreground.exit == nil {
		if cached := r.checkTurnAndTimeouts(); cached {
			return nil
		}
		r.handleNextEvent(nil)
	}
	r.recordAgentExit(r.foreground.exit)
	return nil
}

// startAgent makes the thread's warm process, or else a new one, the foreground process.
func (r *run) startAgent() error {
	warm := r.acquireWarmProcess()
	if warm == nil {
		if r.hasEnded() {
			return errRunEnded
		}
		return r.launchAgent()
	}
	r.agent = warm
	r.foreground = &childProcess{Process: warm.process, onEvent: r.handleAgentEvent, started: true}
	r.foreground.SetDeadline(r.lease.deadline)
	r.beginTurn()
	for _, event := range warm.backlog {
		r.handleAgentEvent(event)
	}
	warm.backlog = nil
	return nil
}

func (r *run) handleAgentEvent(event supervise.Event) {
	switch {
	case event.PID != 0:
		r.agent.pid = event.PID
		r.beginTurn()
	case event.Exiting:
		r.agentExiting = true
		r.lease.scheduleHeartbeatWithin(exitingReportDelay)
	default:
		if r.Runtime.PlainTextOutput {
			r.confinement.observeOutput(event.Data)
		}
		r.handleAgentOutput(event.Stream, event.Data)
	}
}

// beginTurn starts the watchdog and sends the prompt, once the agent's process is running.
func (r *run) beginTurn() {
	a := r.agent
	r.start.PID = a.pid
	r.start.SessionID = cmp.Or(r.start.SessionID, a.launch.SessionID)
	r.startedLate = r.recordCount > 0
	r.emitRunStart()
	r.startedAt = time.Now()
	silenceExpected := r.Runtime.PlainTextOutput || a.launch.Buffered
	r.watchdog = newWatchdog(r.Settings, r.Runtime.Config.Watchdog, r.start.Resumed, silenceExpected)
	if !r.Runtime.PlainTextOutput {
		r.loopDetector = policy.NewLoopDetector(r.MaxRepeats)
		r.parser = &adapter.OutputParser{Turn: adapter.NewTurn(r.start)}
		if a.launch.Driver != nil {
			r.parser.Reader = a.launch.Driver.BeginTurn(r.buildJob(a), r.parser.Turn, a)
		} else {
			r.parser.Reader = r.Runtime.NewReader(r.parser.Turn)
		}
	}
	if len(a.launch.Stdin) > 0 {
		a.process.Write(a.launch.Stdin)
		a.process.CloseStdin()
	}
	r.drainDriverMessages()
	for _, control := range r.deferredControls {
		r.applyControl(control)
	}
}

// checkTurnAndTimeouts terminates the agent if its turn is done or a timeout has elapsed.
// It reports whether it has instead ended the run and cached the process as a warm one.
func (r *run) checkTurnAndTimeouts() (cached bool) {
	if r.start.PID == 0 || r.agentExiting {
		return false
	}
	// A turn can have its result and not be done, while the agent's background work continues.
	var turnDone, hasResult bool
	if r.parser != nil {
		turn := r.parser.Turn
		turnDone = turn.IsDone()
		hasResult = turn.Result != nil
		if turn.Usage != r.reportedUsage && !turnDone {
			r.lease.scheduleHeartbeatWithin(0) // budgets are enforced on the usage in heartbeats
		}
	}
	r.flushRecords()
	pause := r.getWatchdogPause()
	expiredLimit, timeout := r.watchdog.Update(time.Now(), r.outputReceived, pause)
	r.outputReceived = false

	switch {
	case r.shutdownRequested:
	case turnDone && !r.hasEnded() && r.cacheWarmProcess():
		r.end.Reason = record.ReasonTurnEnd
		return true
	case turnDone, hasResult && expiredLimit != "":
		r.shutdownRequested = true
		r.agent.process.CloseStdin()
		r.terminateRun(record.RunEnd{Reason: record.ReasonExit}, r.agent.getExitTimeout(r.Settings), getGracePeriod(r.Settings))
	case expiredLimit != "" && !r.hasEnded():
		end := record.RunEnd{Reason: record.ReasonNoOutputTimeout, Watchdog: expiredLimit, LimitMs: timeout.Milliseconds()}
		if expiredLimit == supervise.LimitOverall {
			end.Reason = record.ReasonOverallTimeout
		}
		r.terminateRun(end, 0, getGracePeriod(r.Settings))
	}
	return false
}

// getWatchdogPause returns which of the watchdog's timers must not advance now.
func (r *run) getWatchdogPause() supervise.Pause {
	if r.parser != nil {
		turn := r.parser.Turn
		if turn.HasOpenRequest() {
			return supervise.PauseBoth
		}
		if turn.IsBusy() && turn.Result == nil {
			return supervise.PauseSilence
		}
	}
	if r.queue.isFull() { // the agent seems silent only because its output is not being read
		return supervise.PauseSilence
	}
	return supervise.PauseNone
}

// recordAgentExit emits the agent's remaining output, and completes the run-end from exit.
// The supervisor's reason replaces the run's, because the supervisor knows which cause came
// first, unless the supervisor was killed or the agent exited because its driver asked it to.
func (r *run) recordAgentExit(exit *supervise.Exit) {
	r.agentExit = exit
	r.drainDriverOutput()
	r.drainDriverMessages()
	r.flushPartialOutput()
	r.agent.releaseResources()
	switch {
	case exit.Err != nil:
		r.failWithSpawnError(exit.Err)
	case r.end.Reason == exit.Reason && r.end.Why == exit.Why:
	case !r.hasEnded(), !r.cancelRequested && exit.Reason != record.ReasonLost:
		r.end = record.RunEnd{Reason: exit.Reason, Why: exit.Why}
	}
	switch status := exit.Status; {
	case status == nil:
	case status.Signaled():
		r.end.Signal = formatSignal(status.Signal())
	default:
		r.end.ExitCode = new(status.ExitStatus())
	}
}
