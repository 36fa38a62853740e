package model

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"convoy/lib/record"
)

// A protocolCodec parses one request and writes its response, in one protocol's format.
type protocolCodec interface {
	parseRequest(body []byte, into *conversation) error
	// formatError returns the response body for an error status.
	formatError(status int, message string) string
	// reportQuota sets the headers that report what percent of a subscription is used and its Unix
	// resetTime. It returns the error body to send if the subscription is exhausted.
	reportQuota(header http.Header, percent int, resetTime int64) string

	beginReply()
	openBlock(thinking bool)
	writeDelta(thinking bool, text string)
	closeBlock(thinking bool, text string)
	writeToolCall(toolCall)
	endReply()
}

var protocols = map[string]func(*responseWriter) protocolCodec{
	"messages":    func(w *responseWriter) protocolCodec { return &messagesCodec{responseWriter: w} },
	"responses":   func(w *responseWriter) protocolCodec { return &responsesCodec{responseWriter: w} },
	"completions": func(w *responseWriter) protocolCodec { return &completionsCodec{responseWriter: w} },
}

// A responseWriter holds the state that all codecs use to write a response.
type responseWriter struct {
	*conversation
	out   http.ResponseWriter
	id    string
	usage usage
}

type usage struct{ input, cached, output int }

// writeEvent writes a server-sent event. Its data is an object with "type" set to name, followed by fields.
func (w *responseWriter) writeEvent(name, fields string, args ...any) {
	w.writeStreamed("event: %s\ndata: {\"type\":%q%s}\n\n", name, name, formatJSON(fields, args...))
}

// writeStreamed writes and flushes part of the response, if the request asked for a stream.
func (w *responseWriter) writeStreamed(format string, args ...any) {
	if w.stream {
		fmt.Fprintf(w.out, format, args...)
		_ = http.NewResponseController(w.out).Flush() // The client may have disconnected.
	}
}

// writeUnstreamed writes the whole response, if the request did not ask for a stream.
func (w *responseWriter) writeUnstreamed(format string, args ...any) {
	if !w.stream {
		fmt.Fprint(w.out, formatJSON(format, args...))
	}
}

// rawJSON is text that is already encoded as JSON.
type rawJSON string

func (r rawJSON) MarshalJSON() ([]byte, error) { return []byte(r), nil }

// formatJSON replaces each %s in format with the JSON encoding of an argument, so that the source
// shows each message as it is sent.
func formatJSON(format string, args ...any) string {
	encoded := make([]any, len(args))
	for i, arg := range args {
		encoded[i] = encodeArgument(arg)
	}
	return fmt.Sprintf(format, encoded...)
}

// encodeArgument returns value as JSON, or "" if it cannot be encoded. That happens if it contains
// the malformed input of a [[call]] step, which a streamed reply must still be able to send.
func encodeArgument(value any) string {
	if raw, ok := value.(rawJSON); ok {
		return string(raw)
	}
	var encoded strings.Builder
	_ = record.NewEncoder(&encoded).Encode(value)
	return strings.TrimSuffix(encoded.String(), "\n")
}

// newID returns a random ID. A counter could repeat IDs, because a session may outlive the server.
func newID(prefix string) string { return prefix + "_" + rand.Text() }

// splitInHalf splits a call's input into two fragments, so that clients have to join them.
func splitInHalf(input string) []string {
	runes := []rune(input)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
