package spawn

// This file acquires what a run shares with the other runs on its host: a slot, and a check lock.

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

const (
	slotVariable          = "CONVOY_SLOT"
	checkLockPollInterval = 25 * time.Millisecond
)

func (r *run) getLockOwner() supervise.LockOwner {
	return supervise.LockOwner{Scope: r.Scope, MarkerVariable: "CONVOY_RUN=" + r.Run}
}

// addSlotVariable sets slotVariable, and acquires the run's slot if it has none yet.
// A run on a warm process acquires none, because that process has kept its own.
func (r *run) addSlotVariable(variables map[string]string) (err error) {
	if r.hostSlot == nil {
		r.hostSlot, err = supervise.AcquireSlot(r.getLockOwner())
	}
	switch {
	case err == nil:
		variables[slotVariable] = strconv.Itoa(r.hostSlot.GetSlotNumber())
	case r.Scope != "": // a run without a scope does not require a writable state directory
		return newLockFileError(err)
	}
	return nil
}

// transferHostSlot makes a, which outlives the run, the holder of the slot in its environment.
func (r *run) transferHostSlot(a *agent) {
	if r.hostSlot != nil {
		a.hostSlot = r.hostSlot
		r.hostSlot = nil
	}
}

// runAgentWithCheckLock is runAgent. If the run is a check, it holds the order's check lock meanwhile.
func (r *run) runAgentWithCheckLock() error {
	if policy.IsCheck(r.GetPhase()) {
		lock, err := r.waitForCheckLock(r.CheckLock)
		if err != nil {
			return err
		}
		defer lock.Release()
	}
	return r.runAgent()
}

// waitForCheckLock handles events until it has acquired the lock called name, or the run has
// ended. It returns nil if name is empty. No timeout applies, because no process has started.
func (r *run) waitForCheckLock(name string) (*supervise.RunLock, error) {
	if name == "" {
		return nil, nil
	}
	for attempt := 0; !r.hasEnded(); attempt++ {
		lock, err := supervise.AcquireCheckLock(name, r.getLockOwner())
		if err == nil {
			return lock, nil
		}
		if !errors.Is(err, supervise.ErrLockHeld) {
			return nil, newLockFileError(err)
		}
		if attempt == 0 {
			r.emitRunStart()
			r.emitRecord(&record.Event{
				Head:    r.allocateHead(record.KindRuntimeNotice),
				Code:    record.CodeCheckLock,
				Message: fmt.Sprintf("waiting for the check lock %q", textutil.FormatOneLine(name, 200)),
			})
		}
		interval, cancel := context.WithTimeout(context.Background(), checkLockPollInterval)
		r.waitForChannel(interval.Done())
		cancel()
	}
	return nil, errRunEnded
}

func newLockFileError(err error) error {
	return exitcode.CannotRun.Errorf("%w", err).Hintf("set XDG_STATE_HOME to a writable directory")
}
