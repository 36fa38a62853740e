// Package transcript builds messages from events, and renders messages for users and for other
// programs. Every format uses the same Builder, so all formats agree on what happened.
package transcript

import (
	"strings"

	"convoy/lib/record"
)

// Roles of a message.
const (
	RoleUser      = "user"
	RoleAssistant = "assistant"
)

// A Message is either a user's message or the output of one run.
type Message struct {
	ID      string      `json:"id"` // of the user's message, or of the run
	Role    string      `json:"role"`
	Thread  string      `json:"thread,omitempty"`
	At      record.Time `json:"at,omitempty"`
	Runtime string      `json:"runtime,omitempty"`
	Model   string      `json:"model,omitempty"`
	Cwd     string      `json:"cwd,omitempty"`
	Script  bool        `json:"script,omitempty"` // its text is a program's output, and not Markdown
	Parts   []*Part     `json:"parts"`

	Phase   record.Phase `json:"phase,omitempty"`   // "" for a turn that no other phase follows
	Command string       `json:"command,omitempty"` // what the phase runs, unless that is an agent

	UsedTokens int64 `json:"usedTokens,omitempty"` // of the context window
	MaxTokens  int64 `json:"maxTokens,omitempty"`

	// These fields are set when the run ends.
	Outcome    string          `json:"outcome,omitempty"`
	Why        string          `json:"why,omitempty"`  // the reason for a cancellation
	Text       string          `json:"text,omitempty"` // the final answer
	Truncated  bool            `json:"truncated,omitempty"`
	DurationMs int64           `json:"durationMs,omitempty"`
	Usage      *record.Usage   `json:"usage,omitempty"`
	Denials    []record.Denial `json:"denials,omitempty"`
	Error      *record.Failure `json:"error,omitempty"`
	Retracted  bool            `json:"retracted,omitempty"`

	openParts     map[partKey]*Part // the parts that a later event may change
	partCount     int               // the number of parts so far
	hasText       bool              // the main agent has produced text
	lastBlockFull bool              // the main agent's last text block reached the size limit
	ended         bool
	branchNote    string // says that the run left its branch without changes, or is ""
}

// Types of part.
const (
	PartText      = "text"
	PartReasoning = "reasoning"
	PartTool      = "tool"
	PartApproval  = "approval"
	PartPlan      = "plan"
	PartStderr    = "stderr"
	PartNotice    = "notice"
	PartWarning   = "warning"
	PartFile      = "file"
)

// States of a part.
const (
	StateOpen    = "open" // text is streaming, a call is running, a request is waiting
	StateDone    = "done"
	StatePartial = "partial" // text was interrupted or abandoned
	StateFailed  = "failed"  // a call ended in an error
)

// A Part is one element of a message. Its fields have the same meaning as in record.Event.
type Part struct {
	Index int    `json:"index"` // its position in the message, which never changes
	Type  string `json:"type"`
	State string `json:"state"`

	ParentToolCallID string `json:"parentToolCallId,omitempty"`
	Depth            int    `json:"depth,omitempty"` // the nesting level of sub-agents

	Text      string `json:"text,omitempty"`      // for a running tool call, its latest progress
	Continues bool   `json:"continues,omitempty"` // it continues the previous text part, which reached the size limit
	Truncated bool   `json:"truncated,omitempty"`
	Code      string `json:"code,omitempty"`

	ToolCallID string   `json:"toolCallId,omitempty"`
	ToolName   string   `json:"toolName,omitempty"`
	Action     string   `json:"action,omitempty"`
	Target     string   `json:"target,omitempty"`
	Targets    []string `json:"targets,omitempty"`
	InputJSON  string   `json:"inputJson,omitempty"`
	OutputJSON string   `json:"outputJson,omitempty"`
	Diff       string   `json:"diff,omitempty"`
	ErrorText  string   `json:"errorText,omitempty"`

	ApprovalID string            `json:"approvalId,omitempty"`
	Ask        string            `json:"ask,omitempty"` // tool, question or plan
	Questions  []record.Question `json:"questions,omitempty"`
	Durable    bool              `json:"durable,omitempty"`
	record.Verdict
	Reason string `json:"reason,omitempty"` // the user's reason for the verdict

	Steps []record.PlanStep `json:"steps,omitempty"`

	Name      string `json:"name,omitempty"`
	MediaType string `json:"mediaType,omitempty"`

	text strings.Builder
}

// A partKey identifies an open part. id is the parent tool call for text, reasoning and plans, and
// the part's own ID for tool calls and requests.
type partKey struct{ kind, id string }

func compareByIndex(a, b *Part) int { return a.Index - b.Index }

func (p *Part) appendText(text string) {
	p.text.WriteString(text)
	p.Text = p.text.String()
}

// Types of Change.
const (
	MessageStarted   = "began"   // the message is new
	PhaseStarted     = "phase"   // the message has got a Phase
	PartAdded        = "added"   // the part is new
	PartUpdated      = "updated" // the part has changed or, if Part is nil, the message's own fields
	MessageEnded     = "ended"
	MessageRetracted = "retracted"
)

// A Change is one effect of an event.
type Change struct {
	Type    string
	Message *Message
	Part    *Part
	// Text is the text that was appended to Part, or the reason that the run was retracted.
	Text string
	// Replaced is true if a complete block differs from its deltas. Text is then the entire block.
	Replaced bool
}
