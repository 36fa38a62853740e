package supervise

// This file handles terminal modes and window sizes.

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/record"
)

const (
	// terminalModePollInterval is the interval between checks of a terminal's mode after its input has ended.
	terminalModePollInterval = 50 * time.Millisecond
	eofCharacter             = "\x04" // Ctrl-D
)

// copyTerminalInput copies terminalSource to the terminal, and then writes the EOF character.
// A pending EOF character is lost when a program leaves canonical mode, as a shell does at
// each prompt, so it is written again after each such change until the terminal is closed.
func (s *streams) copyTerminalInput() {
	if _, err := io.Copy(s.input, s.terminalSource); err != nil {
		return
	}
	conn, _ := s.input.SyscallConn() // fails only for a nil file
	var isCanonical bool
	readMode := func(fd uintptr) {
		mode, err := unix.IoctlGetTermios(int(fd), ioctlGetTermios)
		isCanonical = err != nil || mode.Lflag&unix.ICANON != 0
	}
	_ = conn.Control(readMode)
	_, _ = s.input.WriteString(eofCharacter + eofCharacter) // the first may only flush an unterminated line
	for {
		wasCanonical := isCanonical
		if conn.Control(readMode) != nil {
			return
		}
		if wasCanonical && !isCanonical {
			_, _ = s.input.WriteString(eofCharacter)
		}
		time.Sleep(terminalModePollInterval)
	}
}

// EnableRawInput puts the input of the user's terminal in raw mode. It leaves output
// processing enabled, because later pipeline stages write lines to the same terminal.
func EnableRawInput(terminal *os.File) (restore func(), err error) {
	fd := int(terminal.Fd())
	originalMode, err := unix.IoctlGetTermios(fd, ioctlGetTermios)
	if err != nil {
		return nil, err
	}
	rawMode := *originalMode
	rawMode.Iflag &^= unix.ICRNL | unix.INLCR | unix.IGNCR | unix.ISTRIP | unix.IXON
	rawMode.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	rawMode.Cc[unix.VMIN] = 1
	rawMode.Cc[unix.VTIME] = 0
	restore = func() { _ = unix.IoctlSetTermios(fd, ioctlSetTermios, originalMode) }
	return restore, unix.IoctlSetTermios(fd, ioctlSetTermios, &rawMode)
}

// GetWindowSize returns a resize control with the size of terminal. Cols and Rows are 0 if it has no size.
func GetWindowSize(terminal *os.File) record.Control {
	resize := record.Control{Head: record.Head{Kind: record.KindResize}}
	if size, err := unix.IoctlGetWinsize(int(terminal.Fd()), unix.TIOCGWINSZ); err == nil {
		resize.Cols = int(size.Col)
		resize.Rows = int(size.Row)
	}
	return resize
}

// WatchWindowSize returns a channel that receives the result of GetWindowSize after each SIGWINCH.
func WatchWindowSize(terminal *os.File) <-chan record.Control {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGWINCH)
	sizes := make(chan record.Control)
	go func() {
		for range signals {
			sizes <- GetWindowSize(terminal)
		}
	}()
	return sizes
}
