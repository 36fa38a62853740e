package rpc_test

import (
	"slices"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/rpc"
)

// recordingConnection records the lines that are passed to Send.
type recordingConnection struct {
	adapter.Connection
	sentLines []string
}

func (c *recordingConnection) Send(line []byte) { c.sentLines = append(c.sentLines, string(line)) }

func TestClientEncodesMessages(t *testing.T) {
	connection := &recordingConnection{}
	client := rpc.Client{Connection: connection, Version: "2.0"}
	client.Call("first", []int{1})
	client.Notify("cancel", nil)
	client.Call("second", nil)
	client.Reply(record.RawJSON(`"a"`), "ok")
	client.ReplyUnsupported(record.RawJSON(`7`))
	client.ReplyUnsupported(record.RawJSON(`{`)) // A malformed ID gets no reply.
	expected := []string{
		`{"jsonrpc":"2.0","id":1,"method":"first","params":[1]}`,
		`{"jsonrpc":"2.0","method":"cancel"}`,
		`{"jsonrpc":"2.0","id":2,"method":"second"}`,
		`{"jsonrpc":"2.0","id":"a","result":"ok"}`,
		`{"jsonrpc":"2.0","id":7,"error":{"code":-32601,"message":"Method not found"}}`,
	}
	if actual := connection.sentLines; !slices.Equal(actual, expected) {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}

func TestDecodeKeepsHeadOfUnexpectedMessage(t *testing.T) {
	var message struct {
		rpc.Head
		Params struct{ Count int } `json:"params"`
	}
	isComplete, err := rpc.Decode([]byte(`{"params":"text","id":3,"method":"ask"}`), &message, &message.Head)
	if isComplete || err != nil || !message.IsRequest() {
		t.Errorf("expected only the head of a request, actual %+v (complete: %v, error: %v)", message, isComplete, err)
	}
}

// newPendingRequests returns a PendingRequests with the agent's request 1 open, as approval R.1.
func newPendingRequests() *rpc.PendingRequests[string] {
	pending := &rpc.PendingRequests[string]{Turn: adapter.NewTurn(record.RunStart{Head: record.Head{Run: "R"}})}
	pending.RequestApproval(record.RawJSON("1"), record.Event{ToolCallID: "call"}, "detail")
	return pending
}

func TestRequestIDsAreScopedByDirection(t *testing.T) {
	pending := newPendingRequests()
	pending.RecordSentLine([]byte(`{"id":1,"method":"prompt"}`))
	for _, expected := range []string{"prompt", ""} {
		if actual := pending.MatchResponse(record.RawJSON("1")); actual != expected {
			t.Errorf("MatchResponse: expected %q, actual %q", expected, actual)
		}
	}
	if request, ok := pending.Find("R.1"); !ok || request.Detail != "detail" {
		t.Errorf("expected the agent's request to stay open, actual %+v", pending.Open)
	}
	pending.RecordSentLine([]byte(`{"id":1,"result":{}}`))
	if len(pending.Open) != 0 || pending.Turn.HasOpenRequest() {
		t.Errorf("expected the response to close the agent's request, actual %+v", pending.Open)
	}
}

func TestVerdictsAreInferredOnlyForBareOutput(t *testing.T) {
	for stdinRecorded, expected := range map[bool]int{false: 1, true: 0} {
		pending := newPendingRequests()
		pending.StdinRecorded = stdinRecorded
		pending.InferVerdicts("call", true)
		if actual := len(pending.Turn.Denials); actual != expected {
			t.Errorf("StdinRecorded=%v: expected %d denials, actual %d", stdinRecorded, expected, actual)
		}
	}
}
