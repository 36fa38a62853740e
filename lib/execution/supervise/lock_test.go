package supervise

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func requireWorkerLock(t *testing.T, name string) (release func()) {
	t.Helper()
	release, err := AcquireWorkerLock(name)
	if err != nil {
		t.Fatalf("AcquireWorkerLock(%q): expected no error, actual %v", name, err)
	}
	return release
}

func assertWorkerLockHeld(t *testing.T, name string, expected bool) {
	t.Helper()
	if actual := IsWorkerLockHeld(name); actual != expected {
		t.Fatalf("IsWorkerLockHeld(%q): expected %v, actual %v", name, expected, actual)
	}
}

func TestWorkerLockIsExclusiveDuringConcurrentProbes(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	var stopProbing atomic.Bool
	var prober sync.WaitGroup
	prober.Go(func() {
		for !stopProbing.Load() {
			IsWorkerLockHeld("a/b")
		}
	})
	defer prober.Wait()
	defer stopProbing.Store(true)
	for range 200 {
		release := requireWorkerLock(t, "a/b")
		if _, err := AcquireWorkerLock("a/b"); !errors.Is(err, ErrLockHeld) {
			t.Fatalf("second AcquireWorkerLock: expected ErrLockHeld, actual %v", err)
		}
		assertWorkerLockHeld(t, "a/b", true)
		assertWorkerLockHeld(t, "a", false)
		release()
		assertWorkerLockHeld(t, "a/b", false)
	}
	if entries, _ := os.ReadDir(LockDir()); len(entries) > 0 {
		t.Errorf("expected an empty lock directory, actual %v", entries)
	}
}

func TestAcquireWorkerLockRemovesStaleLockFiles(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	releaseLive := requireWorkerLock(t, "live")
	defer releaseLive()
	stalePath := getLockPath("worker", "dead")
	oldTime := time.Now().Add(-2 * staleLockAge)
	err := errors.Join(
		os.WriteFile(stalePath, nil, 0o600),
		os.Chtimes(stalePath, oldTime, oldTime),
		os.Chtimes(getLockPath("worker", "live"), oldTime, oldTime),
	)
	if err != nil {
		t.Fatal(err)
	}
	releaseNext := requireWorkerLock(t, "next")
	defer releaseNext()
	if _, err := os.Stat(stalePath); err == nil {
		t.Errorf("expected %s to be removed, but it exists", stalePath)
	}
	assertWorkerLockHeld(t, "live", true)
}

// The PID in a lock file may have been reused, or may belong to another boot or container.
func TestStaleScopeDoesNotKillUnrelatedProcess(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	unrelated := exec.Command("sleep", "600")
	unrelated.Env = []string{"MARK=1"}
	unrelated.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(unrelated.Start(), os.MkdirAll(LockDir(), 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = unrelated.Process.Kill()
		_ = unrelated.Wait()
	})
	info, _ := lookupProcess(unrelated.Process.Pid)
	for _, staleTree := range []processTree{
		newProcessTree(processIdentity{pid: info.pid, startTime: info.startTime - 1}, "MARK=2"),
		newProcessTree(processIdentity{pid: info.pid, startTime: info.startTime + 1}, "MARK=1"),
		{pidNamespace: "other", supervisor: info.processIdentity, markerVariable: "MARK=1"},
	} {
		if err := os.WriteFile(getLockPath("scope", "s"), []byte(staleTree.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		if found, err := TerminateScope("s"); found || err != nil {
			t.Errorf("TerminateScope with tree %q: expected false and no error, actual %v and %v", staleTree, found, err)
		}
		if !IsScopeFree("s") {
			t.Errorf("tree %q: expected the scope to be free, but it is held", staleTree)
		}
		if !info.isAlive() {
			t.Fatalf("tree %q: expected process %d to be alive, but it was killed", staleTree, info.pid)
		}
	}
}
