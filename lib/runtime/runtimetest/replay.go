package runtimetest

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/rpc"
)

// A Replay simulates a JSON-RPC agent from a recording of its stdout.
type Replay struct {
	*DriverHarness
	t              *testing.T
	remainingLines [][]byte
	answeredIDs    map[string]bool // the driver's requests that have received a response
}

// NewReplay returns a Replay of file, which is relative to testdata/recordings.
func NewReplay(t *testing.T, harness *DriverHarness, file string) *Replay {
	return &Replay{
		DriverHarness:  harness,
		t:              t,
		remainingLines: slices.Collect(bytes.Lines(ReadRecording(t, file))),
		answeredIDs:    map[string]bool{},
	}
}

// PlayUntil plays lines up to and including the first that contains marker, or all lines if
// marker is empty. The nth response among them answers the driver's request for methods[n],
// which the driver must have sent by then. If that method is empty, the response is dropped.
func (r *Replay) PlayUntil(marker string, methods ...string) DriverState {
	r.t.Helper()
	for len(r.remainingLines) > 0 {
		line := bytes.TrimSpace(r.remainingLines[0])
		r.remainingLines = r.remainingLines[1:]
		if head := parseHead(line); head.IsResponse() {
			if len(methods) == 0 {
				r.t.Fatalf("PlayUntil was given no method for the response %s", line)
			}
			method := methods[0]
			methods = methods[1:]
			if method == "" {
				continue
			}
			line = record.Rewrite(line, &rpc.Head{ID: r.mustTakeRequestID(method)})
		}
		r.RecordOutput(line)
		if marker != "" && bytes.Contains(line, []byte(marker)) {
			break
		}
	}
	return r.GetState()
}

// Respond answers the driver's request for method with result, a JSON value.
func (r *Replay) Respond(method, result string) {
	r.t.Helper()
	r.RecordOutput([]byte(`{"id":` + string(r.mustTakeRequestID(method)) + `,"result":` + result + `}`))
}

func (r *Replay) mustTakeRequestID(method string) record.RawJSON {
	r.t.Helper()
	id := r.takeRequestID(method)
	if id == nil {
		r.t.Fatalf("expected an unanswered %s request, actual sent lines %q", method, r.GetState().Sent)
	}
	return id
}

// takeRequestID returns the ID of the driver's oldest unanswered request for method, and marks
// that request as answered. It returns nil if there is no such request.
func (r *Replay) takeRequestID(method string) record.RawJSON {
	for _, line := range r.GetState().Sent {
		head := parseHead([]byte(line))
		if head.IsRequest() && head.Method == method && !r.answeredIDs[string(head.ID)] {
			r.answeredIDs[string(head.ID)] = true
			return head.ID
		}
	}
	return nil
}

// AssertSent fails the test unless the driver has sent a line that contains all substrings.
func (r *Replay) AssertSent(substrings ...string) {
	r.t.Helper()
	sent := r.GetState().Sent
	if !slices.ContainsFunc(sent, func(line string) bool { return containsAll(line, substrings) }) {
		r.t.Errorf("expected a sent line that contains %q, actual:\n%s", substrings, strings.Join(sent, "\n"))
	}
}

func containsAll(text string, substrings []string) bool {
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			return false
		}
	}
	return true
}

// GetLastRequest returns the latest approval-request.
func (r *Replay) GetLastRequest() record.Event {
	r.t.Helper()
	requests := NormalizedRun{Events: r.GetState().Events}.FilterEvents(record.KindApprovalRequest)
	if len(requests) == 0 {
		r.t.Fatal("expected an approval-request, found none")
	}
	return requests[len(requests)-1]
}

// AssertOutcome fails the test unless the turn is done and has the expected outcome.
func (r *Replay) AssertOutcome(expected string) {
	r.t.Helper()
	state := r.GetState()
	if !state.Done || state.Result.Outcome != expected || state.Failure != nil {
		r.t.Errorf("expected outcome %s, actual done=%v, result %+v, failure %v", expected, state.Done, state.Result, state.Failure)
	}
}
