package adapter

import (
	"bytes"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// stderrTailBytes is the amount of stderr that is retained to explain a failure.
const stderrTailBytes = 4 << 10

// An OutputParser splits a run's raw records into lines and passes them to its Reader.
// Spawn and normalize both use one, so they derive the same events.
type OutputParser struct {
	Turn      *Turn
	Reader    Reader
	PlainText bool // the runtime's PlainTextOutput

	stdout     lineBuffer
	stdin      lineBuffer
	stderrTail []byte
}

// A lineBuffer holds the beginning of a line that spans several records.
type lineBuffer struct {
	chunks [][]byte // once size exceeds MaxParseBytes, only the first maxRawDataBytes+1 bytes
	size   int      // the length of the line so far, including discarded bytes
}

// Write parses the data of one raw record.
func (p *OutputParser) Write(stream string, data []byte) {
	if stream == record.Stderr {
		p.stderrTail = append(p.stderrTail, getStderrTail(data)...)
		p.stderrTail = append(p.stderrTail[:0], getStderrTail(p.stderrTail)...)
	}
	switch {
	case stream == record.SetupStream:
		p.Turn.EmitNotice(record.Stderr, strings.ToValidUTF8(string(data), "\ufffd"))
	case p.PlainText && stream != record.Stdin:
		p.Reader.Read(stream, data)
	case stream == record.Stdout:
		p.splitLines(&p.stdout, stream, data)
	case stream == record.Stdin && !p.PlainText:
		p.splitLines(&p.stdin, stream, data)
	}
}

func getStderrTail(data []byte) []byte { return data[max(0, len(data)-stderrTailBytes):] }

// splitLines reads each complete line of data, and keeps an incomplete last line in buffer.
func (p *OutputParser) splitLines(buffer *lineBuffer, stream string, data []byte) {
	for chunk := range bytes.Lines(data) {
		endsLine := chunk[len(chunk)-1] == '\n'
		if endsLine && buffer.size == 0 {
			p.readLine(stream, chunk)
			continue
		}
		buffer.appendChunk(chunk)
		if endsLine {
			p.flushLine(buffer, stream)
		}
	}
}

func (b *lineBuffer) appendChunk(chunk []byte) {
	previousSize := b.size
	b.size += len(chunk)
	switch {
	case b.size <= MaxParseBytes:
		b.chunks = append(b.chunks, bytes.Clone(chunk))
	case previousSize <= MaxParseBytes: // The line has just exceeded the limit.
		line := bytes.Join(append(b.chunks, chunk), nil)
		b.chunks = [][]byte{bytes.Clone(line[:maxRawDataBytes+1])}
	}
}

// flushLine reads the line in buffer and resets the buffer.
func (p *OutputParser) flushLine(buffer *lineBuffer, stream string) {
	line := bytes.Join(buffer.chunks, nil)
	if buffer.size <= MaxParseBytes {
		p.readLine(stream, line)
	} else if stream == record.Stdout {
		p.Turn.EmitUnknown(ReasonTooLong, "", line)
	}
	*buffer = lineBuffer{}
}

func (p *OutputParser) readLine(stream string, line []byte) {
	line = record.TrimLine(line)
	if len(line) > 0 {
		p.Reader.Read(stream, line)
	}
}

// Close reads a last line that has no newline, and closes the Reader and the Turn.
// It returns the last stderrTailBytes of stderr.
func (p *OutputParser) Close(exitCode *int, bare bool) string {
	p.flushLine(&p.stdout, record.Stdout)
	stderr := string(bytes.TrimSpace(bytes.ToValidUTF8(p.stderrTail, nil)))
	p.Reader.Close(Exit{Code: exitCode, Bare: bare, Stderr: stderr})
	p.Turn.Close()
	return stderr
}

// AppendStderr appends the last line of stderr to message. It is for failures that have
// no more specific cause.
func AppendStderr(message, stderr string) string {
	lastLine := textutil.FormatOneLine(stderr[strings.LastIndexByte(stderr, '\n')+1:], 300)
	if lastLine == "" {
		return message
	}
	return message + ": " + lastLine
}
