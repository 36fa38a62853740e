package web

// This file writes JSON responses and enforces the write timeout.

import (
	"net/http"
	"slices"
	"time"

	"convoy/lib/record"
)

const (
	// writeTimeout is how long a client may take to read one chunk of a response.
	writeTimeout    = 30 * time.Second
	writeChunkBytes = 256 << 10
)

// A responseWriter extends the write deadline before each chunk, so a response can last
// for as long as its client keeps reading.
type responseWriter struct {
	http.ResponseWriter
	started bool // the status line can no longer be changed
}

func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *responseWriter) WriteHeader(status int) {
	w.prepareWrite()
	w.ResponseWriter.WriteHeader(status)
}

func (w *responseWriter) Write(data []byte) (int, error) {
	total := 0
	for chunk := range slices.Chunk(data, writeChunkBytes) {
		w.prepareWrite()
		n, err := w.ResponseWriter.Write(chunk)
		total += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// prepareWrite marks the response as started and extends the write deadline by writeTimeout.
func (w *responseWriter) prepareWrite() {
	w.started = true
	// If this fails, so does the write that follows.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
}

// writeJSON responds with value as one line of JSON.
func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	_, err := w.Write(append(record.Marshal(value), '\n'))
	return err
}

// writeJSONArray responds with items as a JSON array, even if items is nil.
func writeJSONArray[T any](w http.ResponseWriter, items []T) error {
	if items == nil {
		items = []T{}
	}
	return writeJSON(w, items)
}
