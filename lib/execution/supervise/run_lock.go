package supervise

// This file implements the locks that a run holds on its host: its slot, and its check lock.
//
// Each is a POSIX lock on one entry of a file, so it costs a few system calls, and the kernel
// releases it if the holder dies. The run's processes survive that for their forced grace period.
// The entry therefore names the run until it is released, and is not reused while that run is alive.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// entryBytes is the size of an entry, which is either zeros or an encoded LockOwner.
const entryBytes = 128

// A LockOwner identifies the processes of a run by the Scope and MarkerVariable of their Command.
type LockOwner struct{ Scope, MarkerVariable string }

// A RunLock is a slot or a check lock that this process holds.
type RunLock struct {
	table *lockTable
	index int
}

// A lockTable is an open file of entries. A process opens each file only once, because closing
// any descriptor of a file releases all of its POSIX locks, which also never conflict with each other.
type lockTable struct {
	path        string
	fd          int
	heldIndexes map[int]bool
}

var (
	lockTablesMutex sync.Mutex // also guards each table
	lockTables      = map[string]*lockTable{}
)

// AcquireSlot acquires the lowest slot that no run on this host holds.
func AcquireSlot(owner LockOwner) (*RunLock, error) {
	const maxSlotCount = 1 << 20
	return acquireFreeEntry("slots", maxSlotCount, owner)
}

// AcquireCheckLock acquires the check lock called name, or returns ErrLockHeld.
func AcquireCheckLock(name string, owner LockOwner) (*RunLock, error) {
	return acquireFreeEntry(filepath.Base(getLockPath("check", name)), 1, owner)
}

// GetSlotNumber returns the number of a slot. The first is 1.
func (l *RunLock) GetSlotNumber() int { return l.index + 1 }

// Release releases l, unless it is nil. It must be called only once.
func (l *RunLock) Release() {
	if l == nil {
		return
	}
	lockTablesMutex.Lock()
	defer lockTablesMutex.Unlock()
	l.table.writeOwner(l.index, LockOwner{})
	_ = l.table.setEntryLock(l.index, syscall.F_UNLCK) // it fails only for an invalid descriptor
	delete(l.table.heldIndexes, l.index)
	l.table.closeIfUnused()
}

// acquireFreeEntry locks the first free entry among the first entryCount of the table called fileName.
func acquireFreeEntry(fileName string, entryCount int, owner LockOwner) (*RunLock, error) {
	// The files are permanent, so they are not in LockDir, from which unheld files are removed.
	locksDir, hostDir := filepath.Split(LockDir())
	path := filepath.Join(locksDir, "..", "run-locks", hostDir, fileName)
	lockTablesMutex.Lock()
	defer lockTablesMutex.Unlock()
	table := lockTables[path]
	if table == nil {
		fd, err := openLockFile(path, syscall.O_CREAT)
		if err != nil {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		table = &lockTable{path: path, fd: fd, heldIndexes: map[int]bool{}}
		lockTables[path] = table
	}
	defer table.closeIfUnused()
	for index := range entryCount {
		if err := table.acquireEntry(index, owner); err == nil {
			return &RunLock{table: table, index: index}, nil
		} else if !errors.Is(err, ErrLockHeld) {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
	return nil, ErrLockHeld
}

func (t *lockTable) acquireEntry(index int, owner LockOwner) error {
	if t.heldIndexes[index] {
		return ErrLockHeld
	}
	err := t.setEntryLock(index, syscall.F_WRLCK)
	switch {
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EACCES):
		return ErrLockHeld
	case err != nil:
		return err
	case t.isOwnerAlive(index):
		_ = t.setEntryLock(index, syscall.F_UNLCK)
		return ErrLockHeld
	}
	t.writeOwner(index, owner)
	t.heldIndexes[index] = true
	return nil
}

func (t *lockTable) setEntryLock(index int, lockType int16) error {
	return syscall.FcntlFlock(uintptr(t.fd), syscall.F_SETLK, &syscall.Flock_t{Type: lockType, Start: int64(index) * entryBytes, Len: entryBytes})
}

// writeOwner stores the file name of owner's scope lock and its marker in an entry. It clears
// the entry for an owner without a scope. The lock is valid even if the disk is too full for that.
func (t *lockTable) writeOwner(index int, owner LockOwner) {
	var entry [entryBytes]byte
	if owner.Scope != "" {
		copy(entry[:], filepath.Base(getLockPath("scope", owner.Scope))+" "+owner.MarkerVariable)
	}
	_, _ = syscall.Pwrite(t.fd, entry[:], int64(index)*entryBytes)
}

// isOwnerAlive reports whether an entry names a run whose process tree still occupies its scope.
func (t *lockTable) isOwnerAlive(index int) bool {
	var entry [entryBytes]byte
	_, _ = syscall.Pread(t.fd, entry[:], int64(index)*entryBytes) // an entry past the end of the file is zeros
	scopeFileName, marker, hasOwner := strings.Cut(string(bytes.TrimRight(entry[:], "\x00")), " ")
	if !hasOwner {
		return false
	}
	scopePath := filepath.Join(LockDir(), scopeFileName)
	tree, _ := os.ReadFile(scopePath) // a missing file means that the scope is free
	return bytes.Contains(tree, []byte(marker)) && !removeUnheldLock(scopePath)
}

func (t *lockTable) closeIfUnused() {
	if len(t.heldIndexes) == 0 {
		_ = syscall.Close(t.fd)
		delete(lockTables, t.path)
	}
}
