package store

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"
)

// With quadratic time, this many reads would exceed the test's timeout.
func TestLineSplitterIsLinear(t *testing.T) {
	longLine := strings.Repeat("x", 16<<20)
	scanner := bufio.NewScanner(iotest.OneByteReader(strings.NewReader("first\n" + longLine + "\nlast")))
	scanner.Buffer(nil, maxDumpLineBytes)
	scanner.Split(newLineSplitter())
	for _, expected := range []string{"first", longLine, "last"} {
		if !scanner.Scan() || scanner.Text() != expected {
			t.Fatalf("expected a line of %d bytes, actual %d (error %v)", len(expected), len(scanner.Bytes()), scanner.Err())
		}
	}
}
