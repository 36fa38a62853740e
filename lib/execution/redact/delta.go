package redact

// This file redacts text that an agent streams as deltas, one in each line of JSON.

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"convoy/lib/record"
)

// inputDeltaKey holds a fragment of a tool call's input, for which there is no event.
const inputDeltaKey = "partial_json"

// deltaKeys are the keys under which protocols put the text of a delta event.
var deltaKeys = []string{"text", "thinking", "delta", "content"}

// A deltaSource identifies a sequence of deltas.
type deltaSource struct{ kind, parentToolCallID, toolCallID string }

// A deltaLine is a line that contains a delta.
type deltaLine struct {
	source   deltaSource
	line     []byte
	token    span   // the position of text in line
	text     string // the original delta
	redacted string // the delta to record
}

// findDelta returns the delta in line, from which the runtime's reader has derived events, or nil.
func findDelta(line []byte, events []record.Event) *deltaLine {
	var event record.Event
	if len(events) > 0 {
		event = events[len(events)-1]
	}
	isDelta := event.Kind == record.KindTextDelta || event.Kind == record.KindReasoningDelta || event.Kind == record.KindToolProgress
	if !isDelta && (len(events) > 0 || !bytes.Contains(line, []byte(inputDeltaKey))) {
		return nil
	}
	for token := range scanStrings(line) {
		key := string(token.key)
		if key != inputDeltaKey && !slices.Contains(deltaKeys, key) {
			continue
		}
		if text := decodeString(line, token.span); key == inputDeltaKey || isDelta && text == event.Text {
			source := deltaSource{event.Kind, event.ParentToolCallID, event.ToolCallID}
			return &deltaLine{source: source, line: line, token: token.span, text: text}
		}
	}
	return nil
}

// A LineStream redacts the lines of an agent's protocol. A line whose delta ends with the beginning
// of a secret is buffered until the next line, so that the secret is removed from both.
type LineStream struct {
	secrets  *Secrets
	streams  map[deltaSource]*Stream // the sources whose text so far ends with a prefix of a secret
	buffered *deltaLine
}

// NewLineStream returns a LineStream that redacts s, which must not be nil.
func (s *Secrets) NewLineStream() *LineStream {
	return &LineStream{secrets: s, streams: map[deltaSource]*Stream{}}
}

// RedactLine returns the redacted lines that are now ready. events were derived from line.
func (s *LineStream) RedactLine(line []byte, events []record.Event) (lines [][]byte) {
	delta := findDelta(line, events)
	if s.buffered != nil && (delta == nil || delta.source != s.buffered.source || len(events) > 1) {
		lines = append(lines, s.Flush(false))
	}
	if delta == nil {
		return append(lines, s.secrets.RedactLine(line))
	}
	stream := s.streams[delta.source]
	if stream == nil {
		stream = s.secrets.NewStream()
	}
	delta.redacted = string(stream.RedactChunk([]byte(delta.text)))
	if previous := s.buffered; previous != nil {
		if rest, unchanged := strings.CutPrefix(previous.redacted+delta.redacted, previous.text); unchanged {
			previous.redacted, delta.redacted = previous.text, rest
		}
		lines = append(lines, s.encodeLine(previous))
		s.buffered = nil
	}
	if stream.prefixBytes > 0 {
		s.streams[delta.source] = stream
	} else {
		delete(s.streams, delta.source)
	}
	if stream.GetTimeout() == 0 {
		return append(lines, s.encodeLine(delta))
	}
	delta.line = bytes.Clone(line)
	s.buffered = delta
	return lines
}

func (s *LineStream) encodeLine(delta *deltaLine) []byte {
	line := delta.line
	if delta.redacted != delta.text {
		line = slices.Concat(line[:delta.token.start-1], record.Marshal(delta.redacted), line[delta.token.end+1:])
	}
	return s.secrets.RedactLine(line)
}

// GetTimeout is like Stream.GetTimeout.
func (s *LineStream) GetTimeout() time.Duration {
	if s.buffered == nil {
		return 0
	}
	return s.streams[s.buffered.source].GetTimeout()
}

// Flush returns the buffered line, or nil. It is otherwise like Stream.Flush.
func (s *LineStream) Flush(atEOF bool) []byte {
	delta := s.buffered
	if delta == nil {
		return nil
	}
	s.buffered = nil
	delta.redacted += string(s.streams[delta.source].Flush(atEOF))
	return s.encodeLine(delta)
}
