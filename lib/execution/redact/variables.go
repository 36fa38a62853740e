package redact

// This file decides which variables hold secrets, and in which encodings they can be printed.

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// minSecretLength is the number of characters below which a value is too likely to occur by chance.
const minSecretLength = 12

var secretWords = []string{
	"KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PWD", "PASSPHRASE", "CREDENTIAL", "PAT",
	"APIKEY", "AUTHTOKEN", "PGPASSWORD", "PGSSLPASSWORD",
}

// splitWords splits name at each character that is not a letter, and where camel case begins a word.
func splitWords(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, c := range name {
		if unicode.IsLower(previous) && unicode.IsUpper(c) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToUpper(c))
		previous = c
	}
	return strings.FieldsFunc(spaced.String(), func(c rune) bool { return !unicode.IsLetter(c) })
}

func isSecretName(name string) bool {
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") { // the name of a git setting
		return false
	}
	return slices.ContainsFunc(splitWords(name), func(word string) bool {
		return slices.Contains(secretWords, word) || slices.Contains(secretWords, strings.TrimSuffix(word, "S"))
	})
}

func isSecretValue(value string) bool {
	isNumeric := strings.Trim(value, "0123456789+-.,[] ") == ""
	return utf8.RuneCountInString(value) >= minSecretLength && !isNumeric && !isPath(value)
}

// isPath reports whether value has the form of a file's path. A base64 key can begin with a slash too.
func isPath(value string) bool {
	first, _, hasSlash := strings.Cut(strings.TrimPrefix(value, "/"), "/")
	if !strings.HasPrefix(value, "/") {
		return hasSlash && relativePathPattern().MatchString(value)
	}
	if len(value) < 32 || strings.ContainsAny(value, "._- ") || strings.ToLower(value) == value {
		return true
	}
	_, err := os.Stat("/" + first)
	return err == nil
}

var relativePathPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(~|\.\.?)/|^[\w./-]+\.[a-z][a-z0-9]{1,4}$`)
})

// listSecretTexts returns the parts of value that are redacted: all of it, and each of its lines that is
// a single long word, because tools print the lines of a private key with prefixes.
func listSecretTexts(value string) []string {
	// A final backslash is left in the output, where it may begin an escape sequence.
	value = strings.TrimRight(strings.TrimSpace(value), `\`)
	if !isSecretValue(value) {
		return nil
	}
	texts := []string{value}
	if !strings.Contains(value, "\n") {
		return texts
	}
	texts = append(texts, strings.ReplaceAll(value, "\n", "\r\n")) // as a terminal prints it
	for line := range strings.Lines(value) {
		line = strings.TrimRight(strings.TrimSpace(line), `\`)
		if !strings.Contains(line, " ") && isSecretValue(line) {
			texts = append(texts, line)
		}
	}
	return texts
}

// A jsonDialect lists the optional escape sequences that a JSON encoder uses.
type jsonDialect struct{ escapesHTML, escapesNonASCII, escapesSlash bool }

var jsonDialects = []jsonDialect{
	{},                      // JavaScript, Rust and jq
	{escapesHTML: true},     // Go
	{escapesNonASCII: true}, // Python
	{escapesNonASCII: true, escapesSlash: true}, // PHP
}

// escapeText returns text as the content of a JSON string.
func (d jsonDialect) escapeText(text string) string {
	var out []byte
	for _, c := range text {
		switch index := strings.IndexRune("\"\\\b\f\n\r\t", c); {
		case index >= 0:
			out = append(out, '\\', `"\bfnrt`[index])
		case c == '/' && d.escapesSlash:
			out = append(out, `\/`...)
		case c < ' ', d.escapesHTML && strings.ContainsRune("<>&", c), d.escapesNonASCII && c > unicode.MaxASCII:
			for _, unit := range utf16.AppendRune(nil, c) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		default:
			out = utf8.AppendRune(out, c)
		}
	}
	return string(out)
}

// maxJSONDepth is how often JSON can be nested in strings: a program's, in a tool's result, in an agent's line.
const maxJSONDepth = 3

// listEncodings returns text and its escaped forms, possibly with duplicates.
func listEncodings(text string) []string {
	encodings := []string{text}
	for _, dialect := range jsonDialects {
		escaped := dialect.escapeText(text)
		for range maxJSONDepth {
			encodings = append(encodings, escaped)
			escaped = jsonDialect{}.escapeText(escaped)
		}
	}
	return encodings
}
