package diff

// This file formats diffs and their statistics as git does.

import (
	"bufio"
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// SGR parameters.
const (
	plain  = ""
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// minGraphWidth is the width that long paths leave for the graph of --stat.
const minGraphWidth = 10

// A printer ignores write errors, which out.Flush returns.
type printer struct {
	out            *bufio.Writer
	useColor       bool
	escapeControls bool
	width          int
}

func (p *printer) applyColor(color, text string) string {
	if !p.useColor || color == plain || text == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[m"
}

func (p *printer) printLine(color, line string) {
	if p.escapeControls {
		line = textutil.EscapeControlCharacters(line)
	}
	_, _ = p.out.WriteString(p.applyColor(color, line) + "\n")
}

func (p *printer) printDiff(diff []byte) {
	if !p.escapeControls {
		_, _ = p.out.Write(diff)
		return
	}
	var inHunk, inBinaryData bool
	for line := range strings.Lines(string(bytes.TrimSuffix(diff, []byte("\n")))) {
		line = strings.TrimSuffix(line, "\n")
		if strings.HasPrefix(line, "diff --git ") {
			inHunk, inBinaryData = false, false
		}
		switch {
		case inBinaryData:
		case line == "GIT binary patch":
			inBinaryData = true
			p.printLine(plain, "Binary files differ")
		case strings.HasPrefix(line, "@@"):
			inHunk = true
			p.printLine(cyan, line)
		case !inHunk:
			p.printLine(bold, line)
		case strings.HasPrefix(line, "+"):
			p.printLine(green, line)
		case strings.HasPrefix(line, "-"):
			p.printLine(red, line)
		default:
			p.printLine(plain, line)
		}
	}
}

// formatPath returns path as one printable line.
func formatPath(path string) string {
	return strings.NewReplacer("\n", "^J", "\t", "^I").Replace(textutil.EscapeControlCharacters(path))
}

// printStats prints a line for each of files, and the totals. measured, which may be nil, gives
// the totals if files are only the first of the changed files.
func (p *printer) printStats(files []record.FileStats, measured *record.Changes) {
	if len(files) == 0 {
		return
	}
	totals := record.Changes{Files: len(files)}
	var pathWidth, countWidth, maxLineCount int
	for _, file := range files {
		totals.Insertions += file.Insertions
		totals.Deletions += file.Deletions
		pathWidth = max(pathWidth, runewidth.StringWidth(formatPath(file.Path)))
		countWidth = max(countWidth, len(formatLineCount(file)))
		maxLineCount = max(maxLineCount, file.Insertions+file.Deletions)
	}
	availableWidth := p.width - countWidth - len("  |  ") - 1
	pathWidth = max(min(pathWidth, availableWidth-minGraphWidth), 1)
	graphWidth := max(availableWidth-pathWidth, 2)
	drawBar := func(symbol string, lineCount int) string {
		if lineCount > 0 && maxLineCount > graphWidth {
			lineCount = 1 + lineCount*(graphWidth-2)/maxLineCount
		}
		return strings.Repeat(symbol, max(lineCount, 0))
	}
	for _, file := range files {
		path := formatPath(file.Path)
		if excess := runewidth.StringWidth(path) - pathWidth; excess > 0 {
			path = runewidth.TruncateLeft(path, excess+1, "…")
		}
		graph := p.applyColor(green, drawBar("+", file.Insertions)) + p.applyColor(red, drawBar("-", file.Deletions))
		line := fmt.Sprintf(" %s | %*s", runewidth.FillRight(path, pathWidth), countWidth, formatLineCount(file))
		_, _ = p.out.WriteString(textutil.JoinNonEmpty(" ", line, graph) + "\n")
	}
	if measured != nil && measured.Files > totals.Files {
		p.printLine(plain, " …")
		totals = *measured
	}
	p.printLine(plain, fmt.Sprintf(" %s changed, %s(+), %s(-)", textutil.FormatCount(totals.Files, "file"),
		textutil.FormatCount(totals.Insertions, "insertion"), textutil.FormatCount(totals.Deletions, "deletion")))
}

func formatLineCount(file record.FileStats) string {
	if file.Binary {
		return "Bin"
	}
	return strconv.Itoa(file.Insertions + file.Deletions)
}
