package adapter

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// maxDiffLines is the largest number of lines, in both texts together, that is searched for
// individual edits. The search limits its own depth, but on repetitive text it can still
// compare each line about 100 times, and a Reader must not delay its run.
const maxDiffLines = 200_000

// FormatUnifiedDiff returns the difference between two versions of the file at path, in
// unified format with three lines of context. Equal texts give only the file header.
//
// The running time is linear in the size of the input. In exchange, the diff is correct but
// not minimal if more than about 100 lines changed, or if the region from the first change
// to the last exceeds maxDiffLines.
func FormatUnifiedDiff(path, before, after string) string {
	diff, err := udiff.ToUnified(path, path, before, computeEdits(before, after), udiff.DefaultContextLines)
	if err != nil || diff == "" { // err is for overlapping edits, which computeEdits does not return.
		return "--- " + path + "\n+++ " + path + "\n"
	}
	// Agents often pass a fragment of a file, for which this marker would be false.
	return strings.ReplaceAll(diff, "\n\\ No newline at end of file\n", "\n")
}

// computeEdits returns the line edits that turn before into after.
func computeEdits(before, after string) []udiff.Edit {
	prefixLength := measureCommonPrefix(before, after)
	before, after = before[prefixLength:], after[prefixLength:]
	suffixLength := measureCommonSuffix(before, after)
	before, after = before[:len(before)-suffixLength], after[:len(after)-suffixLength]

	if strings.Count(before, "\n")+strings.Count(after, "\n") > maxDiffLines {
		return []udiff.Edit{{Start: prefixLength, End: prefixLength + len(before), New: after}}
	}
	edits := udiff.Lines(before, after)
	for i := range edits {
		edits[i].Start += prefixLength
		edits[i].End += prefixLength
	}
	return edits
}

// measureCommonPrefix returns the length in bytes of the whole lines that begin both a and b.
func measureCommonPrefix(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return strings.LastIndexByte(a[:length], '\n') + 1
}

// measureCommonSuffix returns the length in bytes of the text that ends both a and b, from
// just after a newline that they also have in common.
func measureCommonSuffix(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[len(a)-1-length] == b[len(b)-1-length] {
		length++
	}
	_, wholeLines, _ := strings.Cut(a[len(a)-length:], "\n")
	return len(wholeLines)
}
