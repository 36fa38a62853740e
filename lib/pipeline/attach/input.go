package attach

// This file forwards the user's keys and window size to an attached run.

import (
	"cmp"
	"os"
	"regexp"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

// maxKeyBytes keeps a control record within one database page, which is zeroed when the record
// is deleted. The keys may be a password.
const maxKeyBytes = 2 << 10

// detachKeyPattern matches Ctrl-], including its encodings in the kitty keyboard protocol and
// in xterm's modifyOtherKeys mode.
var detachKeyPattern = regexp.MustCompile(`\x1d|\x1b\[93;(5|69|133|197)u|\x1b\[27;5;93~`)

// forwardInput passes keys and window sizes to sendControl, until the user types the detach key.
// If forceRedraw is set, it first makes the program redraw its screen.
func forwardInput(sendControl func(record.Control) error, forceRedraw bool) error {
	keyChunks := make(chan []byte)
	go readKeys(keyChunks)
	sizeChanges := supervise.WatchWindowSize(os.Stdin)
	size := supervise.GetWindowSize(os.Stdin)

	var redrawErr error
	if forceRedraw && size.Rows > 0 { // Only a size change makes a program redraw the whole screen.
		tallerSize := size
		tallerSize.Rows++
		redrawErr = sendControl(tallerSize)
	}
	sizeErr := sendControl(size)
	if err := cmp.Or(redrawErr, sizeErr); err != nil {
		return err
	}
	for {
		var control record.Control
		select {
		case control = <-sizeChanges:
		case keys := <-keyChunks:
			control = record.Control{Head: record.Head{Kind: record.KindInput}, Keys: keys}
			if match := detachKeyPattern.FindIndex(keys); match != nil {
				control.Keys = keys[:match[0]]
				return sendControl(control)
			}
		}
		if err := sendControl(control); err != nil {
			return err
		}
	}
}

// readKeys sends each chunk that it reads from stdin to chunks, until stdin ends.
func readKeys(chunks chan<- []byte) {
	for {
		buffer := make([]byte, maxKeyBytes)
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		chunks <- buffer[:n]
	}
}
