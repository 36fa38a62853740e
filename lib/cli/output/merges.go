package output

import (
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// PrintMerges prints merges. The table never truncates a reason.
func PrintMerges(format Format, merges []*record.Merge) error {
	formatRow := func(merge *record.Merge) []string {
		result := merge.Result
		if merge.DryRun && result == record.MergeMerged {
			result = "mergeable"
		}
		return []string{merge.Thread, result, merge.Onto, merge.Commit[:min(len(merge.Commit), 7)], textutil.FormatOneLine(merge.Why, maxLineLength)}
	}
	if !format.IsHumanReadable() {
		return printRecords(merges)
	}
	table := newTable("THREAD RESULT ONTO COMMIT WHY")
	for _, merge := range merges {
		table.AddWrappedRow(formatRow(merge)...)
	}
	return table.Flush()
}
