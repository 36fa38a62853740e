package textutil

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// FormatCount returns count followed by noun, to which it adds an "s" unless count is 1.
func FormatCount(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// EscapeControlCharacters is like StripControlCharacters, but hides nothing: it shows control
// characters as ^[ or <U+202E>, and bytes that are not UTF-8 as <FF>.
func EscapeControlCharacters(s string) string {
	var escaped strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&escaped, "<%02X>", s[0])
		case r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r):
			escaped.WriteString(s[:size])
		case r < utf8.RuneSelf:
			fmt.Fprintf(&escaped, "^%c", r^0x40)
		default:
			fmt.Fprintf(&escaped, "<%U>", r)
		}
		s = s[size:]
	}
	return escaped.String()
}

// QuoteShellWordIfNeeded is like QuoteShellWord, but returns text itself if no shell would interpret it.
func QuoteShellWordIfNeeded(text string) string {
	isSpecial := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:,+@=", r)
	}
	if text == "" || text[0] == '=' || strings.ContainsFunc(text, isSpecial) {
		return QuoteShellWord(text)
	}
	return text
}
