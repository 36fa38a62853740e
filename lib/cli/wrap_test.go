package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"
	"pgregory.net/rapid"
)

func TestWrapTextKeepsACommandOnOneLine(t *testing.T) {
	expected := []string{"asks: edit;", "convoy-answer ID allow"}
	if actual := WrapText("asks: edit; convoy-answer ID allow", 30); !slices.Equal(actual, expected) {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}

func TestWrapTextFitsAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("abc日; "))).Draw(t, "text")
		width := rapid.IntRange(2, 30).Draw(t, "width")
		lines := WrapText(text, width)
		isTooWide := slices.ContainsFunc(lines, func(line string) bool { return runewidth.StringWidth(line) > width })
		if isTooWide || strings.ReplaceAll(strings.Join(lines, ""), " ", "") != strings.ReplaceAll(text, " ", "") {
			t.Fatalf("expected all of %q in %d columns, actual %q", text, width, lines)
		}
	})
}
