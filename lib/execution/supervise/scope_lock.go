package supervise

import "golang.org/x/sys/unix"

// AcquireScopeLock locks scope for this process, or returns ErrLockHeld. No supervised process
// starts in scope until release is called or this process dies.
func AcquireScopeLock(scope string) (release func(), err error) {
	lock, err := acquireScopeLock(getLockPath("scope", scope), unix.O_CREAT)
	if err != nil {
		return nil, err
	}
	return lock.releaseLock, nil
}
