package record

import (
	"bufio"
	"io"
	"maps"
	"slices"
)

// A Writer prints records. It is not safe for concurrent use. It keeps its
// first error, so a caller may write many records and check only Flush.
type Writer struct {
	out     *bufio.Writer
	encoder *Encoder
	err     error
}

// NewWriter returns a Writer that buffers until Flush.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10)}
	w.encoder = NewEncoder(w.out)
	return w
}

// Write prints v as one line.
func (w *Writer) Write(v any) {
	if w.err == nil {
		w.err = w.encoder.Encode(v)
	}
}

// WriteLine prints a record that is already encoded.
func (w *Writer) WriteLine(line []byte) {
	if w.err == nil {
		_, _ = w.out.Write(line) // bufio returns the same error from the next call
		w.err = w.out.WriteByte('\n')
	}
}

// Err returns the first error so far.
func (w *Writer) Err() error { return w.err }

// Flush writes the buffered data, and returns the first error so far.
func (w *Writer) Flush() error {
	if w.err == nil {
		w.err = w.out.Flush()
	}
	return w.err
}

// Rewrite encodes v, followed by the fields of line that are neither in v nor in dropKeys.
// A pipeline stage uses it to change a record while preserving the fields that it does not know.
func Rewrite(line []byte, v any, dropKeys ...string) []byte {
	out := Marshal(v)
	var oldFields, newFields map[string]RawJSON
	if line == nil || Unmarshal(line, &oldFields) != nil || Unmarshal(out, &newFields) != nil {
		return out
	}
	for _, key := range slices.Sorted(maps.Keys(oldFields)) {
		if _, replaced := newFields[key]; replaced || slices.Contains(dropKeys, key) {
			continue
		}
		out[len(out)-1] = ',' // overwrites the closing brace
		out = append(out, Marshal(key)...)
		out = append(out, ':')
		out = append(out, oldFields[key]...)
		out = append(out, '}')
	}
	return out
}
