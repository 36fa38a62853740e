package record

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
)

// MaxLineBytes is the size of the longest line that is returned whole. A longer line is returned
// in chunks, of which only the first is that long.
const MaxLineBytes = 256 << 20

const readBufferSize = 256 << 10

// LineReader splits a stream into lines, holding no more than one in memory.
type LineReader struct {
	in         *bufio.Reader
	lineNumber int
	continues  bool // the last chunk was not the first of its line
	midLine    bool // the previous chunk did not end its line
}

// NewLineReader returns a LineReader for in. If beforeRead is not nil, it is called before
// each read from in. That read may block, so a pipeline stage flushes its output there.
func NewLineReader(in io.Reader, beforeRead func() error) *LineReader {
	return &LineReader{in: bufio.NewReaderSize(hookedReader{in: in, beforeRead: beforeRead}, readBufferSize)}
}

// A hookedReader calls beforeRead, if it is not nil, before each read.
type hookedReader struct {
	in         io.Reader
	beforeRead func() error
}

func (r hookedReader) Read(p []byte) (int, error) {
	if r.beforeRead != nil {
		if err := r.beforeRead(); err != nil {
			return 0, err
		}
	}
	return r.in.Read(p)
}

// Next returns the next line exactly as it was written, or io.EOF. The bytes
// are valid until the next call.
func (l *LineReader) Next() ([]byte, error) {
	line, err := l.in.ReadSlice('\n')
	l.continues = l.midLine
	if errors.Is(err, bufio.ErrBufferFull) && !l.continues {
		var chunks [][]byte
		for size := 0; errors.Is(err, bufio.ErrBufferFull) && size < MaxLineBytes; size += len(line) {
			chunks = append(chunks, bytes.Clone(line))
			line, err = l.in.ReadSlice('\n')
		}
		line = bytes.Join(append(chunks, line), nil)
		if len(line) >= MaxLineBytes {
			runtime.GC() // Otherwise the heap may grow to twice the size of both copies.
		}
	}
	if len(line) == 0 {
		return nil, err
	}
	if !l.midLine {
		l.lineNumber++
	}
	l.midLine = errors.Is(err, bufio.ErrBufferFull)
	if err != nil && !l.midLine && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return line, nil
}

// NextStart is like Next, but skips the chunks that follow the first of a line.
func (l *LineReader) NextStart() ([]byte, error) {
	for {
		if line, err := l.Next(); err != nil || !l.continues {
			return line, err
		}
	}
}

// LineNumber returns the 1-based number of the line that Next last returned.
func (l *LineReader) LineNumber() int { return l.lineNumber }

// TrimLine removes a leading BOM and surrounding white space, including CRLF, from line.
func TrimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
}
