package worktree

// This file finds unresolved conflicts. While there is one, nothing is committed and git's state
// is left as it is, so that the next turn can finish or abort the operation.

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// findConflict returns the failure that describes the worktree's unresolved conflict, or nil.
func (t *Tree) findConflict(heads headState, changes []fileChange) (*record.Failure, error) {
	markedPaths, err := t.findMarkedFiles(heads, changes)
	if err != nil {
		return nil, err
	}
	var undecidedPaths []string
	for _, change := range changes {
		undecided, err := t.isUndecided(change)
		if err != nil {
			return nil, err
		}
		if undecided {
			undecidedPaths = append(undecidedPaths, change.path)
		}
	}
	var causes []string
	if len(markedPaths) > 0 {
		causes = append(causes, "conflict markers remain in "+textutil.FormatPaths(markedPaths))
	}
	if len(undecidedPaths) > 0 {
		causes = append(causes, "no version was chosen for "+textutil.FormatPaths(undecidedPaths))
	}
	if len(causes) == 0 && !heads.needsContinue {
		return nil, nil
	}
	if heads.operation != "" {
		causes = slices.Insert(causes, 0, fmt.Sprintf("`git %s` is unfinished", heads.operation))
	}
	return &record.Failure{Class: record.ClassPermanent, Code: record.CodeConflict, Message: strings.Join(causes, "; ")}, nil
}

// findMarkedFiles returns the files that differ from the base, committed or not, and have conflict
// markers that neither the base nor an incoming commit has.
func (t *Tree) findMarkedFiles(heads headState, changes []fileChange) (markedPaths []string, err error) {
	git := t.worktreeGit()
	var paths []string
	if head := cmp.Or(heads.head, t.BaseCommit); head != t.BaseCommit {
		stdout, err := git.runCommand("diff-tree", "-r", "-z", "--name-only", "-M100%", "--diff-filter=AMT", t.BaseCommit, head)
		if err != nil {
			return nil, err
		}
		paths = splitPaths(stdout)
	}
	conflicted := map[string]bool{}
	for _, change := range changes {
		paths = append(paths, change.path)
		conflicted[change.path] = change.isUnmerged()
	}
	slices.Sort(paths)

	hasResolveUndo := false
	for _, path := range slices.Compact(paths) {
		content := t.readFile(path, maxFileBytes)
		markers := scanMarkers(path, content)
		if markers.lineCount == 0 {
			continue
		}
		if !hasResolveUndo { // the index remembers the conflicted files that were staged or committed
			stdout, err := git.runCommand("ls-files", "-z", "--resolve-undo")
			if err != nil {
				return nil, err
			}
			for _, entry := range splitPaths(stdout) {
				_, resolvedPath, _ := strings.Cut(entry, "\t")
				conflicted[resolvedPath] = true
			}
			hasResolveUndo = true
		}
		if !conflicted[path] && (!markers.hasUnquotedConflict || mayQuoteMarkers(path)) {
			continue
		}
		inheritedCount, err := t.countInheritedMarkers(path, append([]string{t.getStartCommit()}, heads.incoming...))
		if err != nil {
			return nil, err
		}
		if markers.lineCount > inheritedCount {
			markedPaths = append(markedPaths, path)
		}
	}
	return markedPaths, nil
}

// countInheritedMarkers returns the highest number of marker lines that path has in one of commits.
func (t *Tree) countInheritedMarkers(path string, commits []string) (lineCount int, err error) {
	for _, commit := range commits {
		content, err := t.worktreeGit().runCommand("cat-file", "blob", commit+":"+path)
		if err != nil && !isExitError(err) { // git fails if commit has no such file
			return 0, err
		}
		lineCount = max(lineCount, scanMarkers(path, []byte(content)).lineCount)
	}
	return lineCount, nil
}

// isUndecided reports whether change is a conflict for which git writes no markers, and whose file
// is still as git left it: a binary file, or a file that one side deleted.
func (t *Tree) isUndecided(change fileChange) (bool, error) {
	stage := ":2:"
	switch change.status {
	case "DU":
		stage = ":3:"
	case "UD":
	case "UU", "AA":
		if !isBinary(t.readFile(change.path, binaryProbeBytes)) {
			return false, nil
		}
	default:
		return false, nil
	}
	info, err := os.Lstat(filepath.Join(t.Dir, change.path))
	if err != nil || !info.Mode().IsRegular() {
		return false, nil
	}
	// Git writes MERGE_MSG after the conflicted files.
	if message, err := os.Stat(t.adminDir() + "/MERGE_MSG"); err == nil && info.ModTime().After(message.ModTime()) {
		return false, nil
	}
	git := t.worktreeGit()
	stageHash, err := git.runCommand("rev-parse", stage+change.path)
	if err != nil {
		return false, err
	}
	fileHash, err := git.runCommand("hash-object", "--", change.path)
	return fileHash == stageHash, err
}
