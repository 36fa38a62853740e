package record

// A File is an attachment. Its content is included in the order.
type File struct {
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	Data      []byte `json:"base64,omitempty"`
}

// A Grant is an action on a target that a user allowed for the whole thread.
type Grant struct {
	Action string `json:"action"`
	Target string `json:"target"`
}

// An Order tells spawn to execute one run. Its kind is KindRun.
type Order struct {
	Head
	Settings
	Prompt    string            `json:"prompt"`
	Files     []File            `json:"files,omitempty"`
	Env       map[string]string `json:"env,omitempty"`       // secret: no other record includes it
	Scope     string            `json:"scope,omitempty"`     // the thread's ULID
	SessionID string            `json:"sessionId,omitempty"` // the session to resume
	ForkFrom  string            `json:"forkFrom,omitempty"`  // the session that a new one is a copy of
	UsageBase *Usage            `json:"usageBase,omitempty"` // that session's total usage before this run
	SpentUSD  float64           `json:"spentUsd,omitempty"`  // the thread's cost before this run
	Summary   string            `json:"summary,omitempty"`   // the thread's history, for a new session
	PhaseFields
	Grants    []Grant `json:"grants,omitempty"`
	DB        string  `json:"db,omitempty"`        // for durable steps, or for a sandbox to hide
	Host      string  `json:"host,omitempty"`      // if set, the run must start on this host
	LeaseMs   int64   `json:"leaseMs,omitempty"`   // spawn emits several heartbeats per lease
	ExpiresAt Time    `json:"expiresAt,omitempty"` // the run must not start after this time
	Follow    bool    `json:"follow"`              // controls, leases and a release will follow

	StoredPatch string `json:"storedPatch,omitempty"` // the revision range of the patch that the store has

	Prerequisites []Prerequisite `json:"prerequisites,omitempty"` // the threads whose branches a new worktree starts from

	ExpectChanges bool   `json:"expectChanges,omitempty"` // the run fails if the branch then equals its base
	CommitSubject string `json:"commitSubject,omitempty"` // replaces the prompt as the subject of the run's commit

	Batch    *MergeBatch `json:"batch,omitempty"` // set only in PhaseMerge
	Upstream *Upstream   `json:"upstream,omitempty"`

	// AcceptedCommit is the last commit whose changes to protected files were accepted.
	AcceptedCommit string `json:"acceptedCommit,omitempty"`
}

// The values of "why" in a cancel control and a run-end.
const (
	WhyUser      = "user"
	WhyShutdown  = "shutdown"
	WhyReplaced  = "replaced"
	WhyLeaseLost = "lease-lost"
	WhySuspend   = "suspend"
	WhyBudget    = "budget"
)

// Decisions on an approval request. A question is answered with DecisionAllow and Verdict.Answers.
const (
	DecisionAllow  = "allow"
	DecisionAlways = "always"
	DecisionDeny   = "deny"
)

// Who or what decided on a request.
const (
	ByUser    = "person"
	ByRule    = "rule"    // an --allow rule, an earlier "always", or the agent's own deny rule or hook
	ByMode    = "mode"    // the run's mode allows or forbids the action
	ByTimeout = "timeout" // no answer arrived within --ask-timeout
	ByNobody  = "nobody"  // no user could be asked
	ByRunEnd  = "run-end" // the run ended, or the agent withdrew the request
)

// A Verdict is the answer to an approval request.
type Verdict struct {
	Decision string   `json:"decision,omitempty"`
	Answers  []string `json:"answers,omitempty"` // one for each question
	By       string   `json:"by,omitempty"`
	Rule     string   `json:"rule,omitempty"`
}

// IsAllowed reports whether the request was allowed.
func (v Verdict) IsAllowed() bool { return v.Decision == DecisionAllow || v.Decision == DecisionAlways }

// A Control is a record that follows an order: answer, steer, cancel, input, resize,
// lease or release. The answer and delivered records that spawn prints also use this type.
type Control struct {
	Head
	Verdict
	ApprovalID string `json:"approvalId,omitempty"` // answer
	Text       string `json:"text,omitempty"`       // answer: the user's reason; steer: the prompt
	Message    string `json:"message,omitempty"`    // steer, delivered: the message's ID
	Files      []File `json:"files,omitempty"`      // steer
	Why        string `json:"why,omitempty"`        // cancel
	Keys       []byte `json:"base64,omitempty"`     // input
	Cols       int    `json:"cols,omitempty"`       // resize
	Rows       int    `json:"rows,omitempty"`       // resize
	// TTLMs, in a lease control, is the lease time that remained after the run's record N
	// renewed it. Spawn counts it from when it printed that record, so its deadline
	// is never later than the lease's, regardless of clock skew and transport delay.
	TTLMs int64 `json:"ttlMs,omitempty"`
}
