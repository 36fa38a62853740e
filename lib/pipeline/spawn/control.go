package spawn

// This file applies control records to a run, whichever step it is in.

import (
	"cmp"

	"convoy/lib/record"
)

// handleControls applies all controls that have arrived.
func (r *run) handleControls() {
	for _, control := range r.controls.takeAll() {
		r.applyControl(control)
	}
}

func (r *run) applyControl(control record.Control) {
	switch {
	case control.Kind == record.KindLease:
		r.renewLease(control)
	case r.finalizing:
		// The changes of a cancelled run are committed too. Only the lease's deadline
		// and git's timeout can interrupt that.
	case control.Kind == record.KindCancel:
		r.cancelRun(control.Why)
	case r.start.PID == 0:
		r.deferredControls = append(r.deferredControls, control)
	case control.Kind == record.KindInput && r.PTY:
		r.agent.process.Write(control.Keys)
	case control.Kind == record.KindResize:
		r.agent.process.Resize(control.Cols, control.Rows)
	case r.parser == nil:
		// A runtime with plain text output accepts neither answers nor steering.
	case control.Kind == record.KindAnswer:
		r.handleUserAnswer(control)
	case control.Kind == record.KindSteer && r.canSteer():
		r.agent.launch.Driver.Steer(control)
	}
	r.drainDriverMessages()
}

// renewLease applies a lease control, and passes the new deadline to the run's processes.
func (r *run) renewLease(control record.Control) {
	if !r.lease.applyRenewal(control) {
		return
	}
	if r.foreground != nil {
		r.foreground.SetDeadline(r.lease.deadline)
	}
	if r.lockHolder != nil {
		r.lockHolder.SetDeadline(r.lease.deadline)
	}
}

// hasActiveDriver reports whether the agent has started its turn and has a driver.
func (r *run) hasActiveDriver() bool {
	return r.agent != nil && r.parser != nil && r.agent.launch.Driver != nil
}

func (r *run) canSteer() bool {
	return r.Runtime.Capabilities.Steer && r.hasActiveDriver() && !r.hasEnded() && !r.parser.Turn.IsDone()
}

// cancelRun ends the run. why is one of the record.Why values, whyOutputClosed, or empty for a user.
func (r *run) cancelRun(why string) {
	end := record.RunEnd{Reason: record.ReasonManualCancel, Why: cmp.Or(why, record.WhyUser)}
	gracePeriod := getGracePeriod(r.Settings)
	switch {
	case why == record.WhyLeaseLost:
		r.terminateRun(record.RunEnd{Reason: record.ReasonLeaseLost}, 0, r.lease.forcedGracePeriod)
	case why == whyOutputClosed:
		end.Why = record.WhyShutdown
		r.terminateRun(end, 0, r.lease.forcedGracePeriod)
	case why == record.WhySuspend && r.agent != nil:
		// A suspended script must not run another line, not even a trap.
		r.terminateRun(end, 0, 0)
	case r.hasEnded():
	case r.hasActiveDriver() && r.agent.launch.Driver.Cancel():
		// The agent has one grace period to stop through its protocol before SIGTERM.
		r.cancelRequested = true
		r.terminateRun(end, gracePeriod, gracePeriod)
	default:
		r.terminateRun(end, 0, gracePeriod)
	}
}
