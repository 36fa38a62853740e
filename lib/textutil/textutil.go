// Package textutil truncates, sanitizes and quotes text.
package textutil

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// TruncateUTF8 returns the longest prefix of s that has at most maxBytes bytes and does not split a character.
func TruncateUTF8(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	end := maxBytes
	for end > 0 && maxBytes-end < utf8.UTFMax && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}

// TailUTF8 returns the longest suffix of s that has at most maxBytes bytes and does not split a character.
func TailUTF8(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	s = s[len(s)-maxBytes:]
	for skip := 1; s != "" && skip < utf8.UTFMax && !utf8.RuneStart(s[0]); skip++ {
		s = s[1:]
	}
	return s
}

// CompleteUTF8Length returns the length of b without any incomplete character at its end.
// A caller that splits a stream into chunks keeps the remaining bytes for the next chunk.
func CompleteUTF8Length(b []byte) int {
	for i := len(b) - 1; i >= 0 && i > len(b)-utf8.UTFMax; i-- {
		if utf8.RuneStart(b[i]) {
			if !utf8.FullRune(b[i:]) {
				return i
			}
			break
		}
	}
	return len(b)
}

// getEscapeRegexp returns a regexp for terminal escapes: CSI sequences, control strings such as OSC, and short escapes.
var getEscapeRegexp = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])`)
})

// StripControlCharacters makes s safe to show on a terminal. It removes escape sequences,
// control characters other than newline and tab, and bidirectional text controls.
func StripControlCharacters(s string) string {
	if strings.IndexByte(s, 0x1b) >= 0 {
		s = getEscapeRegexp().ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		// The bidirectional controls below U+202A are marks, which do not reorder a span of text.
		reordersText := r > 0x2029 && unicode.Is(unicode.Bidi_Control, r)
		if reordersText || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

// FormatOneLine returns s as one printable line of at most maxBytes bytes, plus "…" if it was truncated.
func FormatOneLine(s string, maxBytes int) string {
	maxInputBytes := 8 * maxBytes // bounds the work on a long s, and allows for the bytes that are removed
	line := strings.Join(strings.Fields(StripControlCharacters(TruncateUTF8(s, maxInputBytes))), " ")
	if len(line) > maxBytes || len(s) > maxInputBytes {
		return TruncateUTF8(line, maxBytes) + "…"
	}
	return line
}

// JoinNonEmpty joins the parts that are not empty.
func JoinNonEmpty(separator string, parts ...string) (text string) {
	for _, part := range parts {
		if text != "" && part != "" {
			text += separator
		}
		text += part
	}
	return text
}

// QuoteShellWord quotes text so that a POSIX shell reads it as one literal word.
func QuoteShellWord(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// NormalizeTextFile removes what an editor adds to a prompt or script: a BOM, and the CR of each CRLF.
func NormalizeTextFile(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}
