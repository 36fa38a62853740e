package output

import (
	"fmt"
	"os"
	"sync"

	"github.com/mattn/go-runewidth"

	"convoy/lib/cli"
	"convoy/lib/textutil"
)

const (
	eraseLineSequence = "\r\x1b[K"
	minTerminalWidth  = 20
)

// A StatusLine shows one line of status below all other output, if stderr is a terminal.
// It is safe for concurrent use.
type StatusLine struct {
	mu     sync.Mutex
	status string
}

// IsEnabled reports whether stderr is a terminal that can erase a line.
func (s *StatusLine) IsEnabled() bool {
	return cli.IsTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"
}

// Set replaces the status. An empty status removes the line.
func (s *StatusLine) Set(status string) {
	if s.IsEnabled() {
		s.PrintAbove(func() { s.status = textutil.FormatOneLine(status, maxLineLength) })
	}
}

// PrintAbove erases the status line, calls printOutput, and draws the status line again.
func (s *StatusLine) PrintAbove(printOutput func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status != "" {
		fmt.Fprint(os.Stderr, eraseLineSequence)
	}
	printOutput()
	if s.status != "" {
		width := max(cli.GetTerminalWidth(os.Stderr), minTerminalWidth)
		fmt.Fprint(os.Stderr, runewidth.Truncate(s.status, width-1, "…"))
	}
}
