package worktree

// This file recognizes conflict markers in a file's content.

import (
	"bytes"
	"path/filepath"
	"slices"
)

const (
	minMarkerLength = 7
	// binaryProbeBytes is the length of the prefix in which git looks for a NUL byte.
	binaryProbeBytes = 8000
)

// A markerScan summarizes the conflict markers of one file.
type markerScan struct {
	lineCount int // lines that open a conflict, close it, or begin its common ancestor
	// hasUnquotedConflict says that a complete conflict begins outside any code block or multi-line string.
	hasUnquotedConflict bool
}

func isBinary(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), binaryProbeBytes)], 0) >= 0
}

// scanMarkers scans content, whose language follows from path.
func scanMarkers(path string, content []byte) (scan markerScan) {
	if isBinary(content) {
		return scan
	}
	quotes := getQuoteDelimiters(path)
	isQuoteOpen := make([]bool, len(quotes))
	var previousMarker byte // of the unquoted conflict that is open
	for line := range bytes.Lines(content) {
		marker := parseMarker(line)
		switch {
		case marker == 0:
			for index, quote := range quotes {
				isQuoteOpen[index] = isQuoteOpen[index] != (bytes.Count(line, []byte(quote))%2 == 1)
			}
		case marker == '<' && !slices.Contains(isQuoteOpen, true), marker == '=' && previousMarker == '<':
			previousMarker = marker
		case marker == '>' && previousMarker == '=':
			scan.hasUnquotedConflict = true
		}
		if marker != 0 && marker != '=' { // a line of equals signs also underlines a heading
			scan.lineCount++
		}
	}
	return scan
}

// parseMarker returns the character that line repeats as a conflict marker, or 0 if it is none.
func parseMarker(line []byte) byte {
	if len(line) < minMarkerLength || !bytes.Contains([]byte("<|=>"), line[:1]) {
		return 0
	}
	label := bytes.TrimLeft(line, string(line[:1]))
	if len(line)-len(label) < minMarkerLength || len(label) > 0 && !bytes.Contains([]byte(" \r\n"), label[:1]) {
		return 0
	}
	return line[0]
}

// getQuoteDelimiters returns the delimiters of code blocks or multi-line strings in the file at path.
func getQuoteDelimiters(path string) []string {
	switch filepath.Ext(path) {
	case ".go", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx":
		return []string{"`"}
	case ".md", ".mdx", ".markdown":
		return []string{"```", "~~~"}
	}
	return []string{"```", `"""`, "'''"}
}

var markerQuotingName = compileLazily(`(?i)\.(snap|golden|txtar|patch|diff|rej|orig)$`)

// mayQuoteMarkers reports whether markers are plausible as the intended content of the file at path.
func mayQuoteMarkers(path string) bool {
	return isTestOrExample(path) || markerQuotingName().MatchString(path)
}
