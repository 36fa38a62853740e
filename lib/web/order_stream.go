package web

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"
)

// An orderStream sends JSON lines to a remote worker. It flushes every write, and sends blank
// lines periodically, so that the worker can distinguish an empty queue from a lost connection.
type orderStream struct {
	canceled   <-chan struct{} // closed when the connection is canceled
	closed     chan struct{}   // closed by Close
	goroutines sync.WaitGroup

	mu             sync.Mutex // guards the fields below
	w              http.ResponseWriter
	hasPartialLine bool
}

// newOrderStream starts the response. Writes fail after ctx is canceled. The caller must call Close.
func newOrderStream(ctx context.Context, w http.ResponseWriter, keepAliveInterval time.Duration) *orderStream {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no")
	s := &orderStream{w: w, canceled: ctx.Done(), closed: make(chan struct{})}
	s.goroutines.Go(func() {
		ticks := time.Tick(keepAliveInterval)
		for {
			s.sendKeepAlive()
			select {
			case <-ticks:
			case <-s.closed:
				return
			}
		}
	})
	s.goroutines.Go(func() {
		select {
		case <-s.canceled:
			// Interrupt a blocked write, which would delay the worker's next connection.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
		case <-s.closed:
		}
	})
	return s
}

// Close stops the stream's goroutines and waits for them.
func (s *orderStream) Close() {
	close(s.closed)
	s.goroutines.Wait()
}

func (s *orderStream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasPartialLine = !bytes.HasSuffix(data, []byte("\n"))
	return s.writeAndFlush(data)
}

// sendKeepAlive sends a blank line, unless that would split a record.
func (s *orderStream) sendKeepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasPartialLine {
		_, _ = s.writeAndFlush([]byte("\n")) // a failure cancels the request's context
	}
}

// writeAndFlush sends data immediately. The caller must hold s.mu.
func (s *orderStream) writeAndFlush(data []byte) (int, error) {
	select {
	case <-s.canceled:
		return 0, context.Canceled
	default:
	}
	n, err := s.w.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(s.w).Flush()
}
