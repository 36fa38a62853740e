package record

// Actions classify what a tool does. They are the same for every runtime.
const (
	ActionRead    = "read"
	ActionEdit    = "edit"
	ActionCommand = "command"
	ActionSearch  = "search"
	ActionFetch   = "fetch"
	ActionAgent   = "agent"
	ActionOther   = "other"
)

// Types of approval request.
const (
	RequestTool     = "tool"
	RequestQuestion = "question"
	RequestPlan     = "plan"
	RequestChanges  = "changes" // to the protected files in Targets
)

// An Event is one thing that happened in a thread. schema/records.json lists the
// fields that each kind uses.
type Event struct {
	Head
	ParentToolCallID string `json:"parentToolCallId,omitempty"` // the call that started this sub-agent

	Text      string `json:"text,omitempty"`
	Partial   bool   `json:"partial,omitempty"`   // the block was interrupted or abandoned
	Truncated bool   `json:"truncated,omitempty"` // a field was truncated; the raw record has the full value

	ToolCallID string   `json:"toolCallId,omitempty"`
	ToolName   string   `json:"toolName,omitempty"`
	InputJSON  string   `json:"inputJson,omitempty"`
	Action     string   `json:"action,omitempty"`
	Target     string   `json:"target,omitempty"`  // in a search request, the path that is searched
	Targets    []string `json:"targets,omitempty"` // every target, if the call has several
	OutputJSON string   `json:"outputJson,omitempty"`
	Diff       string   `json:"diff,omitempty"` // the unified diff of an edit
	ErrorText  string   `json:"errorText,omitempty"`

	ApprovalID string     `json:"approvalId,omitempty"`
	Type       string     `json:"type,omitempty"`
	Question   string     `json:"question,omitempty"`
	Options    []string   `json:"options,omitempty"`
	Questions  []Question `json:"questions,omitempty"` // every question, if the request has several
	Durable    bool       `json:"durable,omitempty"`   // the request stays open while its run is suspended
	Verdict

	UsedTokens  int64      `json:"usedTokens,omitempty"`
	MaxTokens   int64      `json:"maxTokens,omitempty"`
	ResetsAt    Time       `json:"resetsAt,omitempty"`
	Utilization float64    `json:"utilization,omitempty"` // from 0 to 1
	Steps       []PlanStep `json:"steps,omitempty"`

	SessionID string `json:"sessionId,omitempty"`
	OtherJSON string `json:"otherJson,omitempty"`
	Code      string `json:"code,omitempty"`
	Message   string `json:"message,omitempty"` // in a user-message, the message's ID
	Files     []File `json:"files,omitempty"`   // the attachments of a user-message, without their data

	Reason  string `json:"reason,omitempty"`
	RawType string `json:"rawType,omitempty"`
	RawData string `json:"rawData,omitempty"`
}

// A Question is asked by an agent. Options are suggestions: any text answers it.
type Question struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty"`
}

// A PlanStep is one item of an agent's plan.
type PlanStep struct {
	Text   string `json:"text"`
	Status string `json:"status"` // pending, in-progress or completed
}
