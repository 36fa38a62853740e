package record

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"convoy/lib/exitcode"
)

func TestLineReaderReturnsLinesLongerThanItsBuffer(t *testing.T) {
	for _, size := range []int{0, 1, readBufferSize - 1, readBufferSize, readBufferSize + 1, 2 * readBufferSize, 3 << 20} {
		expectedLines := []string{strings.Repeat("x", size) + "\n", "\x00\xff\r\n", strings.Repeat("y", max(1, size))}
		reader := NewLineReader(strings.NewReader(strings.Join(expectedLines, "")), nil)
		for i, expected := range expectedLines {
			if actual, err := reader.Next(); err != nil || string(actual) != expected {
				t.Fatalf("size %d, line %d: expected %.20q (%d bytes), actual %.20q (%d bytes) with error %v",
					size, i+1, expected, len(expected), actual, len(actual), err)
			}
			if actual := reader.LineNumber(); actual != i+1 {
				t.Fatalf("size %d: expected line number %d, actual %d", size, i+1, actual)
			}
		}
		if _, err := reader.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("size %d: expected io.EOF after the last line, actual %v", size, err)
		}
	}
}

func TestReadExpandsBundlesAndSkipsMalformedLines(t *testing.T) {
	bundleLine := Marshal(BundleEvents([]Event{
		{Head: Head{Kind: KindText, Run: "R", N: 2, I: 1}, Text: "a"},
		{Head: Head{Kind: KindWarning}},
	}))
	input := "\ufeff{\"kind\":\"custom\",\"data\":{}}\r\n\r\nnot JSON\n" + string(bundleLine)
	var actual []Head
	var reportedErr error
	reportError := func(err error) { reportedErr = err }
	err := Read(NewLineReader(strings.NewReader(input), nil), reportError, func(line *Line) error {
		actual = append(actual, line.Head)
		return nil
	})
	expected := []Head{{Kind: "custom"}, {Kind: KindText, Run: "R", N: 2, I: 1}, {Kind: KindWarning, Run: "R", N: 2, I: 2}}
	if !slices.Equal(actual, expected) {
		t.Errorf("expected records %+v, actual %+v", expected, actual)
	}
	if !errors.Is(err, exitcode.Usage) {
		t.Errorf("expected Read to return exitcode.Usage, actual %v", err)
	}
	if reportedErr == nil || !strings.HasPrefix(reportedErr.Error(), "stdin line 3:") {
		t.Errorf("expected a reported error for stdin line 3, actual %v", reportedErr)
	}
}

func TestRewritePreservesUnknownFields(t *testing.T) {
	const input = `{"kind":"old","z":{"a":[1]},"dropped":1,"a\"":12345678901234567890}`
	const expected = `{"kind":"new","a\"":12345678901234567890,"z":{"a":[1]}}`
	if actual := string(Rewrite([]byte(input), Head{Kind: "new"}, "dropped")); actual != expected {
		t.Errorf("expected %s, actual %s", expected, actual)
	}
}
