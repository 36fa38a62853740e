package supervise

import (
	"errors"
	"testing"
)

func TestAcquireSlotReturnsLowestFreeNumber(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	acquireNumber := func(expected int) *RunLock {
		t.Helper()
		slot, err := AcquireSlot(LockOwner{Scope: "scope", MarkerVariable: "CONVOY_RUN=1"})
		if err != nil || slot.GetSlotNumber() != expected {
			t.Fatalf("expected slot %d, actual %+v (error: %v)", expected, slot, err)
		}
		return slot
	}
	first := acquireNumber(1)
	defer acquireNumber(2).Release()
	first.Release()
	defer acquireNumber(1).Release()
	acquireNumber(3).Release()
}

func TestCheckLockExcludesOnlyTheSameName(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	acquireName := func(name string, expected error) *RunLock {
		t.Helper()
		lock, err := AcquireCheckLock(name, LockOwner{})
		if !errors.Is(err, expected) {
			t.Fatalf("%s: expected error %v, actual %v", name, expected, err)
		}
		return lock
	}
	first := acquireName("../test db", nil)
	acquireName("../test db", ErrLockHeld)
	acquireName("other", nil).Release()
	first.Release()
	acquireName("../test db", nil).Release()
}
