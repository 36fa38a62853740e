package record

import "unicode/utf8"

// RunStart is a run's first record. Its kind is KindRunStart.
type RunStart struct {
	Head
	Settings
	Prompt string `json:"prompt,omitempty"`
	// Protocol is the built-in runtime whose parser handles the output, so that normalize
	// needs no config file. For a custom CLI, Output and SessionIDFields configure that parser.
	Protocol        string   `json:"protocol,omitempty"`
	Output          string   `json:"output,omitempty"`
	SessionIDFields []string `json:"sessionIdFields,omitempty"`
	Command         []string `json:"command,omitempty"` // the arguments of a plain command
	PID             int      `json:"pid,omitempty"`
	Host            string   `json:"host,omitempty"`
	Scope           string   `json:"scope,omitempty"`
	SessionID       string   `json:"sessionId,omitempty"` // the resumed session, or the ID chosen for a new one
	Resumed         bool     `json:"resumed,omitempty"`
	UsageBase       *Usage   `json:"usageBase,omitempty"`
	Script          bool     `json:"script,omitempty"` // the run's text is program output, not Markdown
	PhaseFields
	Handover bool `json:"handover,omitempty"` // the agent was given a summary of the thread so far
	Checkout
	ExpectChanges bool `json:"expectChanges,omitempty"` // as in the order
}

// A Checkout is a thread's own git worktree, on the host of its runs.
type Checkout struct {
	Branch      string `json:"branch,omitempty"`
	WorktreeDir string `json:"worktreeDir,omitempty"`
}

// The streams of a raw record.
const (
	Stdout      = "stdout"
	Stderr      = "stderr"
	PTY         = "pty"
	Stdin       = "stdin"
	SetupStream = "setup" // not the agent's: the output of --setup, and errors from committing
)

// MaxRawBytes is the maximum size of the data in one raw record. Longer lines are split.
const MaxRawBytes = 64 << 10

// Raw is a chunk of a process's output or input. For a runtime with a line-based
// protocol, it is one line, newline included, or a part of a very long one.
type Raw struct {
	Head
	Stream string `json:"stream"`
	Data   string `json:"data,omitempty"`
	Base64 []byte `json:"base64,omitempty"` // replaces Data if the bytes are not valid UTF-8
}

// NewRaw returns the raw record number n of run. If data is not valid UTF-8, the record refers to it without copying.
func NewRaw(run string, n int64, stream string, data []byte) *Raw {
	raw := &Raw{Head: Head{Kind: KindRaw, Run: run, N: n}, Stream: stream}
	if utf8.Valid(data) {
		raw.Data = string(data)
	} else {
		raw.Base64 = data
	}
	return raw
}

// Bytes returns the original bytes.
func (r *Raw) Bytes() []byte {
	if r.Base64 != nil {
		return r.Base64
	}
	return []byte(r.Data)
}

// Reasons why a run's process stopped.
const (
	ReasonExit            = "exit"
	ReasonSignal          = "signal"
	ReasonManualCancel    = "manual-cancel"
	ReasonOverallTimeout  = "overall-timeout"
	ReasonNoOutputTimeout = "no-output-timeout"
	ReasonSpawnError      = "spawn-error"
	ReasonTurnEnd         = "turn-end"
	ReasonLeaseLost       = "lease-lost"
	ReasonLost            = "lost"
)

// Outcomes of a run.
const (
	Succeeded = "succeeded"
	Failed    = "failed"
	Cancelled = "cancelled"
	Suspended = "suspended"
)

// Failure classes, which determine whether and when a run is retried.
const (
	ClassTransient = "transient"
	ClassLost      = "lost"
	ClassQuota     = "quota"
	ClassRuntime   = "runtime"
	ClassPermanent = "permanent"
)

// CodeSessionLost marks the failure to resume a session that no longer exists.
// The store then clears the session and starts a new one, which does not count as an attempt.
const CodeSessionLost = "session-lost"

// CodeDenied marks a run that failed only because a request was not answered.
const CodeDenied = "denied"

// Codes of a run that ended normally, but whose work does not count as done.
const (
	CodeNoChanges       = "no-changes"       // the branch equals its base, and a change was expected
	CodeBlocked         = "blocked"          // the agent reported that it cannot finish
	CodeConflict        = "conflict"         // a merge conflict is unresolved
	CodeLoop            = "loop"             // the agent repeated the same calls with the same results
	CodeOutsideWorktree = "outside-worktree" // the agent edited the source checkout
)

// A Failure describes why a run failed.
type Failure struct {
	Class   string `json:"class"`
	Message string `json:"message"`
	Code    string `json:"code,omitempty"`
	RetryAt Time   `json:"retryAt,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// A Denial is an approval request that was denied.
type Denial struct {
	ToolCallID string `json:"toolCallId,omitempty"`
	ToolName   string `json:"toolName,omitempty"`
	Action     string `json:"action,omitempty"`
	Target     string `json:"target,omitempty"`
	By         string `json:"by,omitempty"`
}

// How a run was billed.
const (
	BillingSubscription = "subscription"
	BillingAPIKey       = "api-key"
)

// RunEnd is a run's last record. Its kind is KindRunEnd.
type RunEnd struct {
	Head

	// Spawn sets these fields. With ReasonSpawnError it also sets Error.
	Reason     string `json:"reason"`
	Why        string `json:"why,omitempty"`      // the reason for a cancellation
	Watchdog   string `json:"watchdog,omitempty"` // the limit that was reached: overall, startup or silence
	LimitMs    int64  `json:"limitMs,omitempty"`  // the duration of that limit
	ExitCode   *int   `json:"exitCode,omitempty"`
	Signal     string `json:"signal,omitempty"` // such as SIGKILL
	DurationMs int64  `json:"durationMs"`
	Checkout
	BranchState
	CommitError *Failure `json:"commitError,omitempty"` // why the worktree's changes are not all on its branch
	PhaseFields
	Unchecked bool `json:"unchecked,omitempty"` // the message is not complete until a check or a review has passed
	// WithheldFiles are the new files that stay uncommitted, because they look like secrets or are too large.
	WithheldFiles []string `json:"withheldFiles,omitempty"`
	// UnacceptedFiles, after a check, are the ProtectedFiles whose changes nobody has accepted.
	UnacceptedFiles []string `json:"unacceptedFiles,omitempty"`
	// Unreviewed says that the message is not complete until a reviewer has approved.
	Unreviewed bool `json:"unreviewed,omitempty"`
	// Unmerged says that the message is not complete until its branch is merged.
	Unmerged bool `json:"unmerged,omitempty"`

	// Normalize sets these fields.
	Outcome    string   `json:"outcome,omitempty"`
	Verdict    string   `json:"review,omitempty"` // of a review: ReviewApproved, ReviewRejected or ""
	Text       string   `json:"text,omitempty"`
	Truncated  bool     `json:"truncated,omitempty"` // Text is only the end of the answer
	Usage      *Usage   `json:"usage,omitempty"`
	UsageTotal *Usage   `json:"usageTotal,omitempty"`
	SessionID  string   `json:"sessionId,omitempty"`
	Billing    string   `json:"billing,omitempty"`
	Denials    []Denial `json:"denials,omitempty"`
	Error      *Failure `json:"error,omitempty"`
	Stderr     string   `json:"stderr,omitempty"` // the end of stderr, if the run failed

	// SandboxHint names the flag that would have prevented the failure of a sandboxed script.
	SandboxHint string `json:"sandboxHint,omitempty"`
}

// A Heartbeat proves that spawn is alive. It renews the lease, and is not stored.
type Heartbeat struct {
	Head
	State string `json:"state,omitempty"`
	Usage *Usage `json:"usage,omitempty"` // cumulative; a change triggers an earlier heartbeat
}
