package worktree

// This file detects, outside a merge run, the branches that a user has merged. It changes no ref and no file.

import (
	"context"
	"fmt"
	"strings"
	"time"

	"convoy/lib/record"
)

// maxComparedCommits limits the commits of the target that are examined for squashes and cherry-picks.
const maxComparedCommits = 1000

// FindMergedCandidates returns the thread IDs of the candidates that batch.Onto already contains, in the repository of dir.
// No squash or cherry-pick is older than since. It starts at most 7 git processes, and more only to confirm one of those.
func FindMergedCandidates(ctx context.Context, dir string, batch *record.MergeBatch, since time.Time) (threadIDs []string, err error) {
	source, err := OpenSource(ctx, dir)
	if err != nil {
		return nil, err
	}
	tree := &Tree{runner: source.git.runner, source: source}
	tree.CommonDir = source.CommonDir
	m := &Merger{Tree: tree, batch: batch}
	target, err := m.ReadTarget()
	if err != nil {
		return nil, err
	}
	var remaining []record.MergeCandidate
	for _, candidate := range batch.Candidates {
		switch {
		case m.treeHashes[candidate.Commit] == "": // the repository no longer has the commit
		case !m.unmerged[candidate.Commit]:
			threadIDs = append(threadIDs, candidate.ThreadID)
		case candidate.Base != "":
			remaining = append(remaining, candidate)
		}
	}
	matches, err := m.matchDiffStats(target, remaining, since)
	if err != nil {
		return threadIDs, err
	}
	for _, candidate := range matches {
		attempt, err := m.MergeCandidate(target, &candidate)
		if err != nil {
			return threadIDs, err
		}
		if attempt.Commit == target {
			threadIDs = append(threadIDs, candidate.ThreadID)
		}
	}
	return threadIDs, nil
}

// matchDiffStats returns the candidates whose last commit or whole change has the same paths and
// line counts as a commit that target has received after since.
func (m *Merger) matchDiffStats(target string, candidates []record.MergeCandidate, since time.Time) (matches []record.MergeCandidate, err error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	stdout, err := m.repositoryGit().runCommand("rev-list", "--no-merges",
		fmt.Sprintf("--max-count=%d", maxComparedCommits), fmt.Sprintf("--max-age=%d", since.Unix()), target, "--")
	if err != nil || stdout == "" {
		return nil, err
	}
	lines := strings.Fields(stdout)
	targetCommitCount := len(lines)
	for _, candidate := range candidates {
		lines = append(lines, candidate.Commit, candidate.Commit+" "+candidate.Base) // the second line replaces the commit's parents
	}
	stdout, err = m.runWithLines(lines, "diff-tree", "--stdin", "--always", "-r", "--numstat", "--format=%x00")
	if err != nil {
		return nil, err
	}
	stats := strings.Split(stdout, "\x00")[1:]
	if len(stats) != len(lines) {
		return nil, fmt.Errorf("git diff-tree printed %d entries for %d commits", len(stats), len(lines))
	}
	targetStats := map[string]bool{}
	for _, stat := range stats[:targetCommitCount] {
		targetStats[strings.TrimSpace(stat)] = true
	}
	for index, candidate := range candidates {
		pair := stats[targetCommitCount+2*index:]
		if targetStats[strings.TrimSpace(pair[0])] || targetStats[strings.TrimSpace(pair[1])] {
			matches = append(matches, candidate)
		}
	}
	return matches, nil
}
