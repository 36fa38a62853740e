package supervise

// This file lets a supervisor report the start and the exit of a command that is not its child,
// because a wrapper, such as a sandbox, runs it.
//
// The wrapper's stderr is a pipe to the supervisor, and the command's stderr is WrappedStderrFD.
// The wrapper writes the lines below to the pipe. It exits when all processes inside it have exited.

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/record"
)

// WrappedStderrFD is the descriptor on which a wrapper receives its command's stderr.
const WrappedStderrFD = 3

// The lines of a wrapper. Any other line is a diagnostic.
const (
	WrapperStarted    = "started\n"
	WrapperExecFailed = "errno %d\n"
	WrapperExited     = "status %d\n" // a syscall.WaitStatus
)

// maxWrapperOutputBytes limits what is read from a wrapper's pipe.
const maxWrapperOutputBytes = 16 << 10

// A WrapperError is the output of a wrapper that exited without starting its command.
type WrapperError string

func (e WrapperError) Error() string { return wrapperErrorPrefix + string(e) }

const wrapperErrorPrefix = "the wrapper failed: "

// A wrapperState is what a supervisor knows about the wrapper of its command.
type wrapperState struct {
	pipeFD          int
	output          string
	started         bool
	startIsReported bool
}

// openWrapperPipe returns the descriptor that becomes the wrapper's stderr. Output raises SIGIO.
func (c *supervisedCommand) openWrapperPipe() (int, error) {
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil {
		return 0, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	c.wrapper = &wrapperState{pipeFD: fds[0]}
	c.stdioFDs = append(c.stdioFDs, fds[1])
	_, ownerErr := unix.FcntlInt(uintptr(fds[0]), unix.F_SETOWN, os.Getpid())
	_, flagsErr := unix.FcntlInt(uintptr(fds[0]), unix.F_SETFL, unix.O_NONBLOCK|unix.O_ASYNC)
	return fds[1], cmp.Or(ownerErr, flagsErr)
}

// readWrapperPipe applies what the wrapper has written, if the command has one.
func (c *supervisedCommand) readWrapperPipe() {
	w := c.wrapper
	if w == nil {
		return
	}
	buffer := make([]byte, maxWrapperOutputBytes-len(w.output))
	size, _ := syscall.Read(w.pipeFD, buffer) // EAGAIN means that there is nothing new
	w.output += string(buffer[:max(size, 0)])
	for line := range strings.Lines(w.output) {
		w.started = w.started || line == WrapperStarted
		var status syscall.WaitStatus
		if _, err := fmt.Sscanf(line, WrapperExited, &status); err == nil {
			c.recordExit(status)
		}
	}
}

// recordExit stores the command's first status, and schedules the termination of the remaining processes.
func (c *supervisedCommand) recordExit(status syscall.WaitStatus) {
	if c.waitStatus != "" {
		return
	}
	cause := TerminationCause{Reason: record.ReasonExit}
	if status.Signaled() {
		cause.Reason = record.ReasonSignal
	}
	c.waitStatus = encodeInt(status)
	c.scheduleTermination(cause, time.Now(), c.GracePeriod)
}

// isWrapperStarting reports whether the command has a wrapper that has not started it.
func (c *supervisedCommand) isWrapperStarting() bool { return c.wrapper != nil && !c.wrapper.started }

// reportWrappedStart sends reportStarted once the wrapper has started the command.
func (s *supervisor) reportWrappedStart() {
	if w := s.command.wrapper; w != nil && w.started && !w.startIsReported {
		w.startIsReported = true
		s.sendReport(reportStarted, encodeInt(s.command.pid))
	}
}

// encodeFailure returns the reportStartFailed message of a wrapper that did not start its command.
func (w *wrapperState) encodeFailure() []string {
	var errno int
	_, _ = fmt.Sscanf(w.output, WrapperExecFailed, &errno) // it stays 0 for a diagnostic
	return []string{reportStartFailed, encodeInt(errno), WrapperError(strings.TrimSpace(w.output)).Error()}
}
