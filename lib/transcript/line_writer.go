package transcript

import (
	"bufio"
	"strings"

	"github.com/mattn/go-runewidth"
)

// Style describes the terminal's capabilities. The zero value is suitable for a file.
type Style struct {
	Color bool
	Width int // in columns; 0 means unknown
}

// Text attributes, as ANSI SGR parameters.
const (
	plain  = ""
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// A lineWriter only appends text. It never moves the cursor, so its output looks the same on a
// terminal, in a pager and in a file. Callers must strip control characters from the text.
type lineWriter struct {
	Style
	out       *bufio.Writer // keeps its first error for Flush
	lineOwner *Part         // the part that may append to the unfinished line, if there is one
	column    int           // the width of that line so far, if it shows a tool call
	blank     bool          // the output is empty, or ends with a blank line
}

func (p *lineWriter) writeStyled(color, text string) {
	if text == "" {
		return
	}
	if p.Color && color != plain {
		text = "\x1b[" + color + "m" + text + "\x1b[0m"
	}
	_, _ = p.out.WriteString(text)
	p.blank = false
}

func (p *lineWriter) endLine() {
	_ = p.out.WriteByte('\n')
	p.lineOwner = nil
	p.column = 0
}

// endOpenLine ends the unfinished line, if there is one.
func (p *lineWriter) endOpenLine() {
	if p.lineOwner != nil {
		if p.lineOwner.Type == PartTool {
			p.writeStyled(dim, " …")
		}
		p.endLine()
	}
}

// ensureBlankLine writes a blank line, unless the output is empty or already ends with one.
func (p *lineWriter) ensureBlankLine() {
	p.endOpenLine()
	if !p.blank {
		p.endLine()
		p.blank = true
	}
}

// writeMeasured writes text and adds its display width to p.column.
func (p *lineWriter) writeMeasured(color, text string) {
	p.writeStyled(color, text)
	p.column += runewidth.StringWidth(text)
}

// truncateToWidth truncates text to the rest of the line minus reservedColumns, but not to fewer
// than 12 columns.
func (p *lineWriter) truncateToWidth(text string, reservedColumns int) string {
	if p.Width == 0 {
		return text
	}
	return runewidth.Truncate(text, max(p.Width-p.column-reservedColumns, 12), "…")
}

func formatIndent(depth int) string { return strings.Repeat("  ", min(depth, 8)) }
