package supervise

// This file is the client's view of a running command.

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// ErrNUL means that a Command contains a NUL byte, which no system call accepts.
var ErrNUL = errors.New("an argument, environment variable or path contains a NUL byte")

// An Event reports output or a state change of a Process. Exactly one of PID, Data, Exiting
// and Exit is set. PID is the first event, if the command starts, and Exit is the last.
type Event struct {
	PID     int
	Stream  string // the source of Data: record.Stdout, Stderr or PTY
	Data    []byte
	Exiting bool // termination of the process tree has begun
	Exit    *Exit
}

// A Process is a command that runs under a supervisor. Its methods do not wait for the command.
type Process struct {
	// Events must be read until an event has Exit set. While it is not read, the command's writes block.
	Events <-chan Event
	*streams

	mu            sync.Mutex
	supervisor    *supervisorHandle // nil after the tree has exited
	deadlineTimer *time.Timer       // resumes a stopped supervisor at the deadline
}

// Start sends c to a supervisor. Whether the command started, its output and its exit arrive as events.
func (p *Pool) Start(c Command) (*Process, error) {
	request := c.encodeStartRequest()
	if slices.ContainsFunc(request, func(field string) bool { return strings.Contains(field, "\x00") }) {
		return nil, ErrNUL
	}
	stdio, childFDs, err := openStreams(&c)
	defer closeFDs(childFDs)
	var handle *supervisorHandle
	if err == nil {
		handle, err = p.dispatchCommand(request, childFDs)
	}
	if err != nil {
		stdio.drainAndClose()
		return nil, err
	}
	events := make(chan Event, 1)
	process := &Process{Events: events, streams: stdio, supervisor: handle}
	process.resetDeadlineTimer(c.Deadline)
	go func() {
		exit, reusable := process.forwardReports(handle, c.MarkerVariable, events)
		process.detachSupervisor()
		if reusable {
			p.releaseSupervisor(handle)
		} else {
			handle.closeConnection()
		}
		stdio.drainAndClose()
		events <- Event{Exit: exit}
	}()
	return process, nil
}

// forwardReports turns the supervisor's reports into events until the tree has exited.
// reusable is true if the supervisor accepts another command.
func (p *Process) forwardReports(handle *supervisorHandle, markerVariable string, events chan<- Event) (exit *Exit, reusable bool) {
	for {
		report, err := handle.connection.receiveMessage()
		if err != nil {
			// The supervisor has died. It has not been reaped yet, so its session ID cannot have been reused.
			newProcessTree(handle.identity, markerVariable).killAndWait()
			return &Exit{TerminationCause: TerminationCause{Reason: record.ReasonLost}}, false
		}
		switch report.readString() {
		case reportStarted:
			events <- Event{PID: int(report.readInt())}
			p.startCopying(events)
		case reportExiting:
			p.readers.Go(func() { events <- Event{Exiting: true} })
		case reportStartFailed:
			cause := TerminationCause{Reason: record.ReasonSpawnError}
			return &Exit{TerminationCause: cause, Err: report.readStartError()}, true
		case reportExited:
			exit = &Exit{TerminationCause: report.readCause()}
			reusable = report.readBool()
			if report.fields[0] != "" {
				exit.Status = new(syscall.WaitStatus(report.readInt()))
			}
			return exit, reusable
		}
	}
}

// readStartError decodes the fields of a reportStartFailed message.
func (m *message) readStartError() error {
	errno := m.readInt()
	text := m.readString()
	switch {
	case errno != 0:
		return syscall.Errno(errno)
	case strings.HasPrefix(text, wrapperErrorPrefix):
		return WrapperError(text[len(wrapperErrorPrefix):])
	case text == ErrLockHeld.Error():
		return ErrLockHeld
	}
	// Every error other than an errno from exec concerns the scope's lock file.
	return exitcode.CannotRun.Errorf("%s", text).Hintf("set XDG_STATE_HOME to a writable directory")
}

// detachSupervisor stops p from sending requests to a supervisor that another Process may now use.
func (p *Process) detachSupervisor() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.supervisor = nil
	p.resetDeadlineTimer(time.Time{})
}

// sendRequest ignores errors, because forwardReports detects a dead supervisor. The caller holds p.mu.
func (p *Process) sendRequest(fields ...string) {
	if p.supervisor != nil {
		_ = p.supervisor.sendRequest(fields)
	}
}

func (p *Process) resetDeadlineTimer(deadline time.Time) {
	if p.deadlineTimer != nil {
		p.deadlineTimer.Stop()
	}
	if p.supervisor != nil && !deadline.IsZero() {
		p.deadlineTimer = time.AfterFunc(time.Until(deadline), p.supervisor.resumeProcess)
	}
}

// SetDeadline replaces Command.Deadline. The zero time means no deadline.
func (p *Process) SetDeadline(deadline time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sendRequest(requestSetDeadline, encodeTime(deadline))
	p.resetDeadlineTimer(deadline)
}

// Terminate makes the supervisor send SIGTERM to the tree after delay, and SIGKILL after a
// further gracePeriod. If gracePeriod is 0, there is no SIGTERM: the whole tree is stopped
// and then killed. A later call can only make these times earlier.
func (p *Process) Terminate(cause TerminationCause, delay, gracePeriod time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	why := strings.ReplaceAll(cause.Why, "\x00", "")
	p.sendRequest(requestTerminate, cause.Reason, why, encodeInt(delay), encodeInt(gracePeriod))
}
