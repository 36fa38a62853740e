package supervise

// This file is the protocol between a supervisor and its client. They communicate over a
// socket pair that no other process holds, so EOF means that the peer has closed it or died.
// A message is a 4-byte length followed by NUL-separated fields, because arguments and
// environment variables can contain any byte except NUL. The first field is the message type.

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The types of message that a client sends, with their fields.
const (
	requestStart       = "start"     // see Command.encodeStartRequest; carries the three stdio descriptors
	requestSetDeadline = "deadline"  // deadline
	requestTerminate   = "terminate" // reason, why, delay, grace period
)

// The types of message that a supervisor sends, with their fields.
const (
	reportStarted     = "started" // pid
	reportExiting     = "exiting"
	reportStartFailed = "failed" // errno, error text
	reportExited      = "exited" // reason, why, whether the supervisor is reusable, wait status
)

const (
	headerSize = 4 // bytes of the big-endian length that precedes a message
	stdioCount = 3 // stdin, stdout and stderr
	fdSize     = 4 // bytes of one descriptor in an SCM_RIGHTS control message
)

// A message is a received message. Its read methods consume fields in order.
type message struct {
	fields []string
	fds    []int
}

// readString consumes the next field. It returns "" if no field is left.
func (m *message) readString() string {
	if len(m.fields) == 0 {
		return ""
	}
	field := m.fields[0]
	m.fields = m.fields[1:]
	return field
}

func (m *message) readBool() bool { return m.readString() != "" }

func (m *message) readInt() int64 {
	n, _ := strconv.ParseInt(m.readString(), 10, 64)
	return n
}

func (m *message) readDuration() time.Duration { return time.Duration(m.readInt()) }

// readTime decodes the result of encodeTime.
func (m *message) readTime() time.Time {
	monotonic := m.readDuration()
	if monotonic == 0 {
		return time.Time{}
	}
	now := time.Now()
	return now.Add(monotonic - readMonotonicClock())
}

func (m *message) readCause() TerminationCause {
	return TerminationCause{Reason: m.readString(), Why: m.readString()}
}

func encodeBool(value bool) string {
	if value {
		return "true"
	}
	return ""
}

func encodeInt[T ~int | ~int64 | ~uint32 | ~uintptr](n T) string {
	return strconv.FormatInt(int64(n), 10)
}

// encodeTime encodes t as a reading of the system's monotonic clock. Both processes
// share that clock, so a delay in delivering the message does not shift t.
func encodeTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return encodeInt(readMonotonicClock() + time.Until(t))
}

func readMonotonicClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

// A connection is one end of the socket pair.
type connection struct {
	file *os.File
	raw  syscall.RawConn
}

func newConnection(fd int) connection {
	file := newPollableFile(fd)
	raw, _ := file.SyscallConn() // fails only for a nil file
	return connection{file: file, raw: raw}
}

// newPollableFile wraps fd in a file that uses the runtime's poller, so that a blocked
// read or write does not occupy a thread.
func newPollableFile(fd int) *os.File {
	_ = syscall.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "")
}

// sendMessage writes one message, and passes fds to the peer along with its first bytes.
func (c connection) sendMessage(fields []string, fds ...int) error {
	body := strings.Join(fields, "\x00")
	data := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	data = append(data, body...)
	if len(fds) > 0 {
		var sentBytes int
		var sendErr error
		pollErr := c.raw.Write(func(fd uintptr) bool {
			sentBytes, sendErr = syscall.SendmsgN(int(fd), data, syscall.UnixRights(fds...), nil, 0)
			return !errors.Is(sendErr, syscall.EAGAIN)
		})
		if err := errors.Join(pollErr, sendErr); err != nil || sentBytes == len(data) {
			return err
		}
		data = data[sentBytes:]
	}
	_, err := c.file.Write(data)
	return err
}

// receiveMessage blocks until it has read one message and any descriptors that came with it.
func (c connection) receiveMessage() (message, error) {
	var m message
	header := make([]byte, headerSize)
	control := make([]byte, syscall.CmsgSpace(stdioCount*fdSize))
	var headerBytes, controlBytes int
	var receiveErr error
	pollErr := c.raw.Read(func(fd uintptr) bool {
		headerBytes, controlBytes, _, _, receiveErr = syscall.Recvmsg(int(fd), header, control, 0)
		return !errors.Is(receiveErr, syscall.EAGAIN)
	})
	if err := errors.Join(pollErr, receiveErr); err != nil {
		return m, err
	}
	if controlMessages, _ := syscall.ParseSocketControlMessage(control[:controlBytes]); len(controlMessages) > 0 {
		m.fds, _ = syscall.ParseUnixRights(&controlMessages[0])
	}
	for _, fd := range m.fds {
		syscall.CloseOnExec(fd)
	}
	if _, err := io.ReadFull(c.file, header[headerBytes:]); err != nil {
		return m, err
	}
	body := make([]byte, binary.BigEndian.Uint32(header))
	_, err := io.ReadFull(c.file, body)
	m.fields = strings.Split(string(body), "\x00")
	return m, err
}
