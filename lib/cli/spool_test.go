package cli

import (
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

// writeUnreadLines writes three times the memory limit to a Spool that has no reader, and then reads its output.
func writeUnreadLines(t *testing.T) (written, read []byte, closeErr error) {
	t.Helper()
	reader, writer := io.Pipe()
	spool := NewSpool(writer)
	for i := 0; len(written) < 3*maxSpoolMemoryBytes; i++ {
		line := bytes.Repeat([]byte{'a' + byte(i%26)}, 1+i*997%100_000)
		spool.WriteLine(line)
		written = append(append(written, line...), '\n')
	}
	go func() { writer.CloseWithError(spool.Close()) }()
	read, closeErr = io.ReadAll(reader)
	return written, read, closeErr
}

func TestSpoolKeepsUnreadLinesInOrder(t *testing.T) {
	written, read, err := writeUnreadLines(t)
	if err != nil || !bytes.Equal(read, written) {
		t.Errorf("expected the %d bytes that were written, actual %d bytes and error %v", len(written), len(read), err)
	}
}

func TestSpoolReportsDroppedLines(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, read, err := writeUnreadLines(t)
	if err == nil || !strings.Contains(err.Error(), "were dropped") || len(read) > 2*maxSpoolMemoryBytes {
		t.Errorf("expected bounded output and an error about dropped lines, actual %d bytes and error %v", len(read), err)
	}
}

func TestDiagnosticQueueDropsOnlyWhileStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue diagnosticQueue
		resume := make(chan struct{})
		queue.add(func() { <-resume })
		printedCount := 0
		for range maxQueuedDiagnostics + 5 {
			queue.add(func() { printedCount++ })
		}
		droppedCount := queue.droppedCount
		close(resume)
		queue.flush()
		close(queue.pending)
		if printedCount != maxQueuedDiagnostics || droppedCount != 5 {
			t.Errorf("expected %d printed and 5 dropped, actual %d and %d", maxQueuedDiagnostics, printedCount, droppedCount)
		}
	})
}
