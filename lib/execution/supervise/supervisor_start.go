package supervise

// This file is how a supervisor acquires a command's scope and starts its process.

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"convoy/lib/record"
)

// errScopeBusy means that acquiring the scope should be retried after terminationPollInterval.
var errScopeBusy = errors.New("the scope is not free yet")

// startCommand starts the command if its scope is free, and reports the result to the client.
// wakeAt is the next wake-up time so far, and the result is the updated one.
func (s *supervisor) startCommand(now, wakeAt time.Time) time.Time {
	c := s.command
	err := c.acquireScope()
	if errors.Is(err, errScopeBusy) {
		return pickEarlierDeadline(wakeAt, now.Add(terminationPollInterval))
	}
	if err == nil {
		err = c.startProcess()
	}
	if err != nil {
		errno, _ := err.(syscall.Errno) //nolint:errorlint // only startProcess returns an unwrapped errno
		s.finishCommand([]string{reportStartFailed, encodeInt(errno), err.Error()})
		return time.Time{}
	}
	c.closeStdio()
	if !c.HasWrapper {
		s.sendReport(reportStarted, encodeInt(c.pid))
	}
	return wakeAt
}

// acquireScope locks the command's scope, if it has one, and records the tree in the lock file.
func (c *supervisedCommand) acquireScope() error {
	if c.Scope == "" {
		return nil
	}
	lock, err := acquireScopeLock(c.Scope, syscall.O_CREAT)
	if errors.Is(err, ErrLockHeld) {
		return c.handleBusyScope()
	}
	if err != nil {
		return err
	}
	c.scopeLock = lock
	if _, err := syscall.Write(lock.fd, []byte(c.tree.String())); err != nil {
		return fmt.Errorf("lock %s: %w", c.Scope, err)
	}
	return nil
}

// handleBusyScope applies c.IfBusy to a scope that another tree holds. It always returns an error.
func (c *supervisedCommand) handleBusyScope() error {
	file, err := openScopeFile(c.Scope)
	if err != nil {
		return errScopeBusy // the holder has just released the lock and removed the file
	}
	defer file.Close()
	switch c.IfBusy {
	case IfBusyReplace:
		return cmp.Or(requestScopeTermination(file, record.WhyReplaced), errScopeBusy)
	case IfBusyRefuse:
		// If the file names no live supervisor, the lock is being acquired or cleaned up, so retry.
		holder, _ := readScopeFile(int(file.Fd()))
		if !holder.isZero() && (holder.pidNamespace != getPIDNamespace() || holder.supervisor.isAlive()) {
			return ErrLockHeld
		}
	case IfBusyWait:
	}
	return errScopeBusy
}

func (c *supervisedCommand) startProcess() error {
	if len(c.stdioFDs) != stdioCount {
		return syscall.EMFILE // the kernel drops passed descriptors that exceed the receiver's limit
	}
	// The command gets its own process group, so that its "kill 0" does not signal the supervisor.
	attributes := &syscall.SysProcAttr{Setpgid: !c.PTY, Setsid: c.PTY, Setctty: c.PTY}
	setParentDeathSignal(attributes, syscall.SIGKILL)
	files := []uintptr{uintptr(c.stdioFDs[0]), uintptr(c.stdioFDs[1]), uintptr(c.stdioFDs[2])}
	if c.HasWrapper {
		pipeFD, err := c.openWrapperPipe()
		if err != nil {
			return err
		}
		files = []uintptr{files[0], files[1], uintptr(pipeFD), WrappedStderrFD: files[2]}
	}
	var err error
	c.pid, err = syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{
		Dir:   c.Dir,
		Env:   c.Env,
		Files: files,
		Sys:   attributes,
	})
	return err
}

func (c *supervisedCommand) closeStdio() {
	closeFDs(c.stdioFDs)
	c.stdioFDs = nil
}
