package runtimetest

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/rpc"
)

// A Protocol tells ReplayConversations how a JSON-RPC driver's calls appear in a recording.
type Protocol struct {
	Name              string // the name of the runtime
	Start             func(t *testing.T, recording string, order record.Order) *Replay
	ResumeMethod      string            // the method that resumes a session
	RenamedMethods    map[string]string // maps a recorded method to the one that the driver calls instead
	CancelMarker      string            // the recorded client cancelled before the line that contains this
	SkippedRecordings []string          // recordings to skip, because their client does what the driver never does
}

var (
	sessionIDPattern = regexp.MustCompile(`"(?:threadId|sessionId)":"([^"]+)"`)
	denialPattern    = regexp.MustCompile(`decline|cancel|reject|"error"`)
)

// A recordedClient is what the client sent in a recording.
type recordedClient struct {
	methods   map[string]string // the method of each of its requests, by ID
	responses map[string][]byte // its response to each of the agent's requests, by ID
	sessionID string            // the first session that it resumed, if any
}

// ReplayConversations plays the first turn of each recording that matches pattern to the
// driver, and answers requests as the recorded client did. It asserts that the driver replies
// to each request, and that the run ends as it does when the same lines are read as bare output.
func ReplayConversations(t *testing.T, protocol Protocol, pattern string) {
	for _, file := range ListRecordings(t, pattern) {
		recordingName := strings.TrimSuffix(filepath.Base(file), ".out.jsonl")
		if slices.Contains(protocol.SkippedRecordings, recordingName) {
			continue
		}
		t.Run(recordingName, func(t *testing.T) {
			client := parseRecordedClient(protocol, ReadRecording(t, strings.Replace(file, ".out.", ".in.", 1)))
			var order record.Order
			order.SessionID = client.sessionID
			replay := protocol.Start(t, recordingName, order)
			playedOutput := replay.playFirstTurn(protocol, client)
			replay.AssertMatchesBareOutput(t, protocol.Name, playedOutput)
		})
	}
}

func parseRecordedClient(protocol Protocol, input []byte) recordedClient {
	client := recordedClient{methods: map[string]string{}, responses: map[string][]byte{}}
	for line := range bytes.Lines(input) {
		head := parseHead(line)
		if method, ok := protocol.RenamedMethods[head.Method]; ok {
			head.Method = method
		}
		if head.IsResponse() {
			client.responses[string(head.ID)] = line
		} else {
			client.methods[string(head.ID)] = head.Method
		}
		if head.Method == protocol.ResumeMethod && client.sessionID == "" {
			client.sessionID = string(sessionIDPattern.FindSubmatch(line)[1])
		}
	}
	return client
}

// parseHead returns the zero value for a line that is not a JSON-RPC message.
func parseHead(line []byte) rpc.Head {
	var head rpc.Head
	_ = record.Unmarshal(line, &head)
	return head
}

// playFirstTurn plays lines until the turn is done, and returns those lines.
func (r *Replay) playFirstTurn(protocol Protocol, client recordedClient) []byte {
	var playedOutput []byte
	for _, line := range r.remainingLines {
		if r.GetState().Done {
			break
		}
		playedOutput = append(playedOutput, line...)
		if bytes.Contains(line, []byte(protocol.CancelMarker)) {
			r.CallDriver(func(d adapter.Driver) { d.Cancel() })
		}
		head := parseHead(line)
		if head.IsResponse() {
			id := r.takeRequestID(client.methods[string(head.ID)])
			if id == nil {
				continue // The recorded client sent a request that the driver does not need.
			}
			line = record.Rewrite(line, &rpc.Head{ID: id})
		}
		r.RecordOutput(bytes.TrimSpace(line))
		if response := client.responses[string(head.ID)]; head.IsRequest() && response != nil {
			r.answerAsRecorded(response)
			if !r.hasSentResponse(head.ID) {
				r.t.Errorf("expected a response to %s, but the driver sent none", line)
			}
		}
	}
	return playedOutput
}

// answerAsRecorded answers the open approval request, if any, with the decision in response.
func (r *Replay) answerAsRecorded(response []byte) {
	if !r.parser.Turn.HasOpenRequest() {
		return
	}
	decision := record.DecisionAllow
	if denialPattern.Match(response) {
		decision = record.DecisionDeny
	}
	r.AnswerRequest(r.GetLastRequest().ApprovalID, decision)
}

func (r *Replay) hasSentResponse(id record.RawJSON) bool {
	return slices.ContainsFunc(r.GetState().Sent, func(line string) bool {
		head := parseHead([]byte(line))
		return head.IsResponse() && bytes.Equal(head.ID, id)
	})
}

// AssertMatchesBareOutput ends the run. It fails the test unless the run has the same outcome,
// answer and usage as playedOutput has when it is read as bare output of runtimeName.
func (h *DriverHarness) AssertMatchesBareOutput(t *testing.T, runtimeName string, playedOutput []byte) {
	t.Helper()
	h.CallDriver(func(adapter.Driver) { h.parser.Close(nil, false) })
	expected := summarizeRunEnd(Normalize(t, runtimeName, playedOutput).End)
	expected.Denials = 0 // Denials are not compared.

	state := h.GetState()
	turn := h.parser.Turn
	actual := ExpectedResult{Usage: turn.Usage}
	actual.Text, _ = turn.GetFinalAnswer()
	if state.Result == nil {
		actual.Outcome = record.Failed
		actual.Class = record.ClassTransient
		actual.Usage.CostIncomplete = turn.Usage.TotalTokens() > 0
	} else {
		actual.Outcome = state.Result.Outcome
		if state.Result.Error != nil {
			actual.Class = state.Result.Error.Class
		}
	}
	if actual != expected || state.Failure != nil {
		t.Errorf("expected %+v\nactual   %+v (connection failure: %v)", expected, actual, state.Failure)
	}
	assertNoUnknownEvents(t, NormalizedRun{Events: state.Events})
}
