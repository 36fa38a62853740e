package spawn

// This file multiplexes the records of all runs onto one output.
//
// No run blocks on the output, and none can starve another. A run whose queue is full stops
// reading its process's output, but still emits heartbeats and handles controls. Each write
// takes all the short queues, which hold the heartbeats of quiet runs, and only one long queue.

import (
	"io"
	"slices"
	"sync"
)

const (
	shortQueueBytes = 4 << 10
	fullQueueBytes  = 64 << 10
)

// An outputWriter writes the contents of its queues from its own goroutine.
type outputWriter struct {
	mu      sync.Mutex
	pending []*outputQueue // the queues that are not empty, oldest first
	closed  bool

	notify chan struct{}
	failed chan struct{} // closed when a write fails; later records are dropped
	done   chan error
}

// An outputQueue holds complete records of one run.
type outputQueue struct {
	writer  *outputWriter
	data    []byte
	drained chan struct{} // signaled when the queue was full and has been emptied
}

func newOutputWriter(out io.Writer) *outputWriter {
	w := &outputWriter{
		notify: make(chan struct{}, 1),
		failed: make(chan struct{}),
		done:   make(chan error, 1),
	}
	go func() { w.done <- w.writeBatches(out) }()
	return w
}

// writeBatches writes to out until the writer is closed and empty. It returns the first write error.
func (w *outputWriter) writeBatches(out io.Writer) (err error) {
	var batch []byte
	for {
		var closed bool
		batch, closed = w.takeBatch(resetBuffer(batch))
		switch {
		case len(batch) == 0 && closed:
			return err
		case len(batch) == 0:
			<-w.notify
		case err == nil:
			_, err = out.Write(batch)
			if err != nil {
				close(w.failed)
			}
		}
	}
}

// takeBatch appends all short queues and the oldest long queue to batch, and empties them.
func (w *outputWriter) takeBatch(batch []byte) (_ []byte, closed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	drainQueue := func(q *outputQueue) {
		if len(q.data) >= fullQueueBytes {
			signalChannel(q.drained)
		}
		batch = append(batch, q.data...)
		q.data = resetBuffer(q.data)
	}
	var longQueue *outputQueue
	w.pending = slices.DeleteFunc(w.pending, func(q *outputQueue) bool {
		switch {
		case len(q.data) <= shortQueueBytes:
			drainQueue(q)
		case longQueue == nil:
			longQueue = q
		default:
			return false
		}
		return true
	})
	if longQueue != nil {
		drainQueue(longQueue)
	}
	return batch, w.closed
}

// resetBuffer empties buffer for reuse, or discards it if a very large record has made it grow.
func resetBuffer(buffer []byte) []byte {
	if cap(buffer) > 16*fullQueueBytes {
		return nil
	}
	return buffer[:0]
}

// Close waits until all queued records are written, and returns the first write error.
func (w *outputWriter) Close() error {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	signalChannel(w.notify)
	return <-w.done
}

func (w *outputWriter) newQueue() *outputQueue {
	return &outputQueue{writer: w, drained: make(chan struct{}, 1)}
}

// enqueueRecords copies records into the queue, even if it is full.
func (q *outputQueue) enqueueRecords(records []byte) {
	if len(records) == 0 {
		return
	}
	w := q.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(q.data) == 0 {
		w.pending = append(w.pending, q)
	}
	q.data = append(q.data, records...)
	signalChannel(w.notify)
}

func (q *outputQueue) isFull() bool {
	q.writer.mu.Lock()
	defer q.writer.mu.Unlock()
	return len(q.data) >= fullQueueBytes
}
