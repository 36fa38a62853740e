package textutil

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestTruncationDoesNotSplitCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		maxBytes := rapid.IntRange(0, len(text)).Draw(t, "maxBytes")
		prefix := TruncateUTF8(text, maxBytes)
		suffix := TailUTF8(text, maxBytes)
		minBytes := maxBytes - utf8.UTFMax + 1
		for _, actual := range []string{prefix, suffix} {
			if !utf8.ValidString(actual) || len(actual) > maxBytes || len(actual) < minBytes {
				t.Fatalf("expected %d to %d bytes of valid UTF-8, actual %q", minBytes, maxBytes, actual)
			}
		}
		if !strings.HasPrefix(text, prefix) || !strings.HasSuffix(text, suffix) {
			t.Fatalf("expected a prefix and a suffix of %q, actual %q and %q", text, prefix, suffix)
		}
		if actual := CompleteUTF8Length([]byte(text[:maxBytes])); actual != len(prefix) {
			t.Fatalf("CompleteUTF8Length: expected %d, actual %d", len(prefix), actual)
		}
	})
}

func TestStripControlCharacters(t *testing.T) {
	const expected = "abc\n\td"
	if actual := StripControlCharacters("a\x1b[31mb\x1b]0;title\ac\r\n\td\u202e\u009b"); actual != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
	rapid.Check(t, func(t *rapid.T) {
		input := rapid.SliceOf(rapid.SampledFrom([]byte("\x1b[]m\a\\\x00\x9b\xc2a\r"))).Draw(t, "input")
		actual := StripControlCharacters(string(input))
		if !utf8.ValidString(actual) || strings.ContainsFunc(actual, unicode.IsControl) {
			t.Fatalf("expected valid UTF-8 without control characters, actual %q", actual)
		}
	})
}

func TestFormatOneLine(t *testing.T) {
	for input, expected := range map[string]string{
		" a\n\t\x1b[1mb ":                   "a b",
		"abcde":                             "abcde",
		"abcdef":                            "abcde…",
		"日本語":                               "日…",
		"a" + strings.Repeat(" ", 40) + "b": "a…",
	} {
		if actual := FormatOneLine(input, 5); actual != expected {
			t.Errorf("%q: expected %q, actual %q", input, expected, actual)
		}
	}
}

func TestJoinNonEmpty(t *testing.T) {
	if actual, expected := JoinNonEmpty(", ", "", "a", "", "b", ""), "a, b"; actual != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}

func TestQuoteShellWordRoundTripsThroughShell(t *testing.T) {
	for _, expected := range []string{"", "it's", "$HOME `true` \"*\" \\\n"} {
		actual, err := exec.Command("sh", "-c", "printf %s "+QuoteShellWord(expected)).Output()
		if err != nil || string(actual) != expected {
			t.Errorf("expected %q, actual %q with error %v", expected, actual, err)
		}
	}
}

func TestNormalizeTextFile(t *testing.T) {
	if actual, expected := NormalizeTextFile("\ufeffa\r\nb\rc\n"), "a\nb\rc\n"; actual != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}
