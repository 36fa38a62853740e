package record

// Kinds of the records about merges.
const (
	// KindMergeResult is printed by spawn in a merge run, once for each candidate.
	KindMergeResult = "merge-result"
	// KindMerge is logged by the store in the candidate's own thread, and printed by convoy-merge.
	KindMerge = "merge"
)

// The values of Merge.Result.
const (
	MergeMerged   = "merged"
	MergeConflict = "conflict"
	MergeFailed   = "failed"  // the branch makes a check of the merged tree fail
	MergeSkipped  = "skipped" // the cause is not the branch's content
)

// CodeMerge is the code of the failure of a thread whose branch is skipped or fails the merged check.
const CodeMerge = "merge"

// MergeOptions say how branches are merged.
type MergeOptions struct {
	Onto    string `json:"onto,omitempty"`  // the target branch; "" selects Settings.SourceBranch
	Check   string `json:"check,omitempty"` // replaces the threads' own checks
	Squash  bool   `json:"squash,omitempty"`
	Resolve bool   `json:"resolve,omitempty"` // a rejected thread enters the fix phase
	DryRun  bool   `json:"dryRun,omitempty"`
}

// A MergeBatch is the work of one run in PhaseMerge.
type MergeBatch struct {
	MergeOptions
	Candidates []MergeCandidate `json:"candidates"` // in the order in which they are merged
	Checks     []MergeCheck     `json:"checks,omitempty"`
}

// A MergeCandidate is a thread's verified work.
type MergeCandidate struct {
	ThreadID string `json:"threadId"`
	Name     string `json:"name"`
	Title    string `json:"title,omitempty"`
	Branch   string `json:"branch,omitempty"`
	Base     string `json:"base,omitempty"`
	Commit   string `json:"commit,omitempty"` // "" selects the tip of Branch
	// CheckIndexes has the index of the thread's check in MergeBatch.Checks, or is empty.
	CheckIndexes []int `json:"checkIndexes,omitempty"`
	// Prerequisites are the names of the threads that must be merged before this one.
	Prerequisites []string `json:"prerequisites,omitempty"`
	Stacked       bool     `json:"stacked,omitempty"` // Base may contain the commits of other threads
}

// A MergeCheck is a check command with the settings that it runs under.
type MergeCheck struct {
	Command   string            `json:"command"`
	Setup     string            `json:"setup,omitempty"`
	Lock      string            `json:"lock,omitempty"`
	Cwd       string            `json:"cwd"`
	TimeoutMs int64             `json:"timeoutMs,omitempty"`
	Env       map[string]string `json:"env,omitempty"` // secret, like Order.Env

	// Sandbox is set if any thread of the batch has it, because the merged tree has the code of all.
	Sandbox      bool     `json:"sandbox,omitempty"`
	SandboxRead  []string `json:"sandboxRead,omitempty"`
	SandboxWrite []string `json:"sandboxWrite,omitempty"`
}

// A Merge is the result of merging one thread.
type Merge struct {
	Head
	Result string `json:"result"`
	Onto   string `json:"onto,omitempty"`
	Commit string `json:"commit,omitempty"` // the commit of Onto that contains the thread's work
	Why    string `json:"why,omitempty"`
	DryRun bool   `json:"dryRun,omitempty"`
}

// A MergeResult is a Merge with what the store needs to apply it to its thread.
type MergeResult struct {
	Merge
	ThreadID        string `json:"threadId"`
	BranchCommit    string `json:"branchCommit,omitempty"` // the candidate's Commit, as in the order
	Feedback        string `json:"feedback,omitempty"`     // the prompt of a fix
	Unverified      bool   `json:"unverified,omitempty"`   // the branch is no longer at BranchCommit
	WorktreeRemoved bool   `json:"worktreeRemoved,omitempty"`
}

// An Upstream is a branch that spawn merges into the thread's branch before the agent starts.
type Upstream struct {
	Branch string `json:"branch"`
	// FromBase makes the thread's base the merge base, because Branch may have the base's changes in squashed form.
	FromBase bool `json:"fromBase,omitempty"`
}
