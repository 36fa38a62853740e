package record

// Modes define what an agent may do without requesting approval.
const (
	ModePlan = "plan"
	ModeAsk  = "ask"
	ModeEdit = "edit" // the default, for runtimes that have modes
	ModeAuto = "auto"
)

// ShellRuntime is the runtime that runs a check, or a plain command that is retried.
const ShellRuntime = "shell"

// Settings define how a message is run. They contain no secrets. A zero value selects the
// default. A negative TimeoutMs or NoOutputTimeoutMs disables that timeout.
//
// Every field declares in its "phases" tag which orders receive it: "all", or a comma-separated
// list of the run kinds in package policy, such as "agent" or "check". The orders of other
// phases get the zero value. A test in package policy fails for a field without the tag.
type Settings struct {
	Runtime           string   `phases:"agent" json:"runtime,omitempty"`
	Cwd               string   `phases:"all" json:"cwd,omitempty"`
	Model             string   `phases:"agent" json:"model,omitempty"`
	Mode              string   `phases:"agent" json:"mode,omitempty"`
	SystemPrompt      string   `phases:"agent" json:"systemPrompt,omitempty"`
	Args              []string `phases:"agent" json:"args,omitempty"` // passed to the runtime unchanged
	TimeoutMs         int64    `phases:"all" json:"timeoutMs,omitempty"`
	NoOutputTimeoutMs int64    `phases:"agent,review" json:"noOutputTimeoutMs,omitempty"`
	GraceMs           int64    `phases:"all" json:"graceMs,omitempty"`
	PTY               bool     `phases:"agent" json:"pty,omitempty"`
	Cols              int      `phases:"agent" json:"cols,omitempty"`
	Rows              int      `phases:"agent" json:"rows,omitempty"`
	Allow             []string `phases:"agent" json:"allow,omitempty"`
	AskTimeoutMs      int64    `phases:"agent" json:"askTimeoutMs,omitempty"` // negative: requests are denied without asking
	IgnoreDenials     bool     `phases:"agent" json:"ignoreDenials,omitempty"`
	Attempts          int      `phases:"agent" json:"attempts,omitempty"`
	Agent             string   `phases:"agent" json:"agent,omitempty"`        // a deployed definition of the built-in agent
	Worktree          string   `phases:"all" json:"worktree,omitempty"`       // the commit that the thread's branch starts from
	Setup             string   `phases:"all" json:"setup,omitempty"`          // a script that prepares a new worktree
	Check             string   `phases:"agent,review" json:"check,omitempty"` // a script that must pass after the turn
	Rounds            int      `phases:"agent" json:"rounds,omitempty"`
	Fallback          string   `phases:"agent" json:"fallback,omitempty"`

	// Review is the runtime that must approve the work, with the model ReviewModel.
	Review      string `phases:"agent,check" json:"review,omitempty"`
	ReviewModel string `phases:"agent" json:"reviewModel,omitempty"`

	// CheckLock is the name of a lock on the host that each check holds while it runs.
	CheckLock string `phases:"check" json:"checkLock,omitempty"`

	// SourceBranch is the branch that was checked out when the thread was sent, or the commit if HEAD was detached.
	SourceBranch string `phases:"all" json:"sourceBranch,omitempty"`
	// Repository is the shared git directory of Cwd, if the sender could inspect it.
	Repository string `phases:"all" json:"repository,omitempty"`
	// ParentWorktree is the worktree of the run that sent the thread, whose work it starts from.
	ParentWorktree string `phases:"all" json:"parentWorktree,omitempty"`

	AllowEmpty bool     `phases:"agent" json:"allowEmpty,omitempty"` // a branch without changes is no failure
	Protect    []string `phases:"all" json:"protect,omitempty"`      // patterns of further protected files
	NoProtect  bool     `phases:"all" json:"noProtect,omitempty"`
	MaxRepeats int      `phases:"agent,review" json:"maxRepeats,omitempty"` // negative: loops are not detected
	Expand     bool     `phases:"agent" json:"expand,omitempty"`            // the agent expands slash commands in the prompt

	// Merge, if set, makes the merge of the thread's branch the last phase of the message.
	Merge *MergeOptions `phases:"all" json:"merge,omitempty"`

	Sandbox      bool     `phases:"all" json:"sandbox,omitempty"`
	SandboxRead  []string `phases:"all" json:"sandboxRead,omitempty"` // absolute paths, or paths that begin with ~
	SandboxWrite []string `phases:"all" json:"sandboxWrite,omitempty"`

	// Primary is set only while the thread runs on its fallback runtime.
	Primary *PrimaryRuntimeSettings `phases:"agent" json:"left,omitempty"`

	FailOnQuota bool    `phases:"agent" json:"failOnQuota,omitempty"`
	MaxCostUSD  float64 `phases:"agent,review" json:"maxCostUsd,omitempty"`
	MaxTokens   int64   `phases:"agent,review" json:"maxTokens,omitempty"`
}

// PrimaryRuntimeSettings are the runtime-specific settings that a thread saves when a usage
// limit moves it to its fallback. They are restored when the thread returns to Runtime.
type PrimaryRuntimeSettings struct {
	Runtime string   `json:"runtime"`
	Model   string   `json:"model,omitempty"`
	Args    []string `json:"args,omitempty"`
	Agent   string   `json:"agent,omitempty"`
}
