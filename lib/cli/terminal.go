package cli

import (
	"os"

	"golang.org/x/term"
)

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// UseColor reports whether f is a terminal, and neither NO_COLOR nor TERM=dumb disables color.
func UseColor(f *os.File) bool {
	return IsTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// GetTerminalWidth returns the width of f in columns, or 0 if f is not a terminal or has no size.
func GetTerminalWidth(f *os.File) int {
	cols, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return cols
}
