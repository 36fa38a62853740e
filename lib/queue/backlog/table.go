package backlog

// This file reads CSV and TSV.

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

const maxHeaderRow = 30

// A header is the row that names the columns of a table.
type header struct {
	separator  rune
	names      []string // normalized
	knownCount int      // of names; 0 if there is no header
	endOffset  int
}

func newCSVReader(in io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(in)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func parseHeader(cells []string) (parsed header) {
	for _, cell := range cells {
		name := normalizeName(cell)
		if withoutRemark, _, _ := strings.Cut(cell, "("); !isKnownName(name) {
			name = normalizeName(withoutRemark) // as in "Depends on (IDs)"
		}
		parsed.names = append(parsed.names, name)
		if isKnownName(name) {
			parsed.knownCount++
		}
	}
	return parsed
}

// findHeader returns the row and the separator that give the most known columns, including one with a task's text.
func findHeader(prefix string) (best header) {
	for _, separator := range ",\t;|" {
		reader := newCSVReader(strings.NewReader(prefix), separator)
		for range maxHeaderRow {
			cells, err := reader.Read()
			if err != nil {
				break
			}
			candidate := parseHeader(cells)
			candidate.separator = separator
			candidate.endOffset = int(reader.InputOffset())
			isBetter := candidate.knownCount > best.knownCount ||
				candidate.knownCount == best.knownCount && candidate.endOffset == best.endOffset && len(cells) > len(best.names)
			isMarkdownTable := separator == '|' && strings.HasPrefix(strings.TrimLeft(prefix[candidate.endOffset:], "|: "), "--")
			if isBetter && !isMarkdownTable && slices.ContainsFunc(candidate.names, isTextName) {
				best = candidate
			}
		}
	}
	return best
}

func (b *Backlog) readTable(input *textInput, prefix string) error {
	header := findHeader(prefix)
	if header.knownCount == 0 {
		return input.locateLine(1).errorf("none of the first %d rows is a header with a column Title, Summary, Task or Description", maxHeaderRow).
			Hintf("add a header row, such as: ID,Title,Description,Depends On")
	}
	if _, err := input.Discard(header.endOffset); err != nil {
		return err
	}
	headerLineCount := strings.Count(prefix[:header.endOffset], "\n")
	var pending bytes.Buffer // what reader has read after the previous row
	var scratch bufio.Reader
	reader := newCSVReader(io.TeeReader(input, &pending), header.separator)
	for {
		offset := reader.InputOffset()
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line, _ := reader.FieldPos(0)
		start := input.locateLine(headerLineCount + line)
		scratch.Reset(bytes.NewReader(pending.Next(int(reader.InputOffset() - offset))))
		if hasUnclosedQuote(&scratch, header.separator) {
			return start.errorf("a cell begins with a quote, but does not end with one").Hintf("put the whole cell in quotes, and double each quote inside it")
		}
		if err := b.addRow(start, header, cells); err != nil {
			return err
		}
	}
}

// hasUnclosedQuote reports whether LazyQuotes, which allows a quote inside a cell, has joined cells or rows of row.
func hasUnclosedQuote(row *bufio.Reader, separator rune) bool {
	reader := newCSVReader(row, separator)
	reader.LazyQuotes = false
	_, err := reader.Read()
	return errors.Is(err, csv.ErrQuote)
}

func (b *Backlog) addRow(start location, header header, cells []string) error {
	values := fields{}
	isHeaderCopy := len(header.names) > 1
	for i, cell := range cells {
		if i < len(header.names) {
			values.addValue(header.names[i], cell)
			isHeaderCopy = isHeaderCopy && normalizeName(cell) == header.names[i]
		} else if strings.TrimSpace(cell) != "" {
			return start.errorf("%d cells, but the header has %d", len(cells), len(header.names)).
				Hintf("put quotes around a cell that contains %q", header.separator)
		}
	}
	if len(values) == 0 || isHeaderCopy {
		return nil
	}
	hasIDColumn := slices.ContainsFunc(header.names, func(name string) bool { return slices.Contains(idNames, name) })
	if len(cells) == 1 && (hasIDColumn || normalizeName(cells[0]) == "") {
		b.warnOnce(start.String(), start, "%s is not a row of the table, so it is skipped", quoteValue(cells[0]))
		return nil
	}
	if state, _ := values.getState(); state != stateFinished && values.formatPrompt() == "" {
		b.warnOnce(start.String(), start, "the row has no title or description, so it is skipped")
		return nil
	}
	return b.addFields(&task{location: start}, values)
}
