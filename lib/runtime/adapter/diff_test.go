package adapter

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"
)

const diffHeader = "--- file\n+++ file\n"

// generateLines returns lineCount lines, each of which is prefix followed by its line number.
func generateLines(prefix string, lineCount int) string {
	var text strings.Builder
	for i := range lineCount {
		fmt.Fprintf(&text, "%s%d\n", prefix, i+1)
	}
	return text.String()
}

func TestFormatUnifiedDiff(t *testing.T) {
	short := generateLines("", 100)
	long := generateLines("", 2*maxDiffLines)
	twoEdits := strings.NewReplacer("\n10\n", "\nten\nTEN\n", "\n90\n", "\nninety\n")
	twoHunks := "@@ -7,7 +7,8 @@\n 7\n 8\n 9\n-10\n+ten\n+TEN\n 11\n 12\n 13\n" +
		"@@ -87,7 +88,7 @@\n 87\n 88\n 89\n-90\n+ninety\n 91\n 92\n 93\n"
	for _, test := range []struct{ name, before, after, expected string }{
		{"two distant edits", short, twoEdits.Replace(short), twoHunks},
		{"two edits in a long file", long, twoEdits.Replace(long), twoHunks},
		{"new file", "", "a\nb\n", "@@ -0,0 +1,2 @@\n+a\n+b\n"},
		{"deleted file", "a\n", "", "@@ -1 +0,0 @@\n-a\n"},
		{"no final newline", "a\nb", "a\nc", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"},
		{"equal texts", "a\nb", "a\nb", ""},
		{"empty file", "", "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			expected := diffHeader + test.expected
			if actual := FormatUnifiedDiff("file", test.before, test.after); actual != expected {
				t.Errorf("expected:\n%s\nactual:\n%.2000s", expected, actual)
			}
		})
	}
}

func TestEditsReproduceNewText(t *testing.T) {
	fragments := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "\n", "a\n", "é\n", "\xff"}), 0, 400)
	rapid.Check(t, func(t *rapid.T) {
		before := strings.Join(fragments.Draw(t, "before"), "")
		after := strings.Join(fragments.Draw(t, "after"), "")
		actual, err := udiff.Apply(before, computeEdits(before, after))
		if err != nil || actual != after {
			t.Fatalf("expected %q, actual %q (error: %v)", after, actual, err)
		}
	})
}

// A quadratic algorithm would need minutes or hours for each of these inputs.
func TestFormatUnifiedDiffTimeIsBounded(t *testing.T) {
	const timeLimit = 20 * time.Second
	for _, lineCount := range []int{maxDiffLines/2 - 1000, maxDiffLines} {
		identicalLines := strings.Repeat("x\n", lineCount/200)
		for name, texts := range map[string][2]string{
			"all lines differ": {generateLines("a", lineCount), generateLines("b", lineCount)},
			"repetitive lines": {strings.Repeat("a\n"+identicalLines, 200), strings.Repeat(identicalLines+"b\n", 200)},
		} {
			start := time.Now()
			diff := FormatUnifiedDiff("file", texts[0], texts[1])
			elapsed := time.Since(start)
			t.Logf("%s, %d lines: %v", name, lineCount, elapsed)
			if elapsed > timeLimit {
				t.Errorf("%s, %d lines: expected at most %v, actual %v", name, lineCount, timeLimit, elapsed)
			}
			if !strings.Contains(diff, "\n-a") || !strings.Contains(diff, "\n+b") {
				t.Errorf("%s, %d lines: expected lines -a and +b, actual %.200q", name, lineCount, diff)
			}
		}
	}
}
