package supervise

// This file starts supervisor processes, and keeps idle ones for reuse.

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// idleTimeout is the time after the last command at which the pool shrinks to one supervisor.
	idleTimeout = time.Second
	// maxSupervisorUses replaces a supervisor before its first garbage collection, which would triple its memory.
	maxSupervisorUses = 50
)

// A Pool starts commands. It reuses idle supervisors, because starting one costs more
// than starting a shell. The zero value is ready for use.
type Pool struct {
	mu        sync.Mutex
	idle      []*supervisorHandle
	idleTimer *time.Timer
	closed    bool
}

// A supervisorHandle is a client's reference to a supervisor process.
type supervisorHandle struct {
	identity   processIdentity
	process    *os.Process
	connection connection
	useCount   int
}

func startSupervisor() (*supervisorHandle, error) {
	path, err := getExecutablePath()
	if err != nil {
		return nil, err
	}
	fds, err := createSocketPair()
	if err != nil {
		return nil, err
	}
	h := &supervisorHandle{connection: newConnection(fds[0])}
	supervisorEnd := os.NewFile(uintptr(fds[1]), "")
	defer supervisorEnd.Close()
	attributes := &syscall.SysProcAttr{Setsid: true}
	// A stopped supervisor must resume to detect that its client has died.
	setParentDeathSignal(attributes, syscall.SIGCONT)
	h.process, err = os.StartProcess(path, []string{supervisorName}, &os.ProcAttr{
		Dir:   "/",
		Env:   append([]string{"GOMAXPROCS=1", "GOGC=25"}, os.Environ()...),
		Files: []*os.File{nil, nil, os.Stderr, supervisorFD: supervisorEnd},
		Sys:   attributes,
	})
	if err != nil {
		_ = h.connection.file.Close()
		return nil, err
	}
	info, _ := lookupProcess(h.process.Pid)
	h.identity = info.processIdentity
	return h, nil
}

// createSocketPair returns two connected sockets that child processes do not inherit.
func createSocketPair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}

// resumeProcess sends SIGCONT, because a stopped supervisor cannot handle requests or enforce deadlines.
func (h *supervisorHandle) resumeProcess() { _ = h.process.Signal(syscall.SIGCONT) }

func (h *supervisorHandle) sendRequest(fields []string, fds ...int) error {
	h.resumeProcess()
	return h.connection.sendMessage(fields, fds...)
}

// closeConnection makes the supervisor terminate its tree, if it has one, and exit.
func (h *supervisorHandle) closeConnection() {
	_ = h.connection.file.Close()
	h.resumeProcess()
	go h.process.Wait() //nolint:errcheck // this only reaps the process
}

// dispatchCommand sends a start request and its descriptors to an idle supervisor, or to a new one.
func (p *Pool) dispatchCommand(request []string, stdioFDs []int) (*supervisorHandle, error) {
	for h := p.popIdleSupervisor(); h != nil; h = p.popIdleSupervisor() {
		if h.sendRequest(request, stdioFDs...) == nil {
			return h, nil
		}
		h.closeConnection() // it died while it was idle
	}
	h, err := startSupervisor()
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", supervisorName, err)
	}
	if err := h.sendRequest(request, stdioFDs...); err != nil {
		h.closeConnection()
		return nil, fmt.Errorf("starting %s: %w", supervisorName, err)
	}
	return h, nil
}

// popIdleSupervisor removes and returns the most recently used idle supervisor, or nil if there is none.
func (p *Pool) popIdleSupervisor() *supervisorHandle {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	h := p.idle[last]
	p.idle = p.idle[:last]
	return h
}

// releaseSupervisor adds h to the idle list, or replaces it after maxSupervisorUses.
func (p *Pool) releaseSupervisor(h *supervisorHandle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h.useCount++
	if p.closed {
		h.closeConnection()
		return
	}
	if h.useCount > maxSupervisorUses {
		h.closeConnection()
		go p.Prefork()
		return
	}
	p.idle = append(p.idle, h)
	if p.idleTimer == nil {
		p.idleTimer = time.AfterFunc(idleTimeout, func() { p.shrinkIdleList(1) })
	}
	p.idleTimer.Reset(idleTimeout)
}

// shrinkIdleList stops the least recently used idle supervisors until at most maxCount remain.
func (p *Pool) shrinkIdleList(maxCount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > maxCount {
		p.idle[0].closeConnection()
		p.idle = p.idle[1:]
	}
}

// Prefork starts an idle supervisor in advance. It ignores errors, which the next Start reports.
func (p *Pool) Prefork() {
	if h, err := startSupervisor(); err == nil {
		p.releaseSupervisor(h)
	}
}

// Close stops the idle supervisors. Each of the others stops when its tree has exited.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.shrinkIdleList(0)
}
