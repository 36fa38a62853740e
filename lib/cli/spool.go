package cli

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"sync"

	"convoy/lib/exitcode"
)

const (
	maxSpoolMemoryBytes = 4 << 20
	maxSpoolFileBytes   = 1 << 30
	spoolReadBytes      = 256 << 10
)

// A Spool prints lines without blocking its caller, so that a stalled reader cannot make a worker
// lose its leases. It keeps unread lines in memory, and beyond maxSpoolMemoryBytes in an unlinked
// temporary file. It drops the lines that do not fit there either, and Close reports them.
type Spool struct {
	out     io.Writer
	drained chan struct{} // closed when copyToOutput has returned

	mu      sync.Mutex
	changed sync.Cond
	memory  []byte // precedes the unread part of file
	file    *os.File
	// The unread part of file is from readOffset to writeOffset.
	readOffset, writeOffset int64
	droppedCount            int
	closed                  bool
	err                     error
}

// NewSpool returns a Spool that writes to out. The caller must call Close.
func NewSpool(out io.Writer) *Spool {
	s := &Spool{out: out, drained: make(chan struct{})}
	s.changed.L = &s.mu
	go s.copyToOutput()
	return s
}

// WriteLine queues line and a newline.
func (s *Spool) WriteLine(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fitsInMemory := len(s.memory) == 0 || len(s.memory)+len(line) < maxSpoolMemoryBytes
	switch {
	case s.err != nil:
	case fitsInMemory && s.writeOffset == 0:
		s.memory = append(append(s.memory, line...), '\n')
	case !s.appendToFile(append(bytes.Clone(line), '\n')):
		s.droppedCount++
	}
	s.changed.Signal()
}

// appendToFile reports whether it has stored all of data. The caller must hold s.mu.
func (s *Spool) appendToFile(data []byte) bool {
	if s.file == nil {
		file, err := os.CreateTemp("", "convoy-spool-")
		if err != nil {
			return false
		}
		_ = os.Remove(file.Name()) // A failure leaves only a private temporary file.
		s.file = file
	}
	end := s.writeOffset + int64(len(data))
	if end > maxSpoolFileBytes {
		return false
	}
	if _, err := s.file.WriteAt(data, s.writeOffset); err != nil {
		return false
	}
	s.writeOffset = end
	return true
}

func (s *Spool) copyToOutput() {
	defer close(s.drained)
	for {
		data, err := s.takeData()
		if err == nil && len(data) > 0 {
			_, err = s.out.Write(data)
		}
		if err != nil || len(data) == 0 {
			s.mu.Lock()
			s.err = err
			s.mu.Unlock()
			return
		}
	}
}

// takeData waits for the oldest unread data. It returns none once s is closed and empty.
func (s *Spool) takeData() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.memory) == 0 && s.writeOffset == 0 && !s.closed {
		s.changed.Wait()
	}
	if len(s.memory) > 0 || s.writeOffset == 0 {
		data := s.memory
		s.memory = nil
		return data, nil
	}
	data := make([]byte, min(s.writeOffset-s.readOffset, spoolReadBytes))
	if _, err := s.file.ReadAt(data, s.readOffset); err != nil {
		return nil, err
	}
	s.readOffset += int64(len(data))
	if s.readOffset < s.writeOffset {
		return data, nil
	}
	s.readOffset, s.writeOffset = 0, 0
	return data, s.file.Truncate(0)
}

// Err returns the error that has stopped the output, if any.
func (s *Spool) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Close waits until every queued line has been written.
func (s *Spool) Close() error {
	s.mu.Lock()
	s.closed = true
	s.changed.Signal()
	s.mu.Unlock()
	<-s.drained
	if s.file != nil {
		_ = s.file.Close() // Its content is no longer needed.
	}
	if s.droppedCount == 0 {
		return s.err
	}
	dropErr := exitcode.IO.Errorf("%d lines of output were dropped, because stdout was not read and %s could not hold them",
		s.droppedCount, os.TempDir()).Hintf("convoy-ls runs lists every run")
	return cmp.Or[error](s.err, dropErr)
}
