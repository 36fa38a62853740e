package policy

// This file builds the batch of a merge run.

import (
	"cmp"
	"reflect"
	"slices"

	"convoy/lib/record"
)

// A MergeSource is a thread to merge, with the settings and environment of its last message.
type MergeSource struct {
	record.MergeCandidate
	Settings record.Settings
	Env      map[string]string
}

// BuildMergeBatch orders sources, prerequisites first and otherwise oldest first, and collects their distinct checks.
func BuildMergeBatch(options record.MergeOptions, sources []MergeSource) *record.MergeBatch {
	batch := &record.MergeBatch{MergeOptions: options, Candidates: []record.MergeCandidate{}}
	remaining := make(map[string]MergeSource, len(sources))
	for _, source := range sources {
		remaining[source.Name] = source
	}
	var addCandidate func(name string)
	addCandidate = func(name string) {
		source, found := remaining[name]
		if !found {
			return
		}
		delete(remaining, name)
		for _, prerequisite := range source.Prerequisites {
			addCandidate(prerequisite)
		}
		source.CheckIndexes = addMergeCheck(batch, source)
		batch.Candidates = append(batch.Candidates, source.MergeCandidate)
	}
	compareAge := func(a, b MergeSource) int { return cmp.Compare(a.ThreadID, b.ThreadID) }
	for _, source := range slices.SortedFunc(slices.Values(sources), compareAge) {
		addCandidate(source.Name)
	}
	needsSandbox := slices.ContainsFunc(sources, func(source MergeSource) bool { return source.Settings.Sandbox })
	for index := range batch.Checks {
		batch.Checks[index].Sandbox = needsSandbox
	}
	return batch
}

// addMergeCheck adds the check of source to batch unless an equal one is there, and returns the candidate's CheckIndexes.
func addMergeCheck(batch *record.MergeBatch, source MergeSource) []int {
	check := record.MergeCheck{
		Command:   cmp.Or(batch.Check, source.Settings.Check),
		Setup:     source.Settings.Setup,
		Lock:      source.Settings.CheckLock,
		Cwd:       source.Settings.Cwd,
		TimeoutMs: source.Settings.TimeoutMs,

		SandboxRead:  source.Settings.SandboxRead,
		SandboxWrite: source.Settings.SandboxWrite,
	}
	if check.Command == "" {
		return nil
	}
	if len(source.Env) > 0 {
		check.Env = source.Env
	}
	index := slices.IndexFunc(batch.Checks, func(other record.MergeCheck) bool {
		other.TimeoutMs = check.TimeoutMs // a different timeout does not justify another run
		return reflect.DeepEqual(other, check)
	})
	if index < 0 {
		index = len(batch.Checks)
		batch.Checks = append(batch.Checks, check)
	}
	return []int{index}
}
