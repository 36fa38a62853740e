package supervise

// This file is the entry point and event loop of the supervisor process. A supervisor has at
// most one process tree at a time, and reports its exit only after every process has exited
// (but see killTimeout). It never waits for its client, so it enforces deadlines and
// terminates the tree even while the client is stopped or dead.

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// A process is a supervisor if its only argument is supervisorName. It inherits its socket as supervisorFD.
const (
	supervisorName = "convoy-keeper"
	supervisorFD   = 3
)

// Running the supervisor from init lets any program that imports this package serve as its
// own supervisor, without the memory that initializing its remaining packages would use.
func init() {
	if len(os.Args) != 1 || os.Args[0] != supervisorName {
		return
	}
	if err := setUpSupervisorProcess(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: cannot become a subreaper: %v\n", supervisorName, err)
		os.Exit(int(exitcode.IO))
	}
	go func() { // init is locked to the main thread, which the event loop should not be
		runSupervisor()
		syscall.Exit(0)
	}()
	select {}
}

const (
	// terminationPollInterval is the interval between checks of a terminating tree or a busy scope.
	terminationPollInterval = 20 * time.Millisecond
	// suspendPollInterval is the interval between checks for whether the machine was suspended.
	suspendPollInterval = time.Second
	// killTimeout limits how long the exit report waits for a process that survives SIGKILL, such as
	// another user's. The supervisor then reports the exit, but keeps running and holds the scope.
	killTimeout = 5 * time.Second
)

// A supervisor is the state of a supervisor process.
type supervisor struct {
	client       connection
	identity     processIdentity
	shuttingDown bool               // the process exits after the current command
	command      *supervisedCommand // nil while idle
}

// A supervisedCommand is the state of one command, from its start request until its tree has exited.
type supervisedCommand struct {
	Command    // Scope is the path of the lock file
	stdioFDs   []int
	tree       processTree
	scopeLock  *fileLock
	wrapper    *wrapperState // nil unless HasWrapper is set
	pid        int           // 0 until the command has started
	waitStatus string        // encoded with encodeInt; empty until the command has been reaped

	cause          TerminationCause
	termAt, killAt time.Time // when to send SIGTERM and SIGKILL; zero until termination is scheduled
	terminating    bool      // termAt has passed, and reportExiting has been sent
	exitReported   bool      // reportExited was sent early, after killTimeout
	lastClockCheck time.Time
}

// runSupervisor runs the event loop until the supervisor is shutting down and has no command.
func runSupervisor() {
	syscall.CloseOnExec(supervisorFD)
	self, _ := lookupProcess(os.Getpid())
	s := &supervisor{client: newConnection(supervisorFD), identity: self.processIdentity}
	childSignals := subscribeToSignals(syscall.SIGCHLD, syscall.SIGIO)
	scopeSignals := subscribeToSignals(scopeRequestSignal)
	shutdownSignals := subscribeToSignals(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	requests := make(chan message)
	go s.receiveRequests(requests)
	timer := time.NewTimer(time.Hour)
	timer.Stop()

	for s.command != nil || !s.shuttingDown {
		select {
		case request, ok := <-requests:
			if ok {
				s.handleRequest(request)
			} else {
				requests = nil
				s.handleDisconnect()
			}
		case <-shutdownSignals:
			s.handleShutdownSignal()
		case <-scopeSignals:
			s.handleScopeSignal()
		case <-childSignals:
		case <-timer.C:
		}
		timer.Stop()
		if s.command == nil {
			continue
		}
		if wakeAt := s.advanceCommand(time.Now()); !wakeAt.IsZero() {
			timer.Reset(time.Until(wakeAt))
		}
	}
}

func subscribeToSignals(signals ...os.Signal) <-chan os.Signal {
	received := make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	return received
}

// receiveRequests forwards the client's messages to requests, and closes it when the connection ends.
func (s *supervisor) receiveRequests(requests chan<- message) {
	defer close(requests)
	for {
		request, err := s.client.receiveMessage()
		if err != nil {
			return
		}
		requests <- request
	}
}

// sendReport sends a message to the client. It ignores errors, because receiveRequests detects a dead client.
func (s *supervisor) sendReport(fields ...string) { _ = s.client.sendMessage(fields) }

func (s *supervisor) handleRequest(request message) {
	switch requestType := request.readString(); {
	case requestType == requestStart:
		command := request.readCommand()
		s.command = &supervisedCommand{
			Command:        command,
			stdioFDs:       request.fds,
			tree:           newProcessTree(s.identity, command.MarkerVariable),
			lastClockCheck: time.Now(),
		}
	case s.command == nil:
		// The client sent this request before it received reportExited.
	case requestType == requestSetDeadline:
		s.command.Deadline = request.readTime()
	case requestType == requestTerminate:
		cause := request.readCause()
		delay := request.readDuration()
		gracePeriod := request.readDuration()
		s.command.requestTermination(cause, delay, gracePeriod)
	}
}

// handleDisconnect shuts down after the client has died or closed the connection.
func (s *supervisor) handleDisconnect() {
	s.shuttingDown = true
	if c := s.command; c != nil {
		c.requestTermination(TerminationCause{Reason: record.ReasonLeaseLost}, 0, c.ForcedGracePeriod)
	}
}

func (s *supervisor) handleShutdownSignal() {
	s.shuttingDown = true
	if c := s.command; c != nil {
		c.requestTermination(TerminationCause{Reason: record.ReasonManualCancel, Why: record.WhyShutdown}, 0, c.GracePeriod)
	}
}

// handleScopeSignal terminates the tree if its scope's lock file contains a termination request.
func (s *supervisor) handleScopeSignal() {
	c := s.command
	if c == nil || c.scopeLock == nil {
		return
	}
	if _, why := readScopeFile(c.scopeLock.fd); why != "" {
		c.requestTermination(TerminationCause{Reason: record.ReasonManualCancel, Why: why}, 0, c.GracePeriod)
	}
}

// advanceCommand performs the actions that are due at now. It returns when it must be
// called again, or the zero time if only a message or a signal can change anything.
func (s *supervisor) advanceCommand(now time.Time) time.Time {
	c := s.command
	wakeAt := c.enforceDeadline(now)
	started := c.pid != 0
	cancelledBeforeStart := !started && c.cause != TerminationCause{}
	exited := started && c.reapChildren()
	s.reportWrappedStart()
	switch {
	case exited && c.isWrapperStarting() && c.cause.Reason == record.ReasonExit:
		s.finishCommand(c.wrapper.encodeFailure())
		return time.Time{}
	case cancelledBeforeStart, exited:
		s.finishCommand(s.encodeExitReport())
		return time.Time{}
	case !started:
		return s.startCommand(now, wakeAt)
	case c.termAt.IsZero() || time.Now().Before(c.termAt):
		return pickEarlierDeadline(wakeAt, c.termAt)
	}
	return pickEarlierDeadline(wakeAt, s.signalTree(time.Now()))
}

func (s *supervisor) encodeExitReport() []string {
	c := s.command
	reusable := !s.shuttingDown
	return []string{reportExited, c.cause.Reason, c.cause.Why, encodeBool(reusable), c.waitStatus}
}

// finishCommand releases the command's resources and then sends report. The scope must be
// released first, because the client may start another command in it as soon as it has the report.
func (s *supervisor) finishCommand(report []string) {
	c := s.command
	c.closeStdio()
	if c.wrapper != nil {
		closeFDs([]int{c.wrapper.pipeFD})
	}
	_ = os.RemoveAll(c.TempDirectory) // the client also tries to remove it
	if c.scopeLock != nil {
		c.scopeLock.releaseLock()
	}
	if !c.exitReported {
		s.sendReport(report...)
	}
	s.command = nil
}
