package cli

// The stages of a pipeline print their diagnostics from another goroutine, so that a stalled
// stderr cannot make a worker lose its leases.

import (
	"sync"
	"time"
)

const (
	maxQueuedDiagnostics = 1024

	// diagnosticQueueTimeout is how long a full queue may make no progress before it drops diagnostics.
	diagnosticQueueTimeout = 200 * time.Millisecond
)

type diagnosticQueue struct {
	mu           sync.Mutex
	pending      chan func() // nil until the first diagnostic
	droppedCount int         // since the last diagnostic that was queued
}

var diagnostics diagnosticQueue

// ReportError is like PrintError, but does not wait for a stalled stderr.
func ReportError(err error) { QueueDiagnostic(func() { PrintError(err) }) }

// QueueDiagnostic calls printDiagnostic in the background, after those that were queued
// earlier. Main waits for all of them before it exits.
func QueueDiagnostic(printDiagnostic func()) { diagnostics.add(printDiagnostic) }

func (q *diagnosticQueue) add(printDiagnostic func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending == nil {
		q.pending = make(chan func(), maxQueuedDiagnostics)
		go func() {
			for printNext := range q.pending {
				printNext()
			}
		}()
	}
	if q.droppedCount > 0 && len(q.pending) == cap(q.pending) {
		q.droppedCount++
		return
	}
	select {
	case q.pending <- q.prependDropNotice(printDiagnostic):
		q.droppedCount = 0
	case <-time.After(diagnosticQueueTimeout):
		q.droppedCount++
	}
}

// prependDropNotice returns a function that reports the dropped diagnostics, if any, and then calls next.
func (q *diagnosticQueue) prependDropNotice(next func()) func() {
	droppedCount := q.droppedCount
	return func() {
		if droppedCount > 0 {
			PrintDiagnostic("%d diagnostics were dropped, because stderr was not read", droppedCount)
		}
		next()
	}
}

// flush waits until the queued diagnostics have been printed.
func (q *diagnosticQueue) flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending == nil {
		return
	}
	flushed := make(chan struct{})
	q.pending <- q.prependDropNotice(func() { close(flushed) })
	q.droppedCount = 0
	<-flushed
}
