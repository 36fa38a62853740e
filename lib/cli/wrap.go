package cli

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

// DefaultTerminalWidth is the width of output that has no terminal to measure.
const DefaultTerminalWidth = 80

// WrapText splits text, which is one line, into lines of at most width columns. It keeps a clause
// that follows "; " in one piece if it can, because that is often a command to copy.
func WrapText(text string, width int) (lines []string) {
	width = max(width, 2) // a character is up to two columns wide
	line := ""
	startLineUnlessFits := func(next string) {
		if line != "" && runewidth.StringWidth(line)+1+runewidth.StringWidth(next) > width {
			lines = append(lines, line)
			line = ""
		}
	}
	for clause := range strings.SplitAfterSeq(text, "; ") {
		if clause = strings.TrimSpace(clause); runewidth.StringWidth(clause) <= width {
			startLineUnlessFits(clause)
		}
		for word := range strings.FieldsSeq(clause) {
			for piece := range strings.SplitSeq(runewidth.Wrap(word, width), "\n") {
				startLineUnlessFits(piece)
				line = strings.TrimPrefix(line+" "+piece, " ")
			}
		}
	}
	if line != "" {
		lines = append(lines, line)
	}
	return lines
}
