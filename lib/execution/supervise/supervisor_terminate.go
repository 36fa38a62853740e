package supervise

// This file is how a supervisor enforces a command's deadline, terminates its tree and reaps it.

import (
	"cmp"
	"errors"
	"syscall"
	"time"

	"convoy/lib/record"
)

// requestTermination schedules SIGTERM after delay, and SIGKILL after a further gracePeriod.
func (c *supervisedCommand) requestTermination(cause TerminationCause, delay, gracePeriod time.Duration) {
	if c.pid != 0 {
		c.reapChildren() // if the command has already exited, that exit is the cause
	}
	c.scheduleTermination(cause, time.Now().Add(delay), gracePeriod)
}

// scheduleTermination sets the times of SIGTERM and SIGKILL. The first cause is kept,
// and a later call can only make the times earlier.
func (c *supervisedCommand) scheduleTermination(cause TerminationCause, termAt time.Time, gracePeriod time.Duration) {
	c.cause = cmp.Or(c.cause, cause)
	c.termAt = pickEarlierDeadline(c.termAt, termAt)
	c.killAt = pickEarlierDeadline(c.killAt, termAt.Add(gracePeriod))
}

// pickEarlierDeadline returns the earlier of a and b, where the zero time means no deadline.
func pickEarlierDeadline(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// enforceDeadline schedules termination if c.Deadline has passed. It returns when the
// deadline must be checked again, or the zero time if there is no deadline any more.
func (c *supervisedCommand) enforceDeadline(now time.Time) time.Time {
	if c.Deadline.IsZero() {
		return time.Time{}
	}
	// The wall clock advances while the machine is suspended, and the monotonic clock does not.
	// Round(0) strips the monotonic reading.
	wallElapsed := now.Round(0).Sub(c.lastClockCheck.Round(0))
	suspended := wallElapsed - now.Sub(c.lastClockCheck)
	c.lastClockCheck = now
	c.Deadline = adjustDeadlineForSuspend(c.Deadline, now, suspended, c.ResumeGracePeriod)
	if now.Before(c.Deadline) {
		return pickEarlierDeadline(c.Deadline, now.Add(suspendPollInterval))
	}
	c.Deadline = time.Time{}
	c.requestTermination(TerminationCause{Reason: record.ReasonLeaseLost}, 0, c.ForcedGracePeriod)
	return time.Time{}
}

// adjustDeadlineForSuspend moves deadline earlier by the time that the machine was suspended.
// It leaves resumeGracePeriod for one lease renewal, unless less than that remained anyway.
func adjustDeadlineForSuspend(deadline, now time.Time, suspended, resumeGracePeriod time.Duration) time.Time {
	if suspended < suspendPollInterval {
		return deadline
	}
	remaining := deadline.Sub(now)
	return now.Add(max(remaining-suspended, min(remaining, resumeGracePeriod)))
}

// reapChildren reaps every child that has exited, and reports whether the whole tree has exited.
// When it reaps the command itself, it schedules the termination of the remaining processes.
func (c *supervisedCommand) reapChildren() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		c.readWrapperPipe() // the status that a wrapper reports precedes its own
		switch {
		case errors.Is(err, syscall.ECHILD):
			return hasSubreaper || len(c.tree.listMembers()) == 0
		case pid <= 0:
			return false
		case pid == c.pid:
			c.recordExit(status)
		}
	}
}

// signalTree sends the signals that are due at now, which is not before termAt.
// It returns when the tree must be checked again.
func (s *supervisor) signalTree(now time.Time) time.Time {
	c := s.command
	inGracePeriod := now.Before(c.killAt) && !c.isWrapperStarting() // a wrapper ignores SIGTERM
	if !c.terminating {
		c.terminating = true
		s.sendReport(reportExiting)
		if inGracePeriod {
			c.tree.terminateMembers(c.pid, c.PTY)
		}
	}
	switch {
	case inGracePeriod && hasSubreaper:
		return c.killAt // SIGCHLD wakes the event loop if the tree exits earlier
	case inGracePeriod:
		return now.Add(terminationPollInterval)
	}
	c.tree.killMembers()
	if now.Sub(c.killAt) < killTimeout {
		return time.Now().Add(terminationPollInterval)
	}
	if !c.exitReported {
		s.shuttingDown = true
		s.sendReport(s.encodeExitReport()...)
		c.exitReported = true
	}
	return now.Add(time.Second)
}
