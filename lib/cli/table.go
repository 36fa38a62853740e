package cli

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"convoy/lib/textutil"
)

const (
	maxCellBytes             = 1000
	columnGap                = 2  // spaces between columns
	minLastColumnWidth       = 20 // a last cell that does not fit in less than this moves to the next line
	preferredLastColumnWidth = 28 // optional columns are omitted to give the last column this width
	idWidth                  = 26 // a first cell of this width never gets a line of its own
)

// A Table prints rows in aligned columns. It formats each cell as one line without control characters.
type Table struct {
	// OptionalColumns are the headers of the columns that are omitted if they have the same value in
	// each of several rows. If the terminal is too narrow, they are also omitted, in this order.
	OptionalColumns []string

	out           io.Writer
	terminalWidth int // 0 if out is not a terminal
	headers       []string
	rows          []tableRow
}

type tableRow struct {
	cells     []string
	isWrapped bool
}

// A tableColumn is a column that is printed.
type tableColumn struct{ index, width int }

// NewTable returns a table that prints nothing until Flush. If w is a terminal, the table fits its width.
func NewTable(w io.Writer, headers ...string) *Table {
	t := &Table{out: w, headers: headers}
	if f, ok := w.(*os.File); ok && IsTerminal(f) {
		t.terminalWidth = cmp.Or(GetTerminalWidth(f), DefaultTerminalWidth)
	}
	return t
}

// AddRow adds a row, with at most one cell for each header. Its last cell may be truncated.
func (t *Table) AddRow(cells ...string) {
	row := tableRow{cells: make([]string, len(t.headers))}
	for i, cell := range cells {
		row.cells[i] = textutil.FormatOneLine(cell, maxCellBytes)
	}
	t.rows = append(t.rows, row)
}

// AddWrappedRow is like AddRow, but the last cell moves to lines of its own instead of being truncated.
func (t *Table) AddWrappedRow(cells ...string) {
	t.AddRow(cells...)
	t.rows[len(t.rows)-1].isWrapped = true
}

// Flush prints the headers and the rows added since the last Flush. It omits the columns that
// are empty in every row. With no rows it prints nothing.
func (t *Table) Flush() error {
	out := bufio.NewWriterSize(t.out, 64<<10)
	if columns := t.selectColumns(); len(columns) > 0 {
		t.printRow(out, tableRow{cells: t.headers}, columns)
		for _, row := range t.rows {
			t.printRow(out, row, columns)
		}
	}
	t.rows = nil
	return out.Flush()
}

func (t *Table) selectColumns() (columns []tableColumn) {
	for index, header := range t.headers {
		width := runewidth.StringWidth(header)
		isEmpty, isUniform := true, len(t.rows) > 1
		for _, row := range t.rows {
			cell := row.cells[index]
			isEmpty = isEmpty && cell == ""
			isUniform = isUniform && cell == t.rows[0].cells[index]
			// A long first cell gets a line of its own, so that it does not widen every row.
			if cellWidth := runewidth.StringWidth(cell); index > 0 || t.terminalWidth == 0 || cellWidth <= max(idWidth, t.terminalWidth/3) {
				width = max(width, cellWidth)
			}
		}
		if !isEmpty && (!isUniform || !slices.Contains(t.OptionalColumns, header)) {
			columns = append(columns, tableColumn{index: index, width: width})
		}
	}
	for _, header := range t.OptionalColumns {
		if !t.fitsTerminal(columns) {
			columns = slices.DeleteFunc(columns, func(column tableColumn) bool { return t.headers[column.index] == header })
		}
	}
	return columns
}

func (t *Table) fitsTerminal(columns []tableColumn) bool {
	if t.terminalWidth == 0 || len(columns) == 0 {
		return true
	}
	width := min(columns[len(columns)-1].width, preferredLastColumnWidth)
	for _, column := range columns[:len(columns)-1] {
		width += column.width + columnGap
	}
	return width <= t.terminalWidth
}

// printRow ignores write errors, which out.Flush returns.
func (t *Table) printRow(out *bufio.Writer, row tableRow, columns []tableColumn) {
	var printedWidth, columnStart int
	for position, column := range columns {
		cell := row.cells[column.index]
		availableWidth := t.terminalWidth - columnStart
		if position > 0 && cell != "" && t.terminalWidth > 0 && runewidth.StringWidth(cell) > availableWidth {
			if position < len(columns)-1 || row.isWrapped || availableWidth < minLastColumnWidth {
				t.printRemainingCells(out, row, columns[position:])
				break
			}
			cell = runewidth.Truncate(cell, availableWidth, "…")
		}
		if cell != "" {
			if printedWidth > max(columnStart-columnGap, 0) {
				_ = out.WriteByte('\n')
				printedWidth = 0
			}
			_, _ = out.WriteString(strings.Repeat(" ", columnStart-printedWidth) + cell)
			printedWidth = columnStart + runewidth.StringWidth(cell)
		}
		columnStart += column.width + columnGap
	}
	_ = out.WriteByte('\n')
}

// printRemainingCells prints the cells in columns on indented lines, without the final newline.
func (t *Table) printRemainingCells(out *bufio.Writer, row tableRow, columns []tableColumn) {
	indent := strings.Repeat(" ", columnGap)
	text := ""
	for _, column := range columns {
		text = textutil.JoinNonEmpty(indent, text, row.cells[column.index])
	}
	lines := []string{runewidth.Truncate(text, t.terminalWidth-columnGap, "…")}
	if row.isWrapped {
		lines = WrapText(text, t.terminalWidth-columnGap)
	}
	for _, line := range lines {
		_, _ = out.WriteString("\n" + indent + line)
	}
}
