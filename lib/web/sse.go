package web

// This file writes server-sent events.

import (
	"bytes"
	"net/http"
	"time"
)

// keepAliveInterval is the longest time that a stream sends nothing, so that proxies
// keep it open and a disconnected client is detected.
const keepAliveInterval = 15 * time.Second

// An eventStream sends server-sent events. It keeps its first error in err, so a caller
// has to check only the result of flushEvents.
type eventStream struct {
	w            http.ResponseWriter
	buffer       []byte // reused by writeEvent
	flushedAt    time.Time
	hasUnflushed bool
	err          error
}

// newEventStream sets the response headers. The client receives them at the first flushEvents.
func newEventStream(w http.ResponseWriter) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	return &eventStream{w: w}
}

// writeEvent writes one event, as appendEventFrame encodes it.
func (s *eventStream) writeEvent(id string, data []byte) {
	s.buffer = appendEventFrame(s.buffer[:0], id, data)
	s.writeFrames(s.buffer)
}

// appendEventFrame appends an event to buffer. The id is omitted if it is "", and data may be any text.
func appendEventFrame(buffer []byte, id string, data []byte) []byte {
	if id != "" {
		buffer = append(buffer, "id: "...)
		buffer = append(buffer, id...)
		buffer = append(buffer, '\n')
	}
	if bytes.IndexByte(data, '\r') >= 0 { // a carriage return also ends a line in this protocol
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		buffer = append(buffer, "data: "...)
		buffer = append(buffer, line...)
		buffer = append(buffer, '\n')
	}
	return append(buffer, '\n')
}

// Write is writeFrames for callers that need an io.Writer.
func (s *eventStream) Write(frames []byte) (int, error) {
	s.writeFrames(frames)
	return len(frames), s.err
}

// writeFrames writes events that are already encoded.
func (s *eventStream) writeFrames(frames []byte) {
	s.hasUnflushed = true
	if s.err == nil {
		_, s.err = s.w.Write(frames)
	}
}

// flushEvents sends what was written, or a keep-alive comment if nothing was sent for keepAliveInterval.
// Call it every few seconds, even if nothing was written.
func (s *eventStream) flushEvents() error {
	if !s.hasUnflushed && time.Since(s.flushedAt) >= keepAliveInterval {
		s.writeFrames([]byte(":\n\n"))
	}
	if s.hasUnflushed && s.err == nil {
		s.hasUnflushed = false
		s.flushedAt = time.Now()
		s.err = http.NewResponseController(s.w).Flush()
	}
	return s.err
}
