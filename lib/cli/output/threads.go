package output

import (
	"cmp"
	"fmt"
	"slices"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/lib/transcript"
)

// StateMerged is shown as the state of a thread that has succeeded and is merged.
const StateMerged = "merged"

// FormatThreadState returns the state of thread or, if it is idle, the outcome of its last work.
func FormatThreadState(thread *store.Thread) string {
	switch {
	case thread.Outcome == record.Succeeded && thread.MergedInto != "":
		return StateMerged
	case thread.State == record.StateIdle:
		return cmp.Or(thread.Outcome, thread.State)
	}
	return thread.State
}

// PrintThreads prints threads. The table never truncates the reason why a thread is dead, waiting or asking.
func PrintThreads(format Format, threads []*store.Thread) error {
	if !format.IsHumanReadable() {
		return printRecords(threads)
	}
	table := newTable("THREAD STATE RUNTIME CHANGES TOKENS COST AGE SUMMARY", "TOKENS", "RUNTIME", "AGE", "COST")
	for _, thread := range threads {
		if thread.Action != nil || thread.State == record.StateWaiting {
			table.AddWrappedRow(formatThreadRow(thread)...)
		} else {
			table.AddRow(formatThreadRow(thread)...)
		}
	}
	return table.Flush()
}

func formatThreadRow(thread *store.Thread) []string {
	return []string{
		thread.Thread,
		FormatThreadState(thread),
		thread.Runtime,
		FormatChanges(thread.Changes),
		transcript.FormatTokens(thread.Usage.TotalTokens()),
		transcript.FormatUsageCost(thread.Usage),
		FormatAge(thread.At),
		cmp.Or(thread.Match, formatThreadSummary(thread)),
	}
}

// formatThreadSummary returns the answer of a thread that has succeeded, and otherwise the reason for its state.
func formatThreadSummary(thread *store.Thread) string {
	switch {
	case thread.AskingSince != 0:
		return "needs you since " + FormatClockTime(thread.AskingSince) + "; " + thread.Why
	case FormatThreadState(thread) == record.Succeeded && policy.DescribeMergeRejection(thread.Merge) != "":
		return thread.Merge.Why
	case thread.Outcome == record.Succeeded && (thread.Why == "" || thread.Why == record.NoChangesText):
		return cmp.Or(thread.Answer, "“"+thread.Title+"”")
	}
	return thread.Why
}

// FormatChanges returns a text such as "3 files +10 -2", or "" if changes is nil.
func FormatChanges(changes *record.Changes) string {
	switch {
	case changes == nil:
		return ""
	case changes.Files == 0:
		return record.NoChangesText
	}
	return fmt.Sprintf("%s +%d -%d", textutil.FormatCount(changes.Files, "file"), changes.Insertions, changes.Deletions)
}

// FormatTotals returns the number of threads in each state, followed by their total usage.
func FormatTotals(threads []*store.Thread) string {
	countByState := map[string]int{}
	var usage record.Usage
	for _, thread := range threads {
		countByState[FormatThreadState(thread)]++
		usage = usage.Add(thread.Usage)
	}
	return textutil.JoinNonEmpty("; ", FormatStateCounts(countByState), FormatUsage(usage))
}

// FormatStateCounts returns a text such as "2 succeeded, 1 dead". The keys of countByState are results of FormatThreadState.
func FormatStateCounts(countByState map[string]int) string {
	var counts []string
	for _, state := range slices.Concat([]string{StateMerged, record.Succeeded, record.Failed, record.Cancelled}, record.ThreadStates) {
		if countByState[state] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", countByState[state], state))
		}
	}
	return textutil.JoinNonEmpty(", ", counts...)
}
