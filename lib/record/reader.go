package record

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// A Line is one record as it was read: its decoded Head, and its JSON for further decoding or
// forwarding. A raw record, by far the most common kind, is fully decoded.
type Line struct {
	Raw
	JSON   []byte `json:"-"` // without the newline; valid until the next read
	Number int    `json:"-"`
}

// Decode decodes the line into v, which points to one of the record types.
func (l *Line) Decode(v any) error {
	if err := Unmarshal(l.JSON, v); err != nil {
		return l.Errorf("%s record: %w", l.Kind, DescribeJSONError(err))
	}
	return nil
}

// Errorf returns a usage error that starts with the line number.
func (l *Line) Errorf(format string, args ...any) *exitcode.CommandError {
	return exitcode.Usage.Errorf("stdin line %d: %w", l.Number, fmt.Errorf(format, args...))
}

// DescribeJSONError rewrites an error from Unmarshal as a message for users.
func DescribeJSONError(err error) error {
	if typeErr, ok := errors.AsType[*unmarshalTypeError](err); ok && typeErr.Field != "" {
		return fmt.Errorf("invalid value for field %q: unexpected %s", typeErr.Field, typeErr.Value)
	}
	if _, ok := errors.AsType[*unmarshalSyntaxError](err); ok {
		return fmt.Errorf("not valid JSON: %s", textutil.FormatOneLine(strings.TrimPrefix(err.Error(), "json: "), 120))
	}
	return err
}

// Parse parses one record. The result refers to data without copying it.
func Parse(data []byte) (Line, error) {
	line := Line{JSON: data}
	if len(data) == 0 || data[0] != '{' {
		return line, fmt.Errorf("not a JSON object: %q", textutil.TruncateUTF8(string(data[:min(len(data), 64)]), 40))
	}
	if err := Unmarshal(data, &line.Raw); err != nil {
		// Another kind may use a raw record's field names with different types.
		if line.Kind == KindRaw || Unmarshal(data, &line.Head) != nil {
			return line, DescribeJSONError(err)
		}
	}
	if line.Kind == "" {
		return line, errors.New(`not a record: the required field "kind" is missing`)
	}
	return line, nil
}

// Read calls handleRecord for every record in lines, with bundles expanded, until the input ends
// or handleRecord fails. It skips blank lines. If a line is malformed, or handleRecord returns a
// CommandError with status exitcode.Usage, Read passes the error to reportError and continues
// with the next line. It then returns exitcode.Usage at the end of the input.
func Read(lines *LineReader, reportError func(error), handleRecord func(*Line) error) error {
	var result error
	for {
		data, err := lines.NextStart()
		if errors.Is(err, io.EOF) {
			return result
		}
		if err != nil {
			return err
		}
		err = ForEachRecord(data, lines.LineNumber(), handleRecord)
		if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok && commandErr.Status == exitcode.Usage {
			reportError(err)
			result = exitcode.Usage
		} else if err != nil {
			return err
		}
	}
}

// ForEachRecord calls handleRecord for the records on one line: none, one, or a bundle's events.
func ForEachRecord(data []byte, lineNumber int, handleRecord func(*Line) error) error {
	data = TrimLine(data)
	if len(data) == 0 {
		return nil
	}
	line, err := Parse(data)
	line.Number = lineNumber
	if len(data) >= MaxLineBytes {
		return line.Errorf("longer than %d MiB", MaxLineBytes>>20)
	}
	if err != nil {
		return line.Errorf("%w", err)
	}
	events := expandBundle(&line)
	if events == nil {
		return handleRecord(&line)
	}
	for i := range events {
		if err := handleRecord(&events[i]); err != nil {
			return err
		}
	}
	return nil
}
