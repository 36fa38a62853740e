package redact

// This file redacts JSON without making it invalid.

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"convoy/lib/record"
)

// A jsonString is the position of a string's content, without its quotes.
type jsonString struct {
	span
	key []byte // the key whose value the string is, if any
}

// scanStrings yields the strings of a line of JSON, including its keys.
func scanStrings(line []byte) iter.Seq[jsonString] {
	return func(yield func(jsonString) bool) {
		var previous span
		for offset := 0; ; {
			index := bytes.IndexByte(line[offset:], '"')
			if index < 0 {
				return
			}
			token := jsonString{span: span{offset + index + 1, offset + index + 1}}
			for token.end < len(line) && line[token.end] != '"' {
				if line[token.end] == '\\' {
					token.end++
				}
				token.end++
			}
			if string(bytes.TrimSpace(line[offset:offset+index])) == ":" {
				token.key = line[previous.start:previous.end]
			}
			if token.end >= len(line) || !yield(token) {
				return
			}
			previous = token.span
			offset = token.end + 1
		}
	}
}

// decodeString returns the value of token, or "" if it is malformed.
func decodeString(line []byte, token span) (text string) {
	_ = record.Unmarshal(line[token.start-1:token.end+1], &text)
	return text
}

// rewriteStrings redacts the decoded value of each string in line for which isSelected returns true.
func (s *Secrets) rewriteStrings(line []byte, isSelected func(jsonString) bool) []byte {
	var out []byte
	offset := 0
	for token := range scanStrings(line) {
		if !isSelected(token) {
			continue
		}
		text := decodeString(line, token.span)
		if redacted := s.RedactText(text); redacted != text {
			out = append(append(out, line[offset:token.start-1]...), record.Marshal(redacted)...)
			offset = token.end + 1
		}
	}
	if out == nil {
		return line
	}
	return append(out, line[offset:]...)
}

// RedactJSON redacts the strings of the JSON value data, except for keys' values that exemptKeys names.
func (s *Secrets) RedactJSON(data []byte, exemptKeys ...string) []byte {
	if s == nil {
		return data
	}
	return s.rewriteStrings(data, func(token jsonString) bool {
		isKey := bytes.HasPrefix(data[token.end+1:], []byte(":"))
		return !isKey && token.end-token.start >= minSecretLength && !slices.Contains(exemptKeys, string(token.key))
	})
}

// RedactLine redacts a complete line. If it is JSON, its secrets are found however they are escaped.
func (s *Secrets) RedactLine(line []byte) []byte {
	line = s.redactBytes(line)
	if !hasOptionalEscape(line) {
		return line
	}
	return s.rewriteStrings(line, func(token jsonString) bool { return hasOptionalEscape(line[token.start:token.end]) })
}

func hasOptionalEscape(data []byte) bool {
	return bytes.Contains(data, []byte(`\u`)) || bytes.Contains(data, []byte(`\/`))
}

// excludeJSONSyntax shrinks matches so that replacing them breaks no escape sequence. In a line of
// JSON, a match that spans several strings becomes one span for each of them.
func excludeJSONSyntax(data []byte, matches []span) (spans []span) {
	var tokens []span // the remaining strings of the line that ends at lineEnd; nil if it is not JSON
	lineEnd := 0
	for _, match := range matches {
		text := data[match.start:match.end]
		if bytes.IndexByte(text, '"') < 0 || bytes.IndexByte(text, '\n') >= 0 {
			spans = append(spans, alignToEscapes(data, match))
			continue
		}
		if match.start >= lineEnd {
			tokens, lineEnd = listLineStrings(data, match.start)
		}
		if tokens == nil {
			spans = append(spans, alignToEscapes(data, match))
		}
		for len(tokens) > 0 && tokens[0].start < match.end {
			if overlap := (span{max(match.start, tokens[0].start), min(match.end, tokens[0].end)}); overlap.start < overlap.end {
				spans = append(spans, alignToEscapes(data, overlap))
			}
			if tokens[0].end > match.end {
				break
			}
			tokens = tokens[1:]
		}
	}
	return spans
}

// listLineStrings returns the end of the line of data that contains index, and its strings if it is valid JSON.
func listLineStrings(data []byte, index int) (tokens []span, lineEnd int) {
	lineStart := bytes.LastIndexByte(data[:index], '\n') + 1
	rest, _, _ := bytes.Cut(data[index:], []byte("\n"))
	lineEnd = index + len(rest)
	if line := data[lineStart:lineEnd]; record.IsValidJSON(line) {
		for token := range scanStrings(line) {
			tokens = append(tokens, span{lineStart + token.start, lineStart + token.end})
		}
	}
	return tokens, lineEnd
}

// alignToEscapes moves each bound of match that is inside an escape sequence to the end of that sequence.
func alignToEscapes(data []byte, match span) span {
	return span{skipEscape(data, match.start), skipEscape(data, match.end)}
}

const unicodeEscapeLength = len(`\u0000`)

// skipEscape returns the end of the JSON escape sequence that index is inside, or index if there is none.
func skipEscape(data []byte, index int) int {
	windowStart := max(0, index-unicodeEscapeLength+1)
	start := windowStart + bytes.LastIndexByte(data[windowStart:index], '\\')
	if start < windowStart || start+1 >= len(data) {
		return index
	}
	preceding := data[max(0, start-contextBytes):start]
	if backslashCount := len(preceding) - len(bytes.TrimRight(preceding, `\`)); backslashCount%2 == 1 {
		return index
	}
	switch c := data[start+1]; {
	case c == 'u':
		return min(start+unicodeEscapeLength, len(data))
	case strings.IndexByte(`"\/bfnrt`, c) >= 0:
		return max(index, start+2)
	}
	return index
}
