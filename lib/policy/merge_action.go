package policy

// This file decides what a user must do to merge the branch of a thread that has succeeded.

import (
	"strings"

	"convoy/lib/record"
)

// DescribeMergeRejection returns why the last merge left a branch out for its content, or "". lastMerge may be nil.
func DescribeMergeRejection(lastMerge *record.Merge) string {
	switch {
	case lastMerge == nil, lastMerge.Result == record.MergeMerged:
		return ""
	case lastMerge.Result == record.MergeSkipped && !strings.HasSuffix(lastMerge.Why, unverifiedBranchSuffix):
		return ""
	}
	return lastMerge.Why
}

// NewMergeAction returns the action for the unmerged thread called name. lastMerge may be nil.
func NewMergeAction(name string, settings record.Settings, lastMerge *record.Merge) *Action {
	merge := newCommand("convoy-merge", name)
	why := DescribeMergeRejection(lastMerge)
	if why == "" {
		return &Action{Type: ActionMerge, Summary: "ready to merge", Commands: []Command{merge}}
	}
	if lastMerge.Onto != GetMergeTarget(settings) {
		merge.Flags = append(merge.Flags, "--onto="+lastMerge.Onto)
	}
	merge.Flags = append(merge.Flags, "--resolve")
	if settings.Runtime == record.ShellRuntime && lastMerge.Result != record.MergeSkipped {
		why += "; a script cannot resolve that, so first commit a fix to its branch"
	}
	return &Action{Type: ActionMerge, Summary: why, Commands: []Command{merge}}
}
