// Package mergestate adds to listings the merges that a user made with git, which the database
// does not have until convoy-merge takes their threads.
package mergestate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/store"
)

// maxClockSkew is how far the clock that dated a commit may be behind the database's.
const maxClockSkew = time.Hour

// IsUnmerged reports whether thread has succeeded with changes that are not known to be merged.
func IsUnmerged(thread *store.Thread) bool {
	return thread.Outcome == record.Succeeded && thread.Branch != "" && thread.MergedInto == "" && !thread.HasNoChanges()
}

// MarkManualMerges sets MergedInto in each of threads whose target branch has its work, in a repository on this host.
func MarkManualMerges(ctx context.Context, threads []*store.Thread) {
	type target struct{ repository, branch string }
	threadsByTarget := map[target][]*store.Thread{}
	host := supervise.GetHostName()
	for _, thread := range threads {
		if IsUnmerged(thread) && thread.Host == host {
			key := target{cmp.Or(thread.Settings.Repository, thread.Settings.Cwd), policy.GetMergeTarget(thread.Settings)}
			threadsByTarget[key] = append(threadsByTarget[key], thread)
		}
	}
	for key, group := range threadsByTarget {
		markThreadsMergedInto(ctx, key.branch, group)
	}
}

// markThreadsMergedInto is MarkManualMerges for threads that have the same repository, and the target branch onto.
func markThreadsMergedInto(ctx context.Context, onto string, threads []*store.Thread) {
	batch := &record.MergeBatch{Onto: onto}
	threadByID := map[string]*store.Thread{}
	oldest := threads[0].CreatedAt
	for _, thread := range threads {
		threadByID[thread.ID] = thread
		oldest = min(oldest, thread.CreatedAt)
		batch.Candidates = append(batch.Candidates, record.MergeCandidate{
			ThreadID: thread.ID, Name: thread.Thread, Branch: thread.Branch, Base: thread.Base, Commit: thread.Commit,
		})
	}
	// If the repository or the branch cannot be read, the listing shows what the database has.
	mergedIDs, _ := worktree.FindMergedCandidates(ctx, threads[0].Settings.Cwd, batch, oldest.Time().Add(-maxClockSkew))
	for _, id := range mergedIDs {
		threadByID[id].MergedInto = onto
	}
}

// SearchThreads is db.SearchThreads, except that filter.Merge also counts a user's merges. Without filter.Merge, it runs no git.
func SearchThreads(ctx context.Context, db *store.DB, filter store.Filter, text string) ([]*store.Thread, error) {
	if filter.Merge == "" {
		return db.SearchThreads(ctx, filter, text)
	}
	unmergedFilter := filter
	unmergedFilter.Merge, unmergedFilter.Last = store.Unmerged, 0
	threads, err := db.SearchThreads(ctx, unmergedFilter, text)
	if err != nil {
		return nil, err
	}
	MarkManualMerges(ctx, threads)
	selectsMerged := filter.Merge == store.Merged
	threads = slices.DeleteFunc(threads, func(thread *store.Thread) bool { return (thread.MergedInto != "") != selectsMerged })
	if selectsMerged {
		stored, err := db.SearchThreads(ctx, filter, text)
		if err != nil {
			return nil, err
		}
		threads = append(stored, threads...)
		slices.SortStableFunc(threads, func(a, b *store.Thread) int { return cmp.Compare(a.ID, b.ID) })
		threads = slices.CompactFunc(threads, func(a, b *store.Thread) bool { return a.ID == b.ID }) // one may be merged between the queries
	}
	if filter.Last > 0 {
		threads = threads[max(0, len(threads)-filter.Last):]
	}
	return threads, nil
}
