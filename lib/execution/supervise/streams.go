package supervise

// This file connects the client to a command's stdin, stdout and stderr. Output is read until
// the tree has exited and no more data is buffered. It is not read until EOF, because a
// process outside the tree may hold the write end open.

import (
	"bytes"
	"errors"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"convoy/lib/record"
)

const (
	readBufferSize = 64 << 10
	// maxDrainBytes limits what is read after the tree has exited. It exceeds a pipe's
	// capacity, so any further data was written by a process outside the tree.
	maxDrainBytes = 2 << 20
	// maxPendingTerminalBytes limits the input that is queued for a terminal that is not being read.
	maxPendingTerminalBytes = 1 << 20
)

// The indexes of a pipe's descriptors.
const (
	pipeReadEnd  = 0
	pipeWriteEnd = 1
)

// streams holds the client's ends of a command's stdin, stdout and stderr.
type streams struct {
	outputs        map[string]*os.File // by stream name
	readers        sync.WaitGroup      // the goroutines that send events
	isTerminal     bool
	terminalSource *os.File // if not nil, it is copied to the terminal

	inputMu      sync.Mutex
	input        *os.File
	pendingInput []byte
	writing      bool // the goroutine of startWriting is running
	closing      bool // close input after pendingInput has been written
}

// openStreams creates the stdio of c. childFDs are the command's ends, in the order stdin, stdout,
// stderr. Even if err is not nil, the caller must close childFDs and call s.drainAndClose.
func openStreams(c *Command) (s *streams, childFDs []int, err error) {
	s = &streams{outputs: map[string]*os.File{}, isTerminal: c.PTY}
	// No process may be forked between creating a descriptor and marking it close-on-exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var child childStdio
	if c.PTY {
		s.openTerminal(c, &child)
	} else {
		s.openPipes(c, &child)
	}
	return s, child.fds, child.err
}

// childStdio accumulates the command's descriptors, and the errors from opening them.
type childStdio struct {
	fds []int
	err error
}

// addFD takes the results of a call that opens a descriptor.
func (c *childStdio) addFD(fd int, err error) {
	if err != nil {
		c.addError(err)
		return
	}
	c.fds = append(c.fds, fd)
}

func (c *childStdio) addError(err error) { c.err = errors.Join(c.err, err) }

// addPipe creates a pipe and returns its end with index clientEnd, or nil on failure. The command gets the other end.
func (c *childStdio) addPipe(clientEnd int) *os.File {
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		c.addError(err)
		return nil
	}
	syscall.CloseOnExec(ends[pipeReadEnd])
	syscall.CloseOnExec(ends[pipeWriteEnd])
	c.fds = append(c.fds, ends[1-clientEnd])
	return newPollableFile(ends[clientEnd])
}

func (s *streams) openPipes(c *Command, child *childStdio) {
	switch {
	case c.OpenStdin:
		s.input = child.addPipe(pipeWriteEnd)
	case c.Stdin != nil:
		child.addFD(duplicateFD(c.Stdin))
	default:
		child.addFD(syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0))
	}
	s.outputs[record.Stdout] = child.addPipe(pipeReadEnd)
	s.outputs[record.Stderr] = child.addPipe(pipeReadEnd)
}

func (s *streams) openTerminal(c *Command, child *childStdio) {
	master, slave, err := pty.Open()
	if err != nil {
		child.addError(err)
		return
	}
	defer master.Close()
	defer slave.Close()
	for range stdioCount {
		child.addFD(duplicateFD(slave))
	}
	// master is in blocking mode, so a read from it could not be interrupted.
	fd, err := duplicateFD(master)
	if err != nil {
		child.addError(err)
		return
	}
	s.input = newPollableFile(fd)
	s.outputs[record.PTY] = s.input
	s.terminalSource = c.Stdin
	s.Resize(c.Cols, c.Rows)
}

func duplicateFD(file *os.File) (int, error) {
	return unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

func closeFDs(fds []int) {
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}

// readBuffers are held only during a read system call, so a run without output holds none.
var readBuffers = sync.Pool{New: func() any { return new([readBufferSize]byte) }}

// startCopying starts the goroutines that send the command's output to events, and copy terminalSource.
func (s *streams) startCopying(events chan<- Event) {
	for stream, file := range s.outputs {
		s.readers.Go(func() {
			readOutput(file, func(data []byte) { events <- Event{Stream: stream, Data: data} })
		})
	}
	if s.terminalSource != nil {
		go s.copyTerminalInput()
	}
}

// readOutput passes the data from file to handleData until EOF, or until drainAndClose expires the
// read deadline. In the second case it also passes on the buffered data, up to maxDrainBytes.
func readOutput(file *os.File, handleData func([]byte)) {
	conn, _ := file.SyscallConn() // fails only for a nil file
	var data []byte
	tryRead := func(fd uintptr) (done bool) {
		buffer := readBuffers.Get().(*[readBufferSize]byte)
		defer readBuffers.Put(buffer)
		n, err := syscall.Read(int(fd), buffer[:])
		data = bytes.Clone(buffer[:max(n, 0)])
		return !errors.Is(err, syscall.EAGAIN) // any other error is EOF: a terminal reports it as EIO
	}
	for conn.Read(tryRead) == nil {
		if len(data) == 0 {
			return
		}
		handleData(data)
	}
	for drainedBytes := 0; drainedBytes < maxDrainBytes; drainedBytes += len(data) {
		err := conn.Control(func(fd uintptr) { tryRead(fd) })
		if err != nil || len(data) == 0 {
			return
		}
		handleData(data)
	}
}

// drainAndClose waits until the buffered output has been sent as events, and closes the files.
func (s *streams) drainAndClose() {
	for _, file := range s.outputs {
		_ = file.SetReadDeadline(time.Unix(0, 1))
	}
	s.readers.Wait()
	for _, file := range s.outputs {
		_ = file.Close()
	}
	_ = s.input.Close() // fails harmlessly if input is nil or already closed
}

// Write queues data for the command's stdin. It discards data if stdin is not open, or if
// it is a terminal for which maxPendingTerminalBytes are already queued.
func (s *streams) Write(data []byte) {
	s.inputMu.Lock()
	defer s.inputMu.Unlock()
	queueFull := s.isTerminal && len(s.pendingInput) >= maxPendingTerminalBytes
	if s.input == nil || s.closing || queueFull {
		return
	}
	s.pendingInput = append(s.pendingInput, data...)
	s.startWriting()
}

// CloseStdin closes the stdin pipe after the queued data has been written. It has no effect on a terminal.
func (s *streams) CloseStdin() {
	s.inputMu.Lock()
	defer s.inputMu.Unlock()
	if s.input != nil && !s.isTerminal {
		s.closing = true
		s.startWriting()
	}
}

// startWriting starts a goroutine that writes pendingInput, unless one is running. The caller holds s.inputMu.
func (s *streams) startWriting() {
	if s.writing {
		return
	}
	s.writing = true
	go func() {
		s.inputMu.Lock()
		defer s.inputMu.Unlock()
		for len(s.pendingInput) > 0 {
			data := s.pendingInput
			s.pendingInput = nil
			s.inputMu.Unlock()
			_, _ = s.input.Write(data) // a command may exit without reading its input
			s.inputMu.Lock()
		}
		s.writing = false
		if s.closing {
			_ = s.input.Close()
		}
	}()
}

// Resize sets the size of the command's terminal, if it has one. It ignores a size outside 1 to 65535.
func (s *streams) Resize(cols, rows int) {
	if !s.isTerminal || min(cols, rows) < 1 || max(cols, rows) > math.MaxUint16 {
		return
	}
	conn, _ := s.input.SyscallConn()
	_ = conn.Control(func(fd uintptr) {
		_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(cols), Row: uint16(rows)})
	})
}
