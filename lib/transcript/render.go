package transcript

import (
	"bufio"
	"cmp"
	"io"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// A Renderer converts records to one output format.
type Renderer interface {
	Add(*record.Line) error
	// Flush writes the output that is ready. Call it when no input is available.
	Flush() error
	// Close writes the remaining output. It does not close the underlying writer.
	Close() error
}

// Render passes every record of in to r, and then closes r. A malformed line is passed to
// reportError and skipped.
func Render(in io.Reader, r Renderer, reportError func(error)) error {
	// Only the first malformed line before the first record is reported, because an agent's
	// bare output would otherwise cause an error for every line.
	hasRecord := false
	skippedCount := 0
	handleError := func(err error) {
		if hasRecord {
			reportError(err)
			return
		}
		skippedCount++
		if skippedCount == 1 {
			const hint = "an agent's raw output must be normalized first: AGENT | convoy-normalize | convoy-render"
			reportError(exitcode.Usage.Errorf("%w", err).Hintf(hint))
		}
	}
	err := record.Read(record.NewLineReader(in, r.Flush), handleError, func(line *record.Line) error {
		if !hasRecord && skippedCount > 1 {
			reportError(line.Errorf("this is the first record: %d lines before it were skipped", skippedCount))
		}
		hasRecord = true
		return r.Add(line)
	})
	return cmp.Or(r.Close(), err)
}

// A documentRenderer writes its output only after the input has ended, because a later record may
// retract a run.
type documentRenderer struct {
	builder Builder
	out     *bufio.Writer
	write   func(*bufio.Writer, []*Message)
}

func (d *documentRenderer) Add(line *record.Line) error {
	_, err := d.builder.Add(line)
	return err
}

func (d *documentRenderer) Flush() error { return nil }

func (d *documentRenderer) Close() error {
	d.write(d.out, d.builder.Messages())
	return d.out.Flush()
}

// NewMessagesRenderer returns a Renderer that writes each Message as a line of JSON.
func NewMessagesRenderer(w io.Writer) Renderer {
	return &documentRenderer{out: bufio.NewWriter(w), write: writeJSONLines}
}

func writeJSONLines(out *bufio.Writer, messages []*Message) {
	for _, m := range messages {
		_, _ = out.Write(append(record.Marshal(m), '\n')) // Flush returns the error
	}
}
