package redact

// This file redacts text that arrives in chunks.

import (
	"bytes"
	"time"
)

// contextBytes is how much earlier output is examined to recognize an escape sequence.
const contextBytes = 32

// Output that may be the beginning of a secret is buffered until more arrives or a timeout elapses.
// A short prefix occurs by chance, for example in the echo of a keystroke, so its timeout is short.
const (
	shortPrefixBytes   = 6
	shortPrefixTimeout = 50 * time.Millisecond
	longPrefixTimeout  = 2 * time.Second
)

// A Stream redacts secrets across the boundaries of chunks.
type Stream struct {
	secrets       *Secrets
	tail          []byte // the end of the input: up to contextBytes, then a prefix of a secret
	returnedBytes int    // how much of tail has been returned
	prefixBytes   int    // the length of that prefix
	isMostOfValue bool   // the prefix is more than half of its secret
}

// NewStream returns a Stream that redacts s, which must not be nil.
func (s *Secrets) NewStream() *Stream { return &Stream{secrets: s} }

// RedactChunk returns the redacted output that chunk completes. It may be a part of chunk.
func (s *Stream) RedactChunk(chunk []byte) []byte {
	data := append(s.tail, chunk...) //nolint:gocritic // s.tail is replaced below
	matches := s.secrets.findMatches(data)
	s.prefixBytes, s.isMostOfValue = s.secrets.findFinalPrefix(data)
	prefixStart := len(data) - s.prefixBytes
	window := span{s.returnedBytes, max(s.returnedBytes, prefixStart)}
	for _, match := range matches {
		if match.start < window.end {
			window.end = max(window.end, match.end)
		}
	}
	tailStart := max(0, prefixStart-contextBytes)
	s.tail = bytes.Clone(data[tailStart:])
	s.returnedBytes = window.end - tailStart
	return replaceSpans(data, matches, window)
}

// findFinalPrefix returns the length of the longest suffix of data that is a proper prefix of a
// secret, and whether it is more than half of that secret.
func (s *Secrets) findFinalPrefix(data []byte) (length int, isMostOfValue bool) {
	for _, pattern := range s.patterns {
		suffix := data[max(0, len(data)-len(pattern)+1):]
		for len(suffix) > length {
			if bytes.HasPrefix(pattern, suffix) {
				length, isMostOfValue = len(suffix), 2*len(suffix) > len(pattern)
				break
			}
			index := bytes.IndexByte(suffix[1:], pattern[0])
			if index < 0 {
				break
			}
			suffix = suffix[1+index:]
		}
	}
	return length, isMostOfValue
}

// GetTimeout returns how long the caller should wait for a chunk before it calls Flush, or 0 if nothing is buffered.
func (s *Stream) GetTimeout() time.Duration {
	switch {
	case s.returnedBytes == len(s.tail):
		return 0
	case s.prefixBytes <= shortPrefixBytes:
		return shortPrefixTimeout
	}
	return longPrefixTimeout
}

// Flush returns the buffered output. Unless the input is at its end, the rest of the secret may still
// follow, so a prefix that is most of it is redacted. That rest is redacted in either case.
func (s *Stream) Flush(atEOF bool) []byte {
	window := span{s.returnedBytes, len(s.tail)}
	s.returnedBytes = len(s.tail)
	if s.isMostOfValue && !atEOF {
		prefix := span{skipEscape(s.tail, len(s.tail)-s.prefixBytes), len(s.tail)}
		return replaceSpans(s.tail, []span{prefix}, window)
	}
	return replaceSpans(s.tail, s.secrets.findMatches(s.tail), window)
}
