package transcript

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/record"
)

func TestTextOutputIsIndependentOfDeltaBoundaries(t *testing.T) {
	const text = "one \x1b[31mtwo\x1b]0;title\x1b\\\n\nthree\x1b(B!"
	const expected = "one two\n\nthree!\n"
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		renderer := NewTextRenderer(&out, Style{})
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "n")
			addTextEvent(t, renderer.Add, record.KindTextDelta, "R", rest[:n])
			rest = rest[n:]
		}
		addTextEvent(t, renderer.Add, record.KindText, "R", text)
		if err := renderer.Close(); err != nil || out.String() != expected {
			t.Fatalf("expected %q, actual %q and error %v", expected, &out, err)
		}
	})
}
