package record

// DefaultBase is the value of Settings.Worktree if the sender named no BASE.
const DefaultBase = "HEAD"

// A Prerequisite is a needed thread whose branch a new worktree starts from.
type Prerequisite struct {
	Thread string `json:"thread"`
	Host   string `json:"host,omitempty"`
	Checkout
	Commit string `json:"commit,omitempty"` // the branch's tip at the end of its last run
	// MergedInto is the branch that has the thread's work, and replaces its own.
	MergedInto string `json:"mergedInto,omitempty"`
	// ForkBase is the base of the branch, and is set only for the source of a fork, which inherits it.
	ForkBase string `json:"forkBase,omitempty"`
	// IgnoreTip says that the worktree starts from Commit even if the branch has moved since.
	IgnoreTip bool `json:"ignoreTip,omitempty"`
	// Deleted is set, and no other field, if the thread has been deleted since it succeeded.
	Deleted bool `json:"deleted,omitempty"`
}
