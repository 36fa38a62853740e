package record

// NoChangesText describes a branch that equals its base.
const NoChangesText = "no changes"

// HasNoChanges reports whether the branch is known to equal its base.
func (b BranchState) HasNoChanges() bool { return b.Changes != nil && b.Changes.Files == 0 }

// DescribeEmptyBranch returns NoChangesText if the run succeeded with an empty branch or failed
// because of one, and otherwise "".
func (e *RunEnd) DescribeEmptyBranch() string {
	if e.HasNoChanges() && (e.Outcome == Succeeded || e.Error != nil && e.Error.Code == CodeNoChanges) {
		return NoChangesText
	}
	return ""
}
