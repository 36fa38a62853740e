package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// DiscardPendingInput discards the unread input of the terminal f.
func DiscardPendingInput(f *os.File) {
	_ = unix.IoctlSetPointerInt(int(f.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
}
