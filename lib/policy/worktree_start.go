package policy

// This file decides which branches a worktree starts from, and tells the agent about their conflicts.

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxListedConflicts limits the paths that a prompt or a failure names.
const maxListedConflicts = 50

// SanitizeRefName converts any text to one valid component of a branch name.
func SanitizeRefName(text string) string {
	name := regexp.MustCompile(`[^\pL\pN_.-]+|\.{2,}`).ReplaceAllString(text, "-")
	name = strings.Trim(textutil.TruncateUTF8(name, 80), ".-")
	if stem, ok := strings.CutSuffix(name, ".lock"); ok {
		name = stem + "-lock"
	}
	return cmp.Or(name, "thread")
}

// IsThreadBranch reports whether base names the branch of thread: by its actual name branch,
// which is "" before the first run, or by the name that it has unless another branch took that.
func IsThreadBranch(base, thread, branch string) bool {
	base = strings.TrimPrefix(base, "refs/heads/")
	name, hasPrefix := strings.CutPrefix(base, "convoy/")
	return base == branch || hasPrefix && (name == thread || name == SanitizeRefName(thread))
}

// AppendMergeNotice returns prompt, followed by the request to resolve the conflicts in paths.
func AppendMergeNotice(prompt string, paths []string) string {
	return prompt + "\n\nThis task builds on the branches of other tasks, and merging them has left conflicts in: " +
		formatConflictedPaths(paths) + ". Resolve these first, keeping the intent of every side, and remove all conflict markers. " +
		"Do not abort the merge. You need not commit it."
}

// NewPrerequisiteConflict returns the failure of a run whose prerequisites still conflict in paths.
func NewPrerequisiteConflict(paths []string) *record.Failure {
	return &record.Failure{
		Class:   record.ClassPermanent,
		Code:    record.CodeConflict,
		Message: "the branches of the needed threads are not merged, because they conflict in " + formatConflictedPaths(paths),
	}
}

func formatConflictedPaths(paths []string) string {
	var quoted []string
	for _, path := range paths[:min(len(paths), maxListedConflicts)] {
		quoted = append(quoted, strconv.Quote(path))
	}
	if omittedCount := len(paths) - len(quoted); omittedCount > 0 {
		quoted = append(quoted, fmt.Sprintf("and %d more files", omittedCount))
	}
	return strings.Join(quoted, ", ")
}
