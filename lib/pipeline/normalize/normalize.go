// Package normalize is the third stage of the pipeline. After each raw record it adds events,
// which have the same format for every runtime, and it decides how each run ended. Every run
// in its input gets exactly one run-end, wherever the input stops.
package normalize

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime"
)

// Options configures Run.
type Options struct {
	Runtime     *runtime.Definition // the runtime that wrote bare output; nil to detect it
	Bundle      bool                // combine the events of one raw record into one record
	ReportError func(error)         // called for each invalid line
}

// ResolveRuntime returns the Options.Runtime for name, the value of -r. It is nil if name is empty.
func ResolveRuntime(name string, flags config.Flags) (*runtime.Definition, error) {
	if name == "" {
		return nil, nil
	}
	cfg, err := flags.Load()
	if err != nil {
		return nil, err
	}
	definition, err := runtime.Find(name, cfg.Runtimes)
	return &definition, err
}

// Run reads in and writes the normalized records to out. The input may be spawn's records,
// a runtime's bare output, or {"type","data"} chunks.
func Run(in io.Reader, out io.Writer, options Options) error {
	n := &normalizer{Options: options, writer: record.NewWriter(out), runs: map[string]*activeRun{}}
	err := n.readInput(record.NewLineReader(in, n.writer.Flush))
	for _, runID := range slices.Sorted(maps.Keys(n.runs)) {
		n.endRun(n.runs[runID], record.RunEnd{Reason: record.ReasonLost}, nil)
	}
	return cmp.Or(n.writer.Flush(), err)
}

type normalizer struct {
	Options
	writer *record.Writer
	runs   map[string]*activeRun // the runs that have not ended, by ID

	lastLineNumber int // of the last call of handleRecordLine
}

// A lineHandler processes one line of input in a particular format.
type lineHandler func(line []byte, lineNumber int) error

// maxLookaheadLines is the number of lines that may precede the one that identifies the input format.
const maxLookaheadLines = 100

// readInput buffers lines until it has detected their format, and then processes every line.
// An invalid line is skipped, and makes the result exitcode.Usage.
func (n *normalizer) readInput(lines *record.LineReader) error {
	var (
		bufferedLines [][]byte
		bufferedBytes int
		handler       lineHandler
		result        error
	)
	for {
		line, err := lines.Next()
		atEOF := errors.Is(err, io.EOF)
		if err != nil && !atEOF {
			return err
		}
		if handler == nil {
			bufferedBytes += len(line)
			mustDecide := atEOF || len(bufferedLines) == maxLookaheadLines || bufferedBytes >= record.MaxLineBytes
			isBlankInput := atEOF && !slices.ContainsFunc(bufferedLines, isNonBlank)
			sample := record.TrimLine(line)
			if len(line) >= record.MaxLineBytes {
				sample = nil // It is incomplete, and each attempt to parse it could copy it.
			}
			handler = n.selectHandler(sample, mustDecide, isBlankInput)
			if handler == nil {
				if atEOF { // The input is empty or blank.
					return nil
				}
				bufferedLines = append(bufferedLines, slices.Clone(line))
				continue
			}
			for i, bufferedLine := range bufferedLines {
				result = cmp.Or(n.processLine(handler, bufferedLine, i+1), result)
			}
			bufferedLines = nil
		}
		if atEOF {
			return result
		}
		result = cmp.Or(n.processLine(handler, line, lines.LineNumber()), result)
	}
}

// processLine calls handler. If that fails, it reports the error and returns exitcode.Usage.
// A handler returns exitcode.Usage itself for an error that has already been reported.
func (n *normalizer) processLine(handler lineHandler, line []byte, lineNumber int) error {
	err := handler(line, lineNumber)
	if err != nil && !errors.Is(err, exitcode.Usage) {
		n.ReportError(err)
		return exitcode.Usage
	}
	return err
}
