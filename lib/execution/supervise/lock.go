package supervise

// This file implements the lock files of workers and scopes. A lock is an flock on the file
// that its path currently refers to. Only the holder unlinks the file, so a process that has
// locked an unlinked file must open the path again and retry.

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// ErrLockHeld means that another process holds the lock.
var ErrLockHeld = errors.New("the lock is held")

// staleLockAge is the age after which removeStaleLocks tries to remove a lock file.
const staleLockAge = time.Hour

// GetHostName returns CONVOY_HOST if it is set, and otherwise this machine's host name.
func GetHostName() string {
	name, _ := os.Hostname()
	return cmp.Or(os.Getenv("CONVOY_HOST"), name, "localhost")
}

// LockDir returns the directory of this user's lock files on this host.
func LockDir() string {
	stateDir := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(stateDir) {
		home, _ := os.UserHomeDir()
		stateDir, _ = filepath.Abs(filepath.Join(home, ".local", "state"))
	}
	return filepath.Join(stateDir, "convoy", "locks", "@"+url.PathEscape(GetHostName()))
}

// GetLockNamespaceID returns a random ID that identifies LockDir, or "" if it cannot be created.
// Only processes with the same ID see each other's locks: two containers can have the same
// host name and path without sharing the directory.
var GetLockNamespaceID = sync.OnceValue(func() string {
	linkPath := LockDir() + ".id"
	if _, err := os.Lstat(linkPath); err != nil && os.MkdirAll(filepath.Dir(linkPath), 0o700) == nil {
		_ = os.Symlink(rand.Text(), linkPath) // fails if another process created it first
	}
	id, _ := os.Readlink(linkPath)
	return id
})

// getLockPath returns the path of a file in LockDir. It hashes name, which can be any text.
func getLockPath(kind, name string) string {
	digest := sha256.Sum256([]byte(name))
	return filepath.Join(LockDir(), fmt.Sprintf("%s-%x", kind, digest[:16]))
}

// A fileLock is an exclusive lock that this process holds.
type fileLock struct {
	fd   int
	path string
}

// acquireLock locks the file at path, or returns ErrLockHeld. openFlags is 0 or O_CREAT.
func acquireLock(path string, openFlags int) (*fileLock, error) {
	for {
		fd, err := openLockFile(path, openFlags)
		if err != nil {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		var stat syscall.Stat_t
		err = syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			err = syscall.Fstat(fd, &stat)
		}
		if err == nil && stat.Nlink > 0 {
			return &fileLock{fd: fd, path: path}, nil
		}
		_ = syscall.Close(fd)
		switch {
		case errors.Is(err, syscall.EWOULDBLOCK) && isLockHeld(path):
			return nil, ErrLockHeld
		case errors.Is(err, syscall.EWOULDBLOCK): // the conflict was with the shared lock of isLockHeld
			time.Sleep(time.Millisecond)
		case err != nil:
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
}

// openLockFile opens path. With O_CREAT in openFlags, it also creates missing parent directories.
func openLockFile(path string, openFlags int) (int, error) {
	flags := syscall.O_RDWR | syscall.O_CLOEXEC | openFlags
	fd, err := syscall.Open(path, flags, 0o600)
	if !errors.Is(err, fs.ErrNotExist) || openFlags == 0 {
		return fd, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return -1, err
	}
	return syscall.Open(path, flags, 0o600)
}

func (l *fileLock) releaseLock() {
	_ = syscall.Unlink(l.path)
	_ = syscall.Close(l.fd)
}

// isLockHeld reports whether a process holds the lock at path. It probes with a shared
// lock, which acquireLock can distinguish from a holder's exclusive lock.
func isLockHeld(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	return errors.Is(syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// AcquireWorkerLock acquires the lock of the worker called name, or returns ErrLockHeld if
// the name is in use. The kernel releases the lock if this process dies.
func AcquireWorkerLock(name string) (release func(), err error) {
	lock, err := acquireLock(getLockPath("worker", name), syscall.O_CREAT)
	if err != nil {
		return nil, err
	}
	removeStaleLocks()
	return lock.releaseLock, nil
}

// IsWorkerLockHeld reports whether a live process on this host holds the lock of the worker called name.
func IsWorkerLockHeld(name string) bool { return isLockHeld(getLockPath("worker", name)) }

// removeStaleLocks removes the lock files older than staleLockAge that no process holds.
// Such a file remains when its holder is killed and its name is never used again.
func removeStaleLocks() {
	dir := LockDir()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleLockAge {
			removeUnheldLock(filepath.Join(dir, entry.Name()))
		}
	}
}
