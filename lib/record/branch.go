package record

// A BranchState describes a thread's branch at the end of a run in its worktree.
type BranchState struct {
	Base    string   `json:"base,omitempty"`   // the hash of the commit that the thread's work starts from
	Commit  string   `json:"commit,omitempty"` // the hash of the branch's tip
	Changes *Changes `json:"changes,omitempty"`
	// ProtectedFiles are the tests and build files that Commit changes, and that could weaken the check.
	ProtectedFiles []string `json:"protectedFiles,omitempty"`
}

// Changes measure the difference between a branch and its base.
type Changes struct {
	Files      int `json:"files"`
	Insertions int `json:"insertions"`
	Deletions  int `json:"deletions"`
}
