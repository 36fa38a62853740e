package worktree

// This file makes the patch between two commits, in bounded memory and with one git process.

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"convoy/lib/record"
)

// maxPatchFileCount limits the files that a patch lists.
const maxPatchFileCount = 10_000

// DiffOptions configure Diff.
type DiffOptions struct {
	MaxBytes   int                 // a file that would make the diff longer is omitted
	SkipBinary bool                // binary files are only named, so git apply rejects them
	Redact     func(string) string // removes secrets; may be nil
}

// diffConfig overrides the settings that change the output of diff-tree, which ignores all others.
var diffConfig = []string{
	"-c", "core.attributesFile=" + os.DevNull,
	"-c", "core.bigFileThreshold=512m",
	"-c", "core.quotePath=true",
	"-c", "diff.suppressBlankEmpty=false",
}

// Diff returns the patch from the commit base to commit, both of which are hashes.
func (t *Tree) Diff(base, commit string, options DiffOptions) (*record.Patch, error) {
	collector := &patchCollector{DiffOptions: options, patch: record.Patch{Base: base, Commit: commit}}
	git := t.repositoryGit().withOptions(diffConfig...)
	git.lockScope = "" // diff-tree does not list the worktrees
	git.runner = func(command Command) ([]byte, error) {
		command.Env = slices.DeleteFunc(command.Env, func(pair string) bool { return strings.HasPrefix(pair, "GIT_DIFF_OPTS=") })
		// Without an index, no .gitattributes file can make a text file binary.
		command.Env = append(command.Env, "GIT_INDEX_FILE="+t.Dir+".no-index")
		command.Stdout = collector
		return t.runner(command)
	}
	args := []string{
		"diff-tree", "-r", "-M", "--numstat", "--patch", "--unified=3", "--indent-heuristic",
		"--no-ext-diff", "--no-textconv", "--ignore-submodules=none", "--abbrev=12",
	}
	if !options.SkipBinary {
		args = append(args, "--binary")
	}
	if _, err := git.runCommand(append(args, base, commit, "--")...); err != nil {
		return nil, err
	}
	collector.finishFile()
	return &collector.patch, nil
}

// DiffLocalBranch returns the patch of the branch of the worktree at dir, or nil if this host has no such worktree.
func DiffLocalBranch(ctx context.Context, dir string, options DiffOptions) (*record.Patch, error) {
	t, err := loadTree(newDirectRunner(ctx), dir)
	if err != nil || t.Branch == "" {
		return nil, err
	}
	tip, err := t.repositoryGit().runCommand("rev-parse", "--verify", t.branchRef())
	if err != nil {
		return nil, err
	}
	return t.Diff(t.BaseCommit, tip, options)
}

// A patchCollector builds a patch from the output of diff-tree: a line of statistics for each
// file, an empty line, and then the diff of each file in the same order.
type patchCollector struct {
	DiffOptions
	patch      record.Patch
	line       []byte // the incomplete line, truncated once it cannot fit
	statsEnded bool
	fileCount  int    // the number of files whose diff has begun
	fileHeader string // the first line of the current file's diff
	fileDiff   []byte // the current file's diff, truncated once it cannot fit
}

// maxHeaderBytes exceeds the length of a line with two quoted paths.
const maxHeaderBytes = 64 << 10

// Write implements io.Writer.
func (c *patchCollector) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if len(c.line) <= max(c.MaxBytes, maxHeaderBytes) {
			c.line = append(c.line, part...)
		}
		if part[len(part)-1] == '\n' {
			c.handleLine(c.line)
			c.line = c.line[:0]
		}
	}
	return len(data), nil
}

func (c *patchCollector) handleLine(line []byte) {
	switch {
	case !c.statsEnded:
		c.statsEnded = len(line) == 1
		if !c.statsEnded && len(c.patch.Files) < maxPatchFileCount {
			c.patch.Files = append(c.patch.Files, parseFileStats(string(line)))
		}
		return
	// A file whose type has changed has two diffs with the same header, which belong together.
	case bytes.HasPrefix(line, []byte("diff --git ")) && string(line) != c.fileHeader:
		c.finishFile()
		c.fileHeader = string(line)
		c.fileCount++
	}
	if len(c.fileDiff) <= c.MaxBytes {
		c.fileDiff = append(c.fileDiff, line...)
	}
}

// finishFile adds the current file's diff to the patch, unless it does not fit or has a secret that cannot be replaced.
func (c *patchCollector) finishFile() {
	original := string(c.fileDiff)
	c.fileDiff = c.fileDiff[:0]
	diff := original
	isOmitted := len(c.patch.Diff)+len(diff) > c.MaxBytes
	if !isOmitted && c.Redact != nil {
		diff = c.Redact(original)
		isOmitted = mayHaveBinarySecret(original, c.Redact)
	}
	if !isOmitted {
		c.patch.Diff = append(c.patch.Diff, diff...)
		c.patch.Redacted = c.patch.Redacted || diff != original
		return
	}
	c.patch.OmittedFileCount++
	if c.fileCount <= len(c.patch.Files) {
		c.patch.Files[c.fileCount-1].Omitted = true
	}
}

// parseFileStats parses a line of --numstat.
func parseFileStats(line string) record.FileStats {
	insertions, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
	deletions, path, _ := strings.Cut(rest, "\t")
	if unquoted, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		path = strings.ToValidUTF8(unquoted, "\uFFFD")
	}
	stats := record.FileStats{Path: path, Binary: insertions == "-"}
	stats.Insertions, _ = strconv.Atoi(insertions) // "-" counts as 0
	stats.Deletions, _ = strconv.Atoi(deletions)
	return stats
}
