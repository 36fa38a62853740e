package policy

// This file explains why an agent in a worktree must not edit the source checkout.

import (
	"fmt"
	"strings"

	"convoy/lib/record"
)

// maxOutsidePathCount limits the paths that a failure names.
const maxOutsidePathCount = 5

// FormatSourceEditDenial returns the text that an agent receives when its edit in sourceDir is denied.
func FormatSourceEditDenial(sourceDir, worktreeDir string) string {
	return fmt.Sprintf("%s is the user's own checkout, which you must not change. Edit the same file in your worktree, %s.",
		sourceDir, worktreeDir)
}

// NewOutsideWorktreeFailure returns the failure of a run that edited paths in the source checkout.
func NewOutsideWorktreeFailure(paths []string) *record.Failure {
	list := strings.Join(paths[:min(len(paths), maxOutsidePathCount)], ", ")
	if omittedCount := len(paths) - maxOutsidePathCount; omittedCount > 0 {
		list += fmt.Sprintf(" and %d more", omittedCount)
	}
	return &record.Failure{
		Class:   record.ClassPermanent,
		Code:    record.CodeOutsideWorktree,
		Message: "the agent edited the source checkout instead of its worktree: " + list,
	}
}
