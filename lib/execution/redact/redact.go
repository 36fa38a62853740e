// Package redact replaces the values of secret variables in text, in JSON and in streams.
// Valid JSON stays valid. The time that it takes is linear in the size of the input.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Marker replaces a secret. It needs no escaping in JSON.
const Marker = "[redacted]"

// Secrets is a set of values to redact. A nil *Secrets is the empty set.
type Secrets struct {
	patterns [][]byte
	index    *patternIndex
}

// FindSecrets returns the secrets among variables, each of which is NAME=VALUE. It returns nil if there is none.
func FindSecrets(variables []string) *Secrets {
	var patterns []string
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if len(value) < minSecretLength || !isSecretName(name) {
			continue
		}
		for _, text := range listSecretTexts(value) {
			patterns = append(patterns, listEncodings(text)...)
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	slices.Sort(patterns)
	secrets := new(Secrets)
	for _, pattern := range slices.Compact(patterns) {
		secrets.patterns = append(secrets.patterns, []byte(pattern))
	}
	secrets.index = newPatternIndex(secrets.patterns)
	return secrets
}

// RedactText returns text with Marker in place of each secret.
func (s *Secrets) RedactText(text string) string {
	if s == nil {
		return text
	}
	return string(s.redactBytes([]byte(text)))
}

// redactBytes returns data itself if it has no secret, and otherwise a redacted copy.
func (s *Secrets) redactBytes(data []byte) []byte {
	return replaceSpans(data, s.findMatches(data), span{0, len(data)})
}

// A span is the half-open range of indexes from start to end.
type span struct{ start, end int }

// findMatches returns the ordered, disjoint spans of data to replace.
func (s *Secrets) findMatches(data []byte) []span {
	matches := s.index.findOccurrences(data)
	slices.SortFunc(matches, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := matches[:0]
	for _, match := range matches {
		if last := len(merged) - 1; last >= 0 && match.start < merged[last].end {
			merged[last].end = max(merged[last].end, match.end)
		} else {
			merged = append(merged, match)
		}
	}
	return excludeJSONSyntax(data, merged)
}

// replaceSpans returns the window of data, with Marker in place of each part that is in spans.
func replaceSpans(data []byte, spans []span, window span) []byte {
	if len(spans) == 0 {
		return data[window.start:window.end]
	}
	out := make([]byte, 0, window.end-window.start)
	offset := window.start
	for _, match := range spans {
		start, end := max(match.start, offset), min(match.end, window.end)
		if start < end {
			out = append(append(out, data[offset:start]...), Marker...)
			offset = end
		}
	}
	return append(out, data[offset:window.end]...)
}
