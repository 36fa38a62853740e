package cli

import (
	"strings"
	"testing"
)

func TestTableAlignsAndTruncatesCells(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, "NAME", "EMPTY", "WHY")
	table.terminalWidth = 30
	table.AddRow("日本語", "", "two\n\x1b[31mlines")
	table.AddRow("a", "", strings.Repeat("x", 40))
	table.AddRow("b")
	expected := "NAME    WHY\n日本語  two lines\na       " + strings.Repeat("x", 21) + "…\nb\n"
	if err := table.Flush(); err != nil || out.String() != expected {
		t.Errorf("expected:\n%s\ngot, with error %v:\n%s", expected, err, &out)
	}
}

func TestTableWrapsLastCellOfSelectedRows(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, "NAME", "WHY")
	longCell := strings.Repeat("x", 25)
	table.terminalWidth = 30
	table.AddWrappedRow("dead", longCell)
	table.AddWrappedRow("dead", longCell[1:])
	table.AddRow("idle", longCell)
	expected := "NAME  WHY\ndead\n  " + longCell + "\ndead  " + longCell[1:] + "\nidle  " + longCell[2:] + "…\n"
	if err := table.Flush(); err != nil || out.String() != expected {
		t.Errorf("expected:\n%s\ngot, with error %v:\n%s", expected, err, &out)
	}
}
