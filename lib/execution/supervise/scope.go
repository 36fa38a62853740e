package supervise

// This file implements scopes, which allow one process tree at a time for a key. A supervisor
// holds the scope's lock while any process of its tree is alive. The first line of the lock
// file identifies that tree, so that if the supervisor is killed, the next holder can kill the
// remaining processes before it starts anything. An optional second line is a termination
// request: the "why" value of the resulting run-end.

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"convoy/lib/record"
)

// scopeRequestSignal makes a supervisor check its scope's file for a termination request. The signal
// is not itself the request, because the supervisor may have started another command when it arrives.
const scopeRequestSignal = syscall.SIGUSR1

// scopePollInterval is the interval at which TerminateScope checks whether the scope is free.
const scopePollInterval = 10 * time.Millisecond

// openScopeFile opens an existing lock file for readScopeFile and requestScopeTermination.
func openScopeFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
}

// readScopeFile returns the tree and the termination request in a scope's file. Each is zero if absent.
func readScopeFile(fd int) (tree processTree, why string) {
	data := make([]byte, 1024)
	n, _ := syscall.Pread(fd, data, 0)
	firstLine, rest, _ := bytes.Cut(data[:max(n, 0)], []byte("\n"))
	secondLine, _, _ := bytes.Cut(rest, []byte("\n"))
	return parseProcessTree(string(firstLine)), string(secondLine)
}

// acquireScopeLock acquires the lock at path, and kills any processes that its previous holder
// left. It returns ErrLockHeld if the lock is held or if one of those processes survives.
func acquireScopeLock(path string, openFlags int) (*fileLock, error) {
	lock, err := acquireLock(path, openFlags)
	if err != nil {
		return nil, err
	}
	if orphanedTree, _ := readScopeFile(lock.fd); !orphanedTree.isZero() {
		if !orphanedTree.killAndWait() {
			_ = syscall.Close(lock.fd)
			return nil, ErrLockHeld
		}
		_ = syscall.Ftruncate(lock.fd, 0)
	}
	return lock, nil
}

// removeUnheldLock removes the lock file at path unless it is held, and reports whether it no longer exists.
func removeUnheldLock(path string) bool {
	lock, err := acquireScopeLock(path, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	lock.releaseLock()
	return true
}

// IsScopeFree reports whether no process runs in scope on this host. It first kills any
// processes that a dead supervisor left there.
func IsScopeFree(scope string) bool { return removeUnheldLock(getLockPath("scope", scope)) }

// TryReleaseScope reports whether no process runs in scope on this host. If one does, it
// requests termination with the given why, and returns without waiting.
func TryReleaseScope(scope, why string) bool {
	if IsScopeFree(scope) {
		return true
	}
	if file, err := openScopeFile(getLockPath("scope", scope)); err == nil {
		_ = requestScopeTermination(file, why) // the caller retries
		_ = file.Close()
	}
	return false
}

// TerminateScope terminates the process tree in scope and waits until it has exited.
// found reports whether there was one.
func TerminateScope(scope string) (found bool, err error) {
	path := getLockPath("scope", scope)
	file, err := openScopeFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("scope %s: %w", scope, err)
	}
	defer file.Close()
	tree, _ := readScopeFile(int(file.Fd()))
	found = isLockHeld(path) || len(tree.listMembers()) > 0
	// Once file is unlinked, a lock at path belongs to a later tree.
	for !removeUnheldLock(path) && isFileLinked(file) {
		if err := requestScopeTermination(file, record.WhyUser); err != nil {
			return true, fmt.Errorf("scope %s: %w", scope, err)
		}
		time.Sleep(scopePollInterval)
	}
	return found, nil
}

func isFileLinked(file *os.File) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink > 0
}

// requestScopeTermination asks the supervisor that holds file, from openScopeFile, to terminate its tree.
func requestScopeTermination(file *os.File, why string) error {
	tree, existingRequest := readScopeFile(int(file.Fd()))
	if tree.isZero() {
		return nil // the holder has not written the first line yet
	}
	if tree.pidNamespace != getPIDNamespace() {
		return errors.New("the lock is held from another container, whose processes cannot be signalled from this one")
	}
	if existingRequest == "" {
		if _, err := file.WriteString(why + "\n"); err != nil {
			return err
		}
	}
	tree.supervisor.sendSignals(scopeRequestSignal)
	tree.supervisor.sendSignals(syscall.SIGCONT)
	return nil
}
