// Package output prints the store's data: as records to a pipe or file, and as tables and
// transcripts to a terminal.
package output

import (
	"os"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/record"
)

// Format holds the --json flag of every command whose output differs on a terminal.
type Format struct {
	JSON bool `name:"json" help:"Print JSON records, even on a terminal."`
}

// IsHumanReadable reports whether stdout is a terminal and --json was not given.
func (f Format) IsHumanReadable() bool { return !f.JSON && cli.IsTerminal(os.Stdout) }

// PrintList prints items to stdout as records, or as a table whose cells formatRow returns.
// The column names in headers are separated by spaces. For optionalColumns, see cli.Table.
func PrintList[T any](format Format, items []T, headers string, formatRow func(T) []string, optionalColumns ...string) error {
	if !format.IsHumanReadable() {
		return printRecords(items)
	}
	table := newTable(headers, optionalColumns...)
	for _, item := range items {
		table.AddRow(formatRow(item)...)
	}
	return table.Flush()
}

func newTable(headers string, optionalColumns ...string) *cli.Table {
	table := cli.NewTable(os.Stdout, strings.Fields(headers)...)
	table.OptionalColumns = optionalColumns
	return table
}

func printRecords[T any](items []T) error {
	writer := record.NewWriter(os.Stdout)
	for _, item := range items {
		writer.Write(item)
	}
	return writer.Flush()
}
