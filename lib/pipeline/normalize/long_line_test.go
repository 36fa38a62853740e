package normalize

import (
	"errors"
	"io"
	"testing"

	"convoy/lib/record"
)

// A longLineReader returns one line without a newline, until stopped is set or it has returned three times the limit.
type longLineReader struct {
	byteCount int
	stopped   bool
}

var errStopped = errors.New("the test has stopped the stream")

func (r *longLineReader) Read(data []byte) (int, error) {
	if r.stopped || r.byteCount > 3*record.MaxLineBytes {
		return 0, io.EOF
	}
	clear(data)
	r.byteCount += len(data)
	return len(data), nil
}

func TestFormatDetectionBuffersAtMostOneLongLine(t *testing.T) {
	in := &longLineReader{}
	// The panic skips the conversion of the line, which would take several seconds.
	defer func() {
		_ = recover()
		if !in.stopped || in.byteCount >= 2*record.MaxLineBytes {
			t.Errorf("expected an error within %d bytes, actual %d bytes", 2*record.MaxLineBytes, in.byteCount)
		}
	}()
	_ = Run(in, io.Discard, Options{ReportError: func(error) {
		in.stopped = true
		panic(errStopped)
	}})
}
