package workflow

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A stdinState is a snapshot of stdin. A step's command shares stdin with the script, as in a
// "while read" loop, so this package only inspects stdin and never reads ahead.
type stdinState struct {
	isPipe         bool
	hasWriter      bool  // more data may still be written to the pipe
	availableBytes int64 // bytes that can be read without blocking
	offset         int64 // the read offset in a regular file
}

// getStdinState inspects stdin. It treats a device, such as a terminal, as an empty file.
func getStdinState() stdinState {
	info, err := os.Stdin.Stat()
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		offset, _ := os.Stdin.Seek(0, io.SeekCurrent)
		return stdinState{availableBytes: max(0, info.Size()-offset), offset: offset}
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		return getStdinPipeState()
	}
	return stdinState{}
}

func getStdinPipeState() stdinState {
	fds := []unix.PollFd{{Fd: 0, Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	availableBytes, _ := unix.IoctlGetInt(0, ioctlFIONREAD)
	return stdinState{
		isPipe:         true,
		hasWriter:      fds[0].Revents&unix.POLLHUP == 0,
		availableBytes: int64(availableBytes),
	}
}

func (s stdinState) isAtEOF() bool { return !s.hasWriter && s.availableBytes == 0 }

// rewindStdin returns stdin to state s, and reports whether that was possible. A pipe cannot be
// rewound, so it qualifies only if it had no writer and nothing has been read from it since.
func (s stdinState) rewindStdin() bool {
	if s.isPipe {
		return !s.hasWriter && getStdinState() == s
	}
	if s.availableBytes == 0 {
		return true
	}
	_, err := os.Stdin.Seek(s.offset, io.SeekStart)
	return err == nil
}
