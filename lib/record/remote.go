package record

// Kinds that pass between convoy-connect and its server.
const (
	KindSession = "session"
	KindStopped = "stopped" // ends a stream of orders: no more follow on any connection
)

// A RemoteSession describes a remote worker. The worker sends it with each request, so that
// the server needs no state about the worker. Its kind is KindSession.
type RemoteSession struct {
	Kind    string `json:"kind"`
	Session string `json:"session"` // a ULID that the worker chooses
	Worker  string `json:"worker,omitempty"`
	Queue   string `json:"queue,omitempty"`
	Host    string `json:"host,omitempty"`
	PID     int    `json:"pid,omitempty"`
	Jobs    int    `json:"jobs,omitempty"`
	LeaseMs int64  `json:"leaseMs,omitempty"`
	Force   bool   `json:"force,omitempty"`

	Attempt              int64       `json:"attempt,omitempty"`  // increases with each request that reports Held
	Held                 []HeldOrder `json:"held,omitempty"`     // the last order received for each unreleased thread
	AcknowledgedControls []int64     `json:"taken,omitempty"`    // the seq of each control that the worker has forwarded
	Stopping             bool        `json:"stopping,omitempty"` // the worker accepts no more work, and its runs must be cancelled
}

// A HeldOrder identifies an order that a remote worker has received.
type HeldOrder struct {
	Scope  string `json:"scope"`
	Thread string `json:"thread"`
	Run    string `json:"run"`
}

// Stopped ends a stream of orders. Its kind is KindStopped.
type Stopped struct {
	Kind  string    `json:"kind"`
	Error *APIError `json:"problem,omitempty"` // nil if the worker requested the stop
}

// HeartbeatIntervalMs returns the interval between a remote worker's heartbeats.
func (s *RemoteSession) HeartbeatIntervalMs() int64 { return min(max(s.LeaseMs/2, 1000), 30_000) }

// KeepAliveIntervalMs returns the maximum interval between the server's writes to a stream of orders.
func (s *RemoteSession) KeepAliveIntervalMs() int64 { return min(max(s.LeaseMs/12, 250), 15_000) }
