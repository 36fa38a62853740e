// Package record defines the records that Convoy's commands exchange: one flat JSON object
// per line, whose "kind" gives its type. Readers tolerate unknown kinds and fields, and
// pipeline stages forward them unchanged.
package record

import (
	"crypto/rand"

	"github.com/oklog/ulid/v2"
)

// Head holds the fields that all records share. Run, N and I identify a record permanently.
// Thread, Seq, Cursor and At are added when it is read from the log.
type Head struct {
	Kind   string `json:"kind"`
	Run    string `json:"run,omitempty"`
	N      int64  `json:"n,omitempty"` // the 1-based index of spawn's record in the run
	I      int64  `json:"i,omitempty"` // the 1-based index of normalize's event after record N
	Thread string `json:"thread,omitempty"`
	Seq    int64  `json:"seq,omitempty"`
	Cursor string `json:"cursor,omitempty"`
	At     Time   `json:"at,omitempty"`
}

// Kinds that claim prints.
const (
	KindRun     = "run"
	KindAnswer  = "answer" // spawn also prints each answer that it gives an agent
	KindSteer   = "steer"
	KindCancel  = "cancel"
	KindInput   = "input"
	KindResize  = "resize"
	KindLease   = "lease"
	KindRelease = "release"
)

// Kinds that spawn prints.
const (
	KindRunStart  = "run-start"
	KindRaw       = "raw"
	KindHeartbeat = "heartbeat"
	KindDelivered = "delivered"
	KindRunEnd    = "run-end"
)

// Kinds that normalize adds.
const (
	KindText              = "text"
	KindTextDelta         = "text-delta"
	KindReasoning         = "reasoning"
	KindReasoningDelta    = "reasoning-delta"
	KindToolInput         = "tool-input"
	KindToolOutput        = "tool-output"
	KindToolError         = "tool-error"
	KindToolProgress      = "tool-progress"
	KindApprovalRequest   = "approval-request"
	KindContextWindow     = "context-window"
	KindContextCompaction = "context-compaction"
	KindUsageLimit        = "usage-limit"
	KindPlanProgress      = "plan-progress"
	KindMetadata          = "metadata"
	KindRuntimeNotice     = "runtime-notice"
	KindWarning           = "warning"
	KindUnknown           = "unknown"
)

// Kinds that the store adds.
const (
	KindUserMessage      = "user-message"
	KindApprovalResolved = "approval-resolved" // normalize adds it if spawn decided the request itself
	KindRunRetracted     = "run-retracted"
)

// NewID returns a ULID that sorts after every earlier one from this process.
func NewID() string { return ulid.MustNew(ulid.Now(), entropy).String() }

// entropy uses crypto/rand, because the library's default is seeded only by the clock. Workers
// that start simultaneously must not generate the same run ID, which is the run's fencing token.
var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}
