package worktree

// This file handles a base that is a merge of Convoy's own, and not a commit of any branch. Such a
// base has conflict markers where its parents conflict.

import (
	"bytes"
	"slices"
	"strings"
)

// mergeIntoBase makes the base the merge of parents, which are the old base and upstream commits.
// If tip does not descend from the old base, it was rebased, with or without that base's changes.
// The base then becomes the upstream commit alone if tip differs from that in fewer files.
func (t *Tree) mergeIntoBase(parents []string, tip string, isRebased bool) (err error) {
	base := parents[0]
	for _, parent := range parents[1:] {
		if base, _, err = t.createMerge(base, parent); isExitError(err) { // git is older than 2.38
			return nil
		} else if err != nil {
			return err
		}
	}
	if isRebased {
		upstream := parents[len(parents)-1]
		pathsFromMerge, err := t.listDifferingPaths(base, tip)
		if err != nil {
			return err
		}
		pathsFromUpstream, err := t.listDifferingPaths(upstream, tip)
		if err != nil {
			return err
		}
		if len(pathsFromUpstream) < len(pathsFromMerge) {
			base = upstream
		}
	}
	if _, err := t.worktreeGit().runCommand("update-ref", t.baseRef(), base); err != nil {
		return err
	}
	t.StartCommit, t.BaseCommit = t.getStartCommit(), base
	return t.saveState()
}

// listOwnMergeConflicts returns the files of revision that have the markers of one of Convoy's own
// merges. Those label each side with a commit hash, which a test fixture is unlikely to quote.
func (t *Tree) listOwnMergeConflicts(revision string) (paths []string, err error) {
	stdout, err := t.worktreeGit().runQuery("grep", "--no-color", "-l", "-z", "-E", `^(<{7,}|>{7,}) [0-9a-f]{40}`, revision, "--")
	for _, match := range splitPaths(stdout) {
		paths = append(paths, strings.TrimPrefix(match, revision+":"))
	}
	return paths, err
}

// resolveBaseConflicts replaces each conflicted file of the base with one side of its conflicts,
// because a test or a manifest with markers can be neither run nor parsed.
func (t *Tree) resolveBaseConflicts(base, branch *snapshot) error {
	if t.StartCommit == "" {
		return nil
	}
	paths, err := t.listOwnMergeConflicts(t.BaseCommit)
	if err != nil {
		return err
	}
	for _, path := range paths {
		entry := base.loadEntries()[path]
		if entry == branch.loadEntries()[path] { // the markers are the file's intended content
			continue
		}
		git := t.worktreeGit()
		git.stdin = selectConflictSide(append(base.ReadFile(path), '\n'), branch.ReadFile(path))
		if entry.hash, err = git.runCommand("hash-object", "-w", "--stdin"); err != nil {
			return err
		}
		base.entries[path] = entry
	}
	return nil
}

// selectConflictSide returns the side of conflicted from which resolution omits more lines. That
// is the side whose tests resolution may have weakened.
func selectConflictSide(conflicted, resolution []byte) []byte {
	resolutionLines := map[string]bool{}
	for line := range bytes.Lines(resolution) {
		resolutionLines[string(bytes.TrimSpace(line))] = true
	}
	countOmittedLines := func(side []byte) (lineCount int) {
		for line := range bytes.Lines(side) {
			if !resolutionLines[string(bytes.TrimSpace(line))] {
				lineCount++
			}
		}
		return lineCount
	}
	ours, theirs := extractConflictSide(conflicted, '<'), extractConflictSide(conflicted, '=')
	if countOmittedLines(theirs) > countOmittedLines(ours) {
		return theirs
	}
	return ours
}

// extractConflictSide replaces each conflict in content with its section that begins with sectionMarker.
func extractConflictSide(content []byte, sectionMarker byte) (side []byte) {
	var openSections []byte // the last marker of each open conflict; conflicts can be nested
	for line := range bytes.Lines(content) {
		switch marker := parseMarker(line); {
		case marker == '<':
			openSections = append(openSections, marker)
		case marker == 0 || len(openSections) == 0:
			if !slices.ContainsFunc(openSections, func(section byte) bool { return section != sectionMarker }) {
				side = append(side, line...)
			}
		case marker == '>':
			openSections = openSections[:len(openSections)-1]
		default:
			openSections[len(openSections)-1] = marker
		}
	}
	return side
}
