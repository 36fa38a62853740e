// Package report summarizes threads: what needs a user, the result of each thread, and the totals.
package report

import (
	"cmp"
	"context"
	"slices"

	"convoy/lib/cli/output"
	"convoy/lib/policy"
	"convoy/lib/queue/mergestate"
	"convoy/lib/record"
	"convoy/lib/store"
)

// Kinds of a report's records.
const (
	KindAction = "report-action"
	KindThread = "report-thread"
	KindTotals = "report-totals"
)

// Options select the threads of a report.
type Options struct {
	Filters      []store.Filter // a thread must match one of them; their Since is ignored
	Since        record.Time    // an older thread is omitted, unless it is unfinished and needs a user
	CommandFlags []string       // the flags with which commands reach the database
}

// A Report is the content of every format.
type Report struct {
	Actions []*Action // the most urgent first
	Threads []*Thread // the oldest first
	Totals  Totals
}

// A Thread is the result of one thread.
type Thread struct {
	record.Head
	Result     string          `json:"result"`
	Why        string          `json:"why,omitempty"`
	Title      string          `json:"title,omitempty"`
	Branch     string          `json:"branch,omitempty"`
	Changes    *record.Changes `json:"changes,omitempty"`
	Protected  []string        `json:"protectedFiles,omitempty"`
	Check      string          `json:"check,omitempty"`
	BaseCheck  string          `json:"baseCheck,omitempty"`
	Review     string          `json:"review,omitempty"`
	MergedInto string          `json:"mergedInto,omitempty"`
	Answer     string          `json:"answer,omitempty"`
	Usage      record.Usage    `json:"usage"`

	hasAction bool // an action already gives its Why
}

// Totals sum up the threads of a report.
type Totals struct {
	record.Head
	ThreadCount int            `json:"threads"`
	Results     map[string]int `json:"results"` // the number of threads with each result
	Changes     record.Changes `json:"changes"`
	Usage       record.Usage   `json:"usage"`
}

// Load reads the report from db, with a fixed number of queries for each filter.
func Load(ctx context.Context, db *store.DB, options Options) (*Report, error) {
	threads := map[string]*store.Thread{}
	verdicts := map[string]store.CheckVerdicts{}
	var selected []*store.Thread
	addThreads := func(filter store.Filter, needsAction bool) error {
		matches, err := db.ListThreads(ctx, filter)
		if err != nil || len(matches) == 0 {
			return err
		}
		matchVerdicts, err := db.ListCheckVerdicts(ctx, filter)
		for _, thread := range matches {
			if threads[thread.ID] == nil && (!needsAction || thread.Action != nil) {
				threads[thread.ID] = thread
				verdicts[thread.ID] = matchVerdicts[thread.ID]
				selected = append(selected, thread)
			}
		}
		return err
	}
	for _, filter := range options.Filters {
		filter.Since = options.Since
		err := addThreads(filter, false)
		if err == nil && options.Since != 0 {
			filter.Since, filter.Unfinished = 0, true
			err = addThreads(filter, true)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(selected, func(a, b *store.Thread) int { return cmp.Compare(a.ID, b.ID) })
	mergestate.MarkManualMerges(ctx, selected)
	return buildReport(selected, verdicts, options.CommandFlags), nil
}

func buildReport(threads []*store.Thread, verdicts map[string]store.CheckVerdicts, commandFlags []string) *Report {
	report := &Report{
		Actions: listActions(threads, commandFlags),
		Totals:  Totals{Kind: KindTotals, ThreadCount: len(threads), Results: map[string]int{}},
	}
	totals := &report.Totals
	for _, thread := range threads {
		entry := describeThread(thread, verdicts[thread.ID])
		report.Threads = append(report.Threads, entry)
		totals.Results[entry.Result]++
		totals.Usage = totals.Usage.Add(thread.Usage)
		if changes := thread.Changes; changes != nil {
			totals.Changes.Files += changes.Files
			totals.Changes.Insertions += changes.Insertions
			totals.Changes.Deletions += changes.Deletions
		}
	}
	return report
}

func describeThread(thread *store.Thread, verdicts store.CheckVerdicts) *Thread {
	entry := &Thread{
		Head:       record.Head{Kind: KindThread, Thread: thread.Thread, At: thread.At},
		Result:     output.FormatThreadState(thread),
		Title:      thread.Title,
		Branch:     thread.Branch,
		Changes:    thread.Changes,
		Protected:  thread.ProtectedFiles,
		Check:      verdicts[record.PhaseCheck],
		BaseCheck:  verdicts[record.PhaseBaseCheck],
		Review:     thread.Review,
		MergedInto: thread.MergedInto,
		Answer:     thread.Answer,
		Usage:      thread.Usage,
		hasAction:  thread.Action != nil && thread.Action.Type != policy.ActionWork,
	}
	if thread.Outcome != record.Succeeded {
		entry.Why = thread.Why
	} else if mergestate.IsUnmerged(thread) {
		entry.Why = policy.DescribeMergeRejection(thread.Merge)
		entry.hasAction = true
	}
	return entry
}
