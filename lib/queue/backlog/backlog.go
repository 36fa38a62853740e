// Package backlog converts task lists in Markdown, JSON and CSV to input for convoy-send --jsonl.
// It opens no database: a task's key and thread depend only on its source and its id.
package backlog

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

const (
	maxTaskCount   = 1_000_000
	maxTaskBytes   = 32 << 20 // the limit of convoy-send for a prompt
	maxQuotedBytes = 80       // of a value in a diagnostic
	maxWarnings    = 20
)

// The values of Options.Format.
const (
	formatMarkdown = "markdown"
	formatJSON     = "json"
	formatCSV      = "csv"
)

// Options are the flags that control how a backlog is read.
type Options struct {
	Source string `placeholder:"NAME" help:"Name of the backlog, from which keys and threads are derived (default: its path, or for stdin the current repository)."`
	Format string `enum:",markdown,json,csv" default:"" placeholder:"FORMAT" help:"Read the input as markdown, json or csv (default: by its extension or content)."`
	Tag    string `placeholder:"NAME" help:"Import only this tag of a Task Master file (default: every tag)."`
}

// A Backlog is the tasks of one source. The caller must close it.
type Backlog struct {
	Warnings []string // what was ignored or assumed

	options    Options
	source     source
	tasks      []*task // in input order
	order      []*task // the tasks to queue, prerequisites first
	prompts    promptStore
	warnedKeys map[string]bool
}

// Load reads the file or directory at path, or stdin if path is "" or "-", and validates its dependencies.
func Load(path string, stdin io.Reader, options Options) (*Backlog, error) {
	b := &Backlog{options: options, warnedKeys: map[string]bool{}}
	err := b.readPath(path, stdin)
	if err == nil {
		err = b.orderTasks()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close releases the temporary file of a large backlog.
func (b *Backlog) Close() { b.prompts.close() }

// CountTasks returns the number of tasks that were read, and how many of them are to be queued.
func (b *Backlog) CountTasks() (totalCount, openCount int) { return len(b.tasks), len(b.order) }

func (b *Backlog) readPath(path string, stdin io.Reader) error {
	if path == "" || path == "-" {
		b.source = identifySource("", b.options.Source)
		return b.readStream("stdin", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return exitcode.Usage.Errorf("%w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return b.readDirectory(path)
	case info.Mode().IsRegular() && path != "/dev/stdin":
		b.source = identifySource(path, b.options.Source)
	default: // the name of a pipe, such as /dev/fd/63, does not identify its content
		b.source = identifySource("", b.options.Source)
	}
	return b.readStream(path, file)
}

func (b *Backlog) readStream(name string, in io.Reader) error {
	input := newTextInput(name, in)
	prefix, err := input.peekPrefix()
	if err != nil || strings.TrimSpace(prefix) == "" && len(prefix) < prefixBytes {
		return err
	}
	format := b.options.Format
	if format == "" {
		format = detectFormat(name, prefix)
	}
	if b.options.Tag != "" && format != formatJSON {
		return exitcode.Usage.Errorf("--tag %s: %s is not a Task Master file", b.options.Tag, name)
	}
	switch format {
	case formatJSON:
		return b.readJSON(input)
	case formatCSV:
		return b.readTable(input, prefix)
	}
	return b.readMarkdown(input, prefix)
}

// detectFormat returns the format of the file with this name, whose text begins with prefix.
func detectFormat(name, prefix string) string {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".md", ".markdown":
		return formatMarkdown
	case ".json", ".jsonl", ".ndjson":
		return formatJSON
	case ".csv", ".tsv":
		return formatCSV
	}
	if beginsWithJSON(prefix) {
		return formatJSON
	}
	// A cell can contain a checklist, and a line above a checklist can resemble a header of one column.
	minColumnCount := 1
	if offset := findCheckboxLine(prefix); offset >= 0 {
		prefix = prefix[:offset]
		minColumnCount = 2
	}
	if findHeader(prefix).knownCount >= minColumnCount {
		return formatCSV
	}
	return formatMarkdown
}

// warnOnce adds a warning, unless one with the same key was added or there are maxWarnings.
func (b *Backlog) warnOnce(key string, at location, format string, args ...any) {
	if len(b.warnedKeys) < maxWarnings && !b.warnedKeys[key] {
		b.warnedKeys[key] = true
		b.Warnings = append(b.Warnings, at.String()+": "+fmt.Sprintf(format, args...))
	}
}

// A location is a line of an input file.
type location struct {
	file string
	line int
}

func (l location) String() string { return fmt.Sprintf("%s:%d", l.file, l.line) }

func (l location) errorf(format string, args ...any) *exitcode.CommandError {
	return exitcode.Usage.Errorf("%s: %s", l, fmt.Sprintf(format, args...))
}

func quoteValue(value string) string {
	return `"` + textutil.FormatOneLine(value, maxQuotedBytes) + `"`
}
