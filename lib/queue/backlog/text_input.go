package backlog

import (
	"bufio"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"convoy/lib/exitcode"
)

// prefixBytes is how much of a file is searched for its format, its header row and its front matter.
const prefixBytes = 64 << 10

// A textInput is a decoded file whose start can be inspected before it is read.
type textInput struct {
	*bufio.Reader
	name string
}

func newTextInput(name string, in io.Reader) *textInput {
	return &textInput{Reader: bufio.NewReaderSize(decodeText(name, in), prefixBytes), name: name}
}

// decodeText converts in, the file with this name, to UTF-8 text whose lines end in LF.
func decodeText(name string, in io.Reader) io.Reader {
	decoded := transform.NewReader(in, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	return &lineReader{in: decoded, end: location{name, 1}}
}

func (t *textInput) locateLine(line int) location { return location{t.name, line} }

func (t *textInput) peekPrefix() (string, error) {
	prefix, err := t.Peek(prefixBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(prefix), err
}

// A lineReader converts CRLF and CR to LF. It counts lines, to report where the input is not text.
type lineReader struct {
	in           io.Reader
	end          location // of the next byte
	previousByte byte
}

func (r *lineReader) Read(buffer []byte) (int, error) {
	readCount, err := r.in.Read(buffer)
	length := 0
	for _, character := range buffer[:readCount] {
		followsCR := r.previousByte == '\r'
		r.previousByte = character
		switch {
		case character == 0:
			return length, r.end.errorf("a NUL byte, so this is not a text file").Hintf("export it as CSV, JSON or Markdown, in UTF-8")
		case character == '\n' && followsCR:
			continue
		case character == '\n' || character == '\r':
			character = '\n'
			r.end.line++
		}
		buffer[length] = character
		length++
	}
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = r.newEncodingError()
	}
	return length, err
}

func (r *lineReader) newEncodingError() *exitcode.CommandError {
	return r.end.errorf("not text in UTF-8, or in UTF-16 with a byte order mark").
		Hintf("save it as UTF-8 (in a spreadsheet, as CSV UTF-8), or convert it with: iconv -f WINDOWS-1252 -t UTF-8")
}
