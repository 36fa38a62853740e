package runtimetest

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A DriverHarness calls a driver as spawn does, and is the driver's adapter.Connection.
// The test supplies the agent's output.
type DriverHarness struct {
	Job    adapter.Job
	Launch adapter.Launch

	driverMu sync.Mutex // held while the driver or its reader is called
	parser   adapter.OutputParser

	stateMu       sync.Mutex // guards the fields below
	state         DriverState
	unparsedInput [][]byte // the sent lines that the reader has not seen yet
}

// DriverState is what a driver has done in the current run.
type DriverState struct {
	Sent      []string // the lines passed to Send and RecordInput
	Events    []record.Event
	Delivered []string        // the message IDs passed to ConfirmDelivery
	Failure   *record.Failure // the failure passed to Fail
	Result    *adapter.Result
	Done      bool
}

// NewDriverHarness creates the driver of runtime for order, and begins the first turn.
// It does not start a process.
func NewDriverHarness(t *testing.T, runtime *adapter.Runtime, order record.Order) *DriverHarness {
	t.Helper()
	tempDirectory := t.TempDir()
	writeTempFile := func(name string, data []byte) (string, error) {
		path := filepath.Join(tempDirectory, filepath.Base(name))
		return path, os.WriteFile(path, data, 0o600)
	}
	job := adapter.Job{Order: order, WriteTempFile: writeTempFile}
	launch, err := runtime.Launch(job)
	if err != nil {
		t.Fatal(err)
	}
	harness := &DriverHarness{Job: job, Launch: launch}
	t.Cleanup(func() { harness.CallDriver(adapter.Driver.Release) })
	harness.BeginTurn(order)
	return harness
}

// BeginTurn begins a turn for order. A second call simulates the reuse of a warm process.
func (h *DriverHarness) BeginTurn(order record.Order) {
	h.CallDriver(func(driver adapter.Driver) {
		h.Job.Order = order
		h.stateMu.Lock()
		h.state = DriverState{}
		h.stateMu.Unlock()
		start := record.RunStart{
			Head:      order.Head,
			Settings:  order.Settings,
			Prompt:    order.Prompt,
			SessionID: h.Launch.SessionID,
			UsageBase: order.UsageBase,
		}
		if order.SessionID != "" {
			start.SessionID = order.SessionID
			start.Resumed = true
		}
		h.parser = adapter.OutputParser{Turn: adapter.NewTurn(start)}
		h.parser.Reader = driver.BeginTurn(h.Job, h.parser.Turn, h)
	})
}

// CallDriver runs call with exclusive access to the driver, and then passes the lines that
// the driver sent to its reader.
func (h *DriverHarness) CallDriver(call func(adapter.Driver)) {
	h.driverMu.Lock()
	defer h.driverMu.Unlock()
	call(h.Launch.Driver)
	for {
		h.stateMu.Lock()
		lines := h.unparsedInput
		h.unparsedInput = nil
		h.state.Events = append(h.state.Events, h.parser.Turn.TakeEvents()...)
		h.state.Result = h.parser.Turn.Result
		h.state.Done = h.parser.Turn.IsDone()
		h.stateMu.Unlock()
		if len(lines) == 0 {
			return
		}
		for _, line := range lines {
			h.parser.Write(record.Stdin, line)
		}
	}
}

// flushInput passes the lines that the driver's goroutines have sent to the reader.
func (h *DriverHarness) flushInput() { h.CallDriver(func(adapter.Driver) {}) }

// AnswerRequest answers an approval request as a user would.
func (h *DriverHarness) AnswerRequest(approvalID, decision string, answers ...string) {
	h.CallDriver(func(driver adapter.Driver) {
		verdict := record.Verdict{Decision: decision, Answers: answers, By: record.ByUser}
		h.parser.Turn.ResolveRequest(approvalID, verdict)
		driver.Answer(record.Control{ApprovalID: approvalID, Verdict: verdict})
	})
}

// GetState returns what the driver has done so far.
func (h *DriverHarness) GetState() DriverState {
	h.flushInput()
	h.stateMu.Lock()
	defer h.stateMu.Unlock()
	return h.state
}

// RecordOutput implements adapter.Connection. The test calls it for each line of the agent's output.
func (h *DriverHarness) RecordOutput(line []byte) {
	h.flushInput()
	h.CallDriver(func(adapter.Driver) { h.parser.Write(record.Stdout, []byte(string(line)+"\n")) })
}

// Send implements adapter.Connection.
func (h *DriverHarness) Send(line []byte) {
	h.stateMu.Lock()
	defer h.stateMu.Unlock()
	h.state.Sent = append(h.state.Sent, string(line))
	h.unparsedInput = append(h.unparsedInput, []byte(string(line)+"\n"))
}

// RecordInput implements adapter.Connection.
func (h *DriverHarness) RecordInput(line []byte) { h.Send(line) }

// ConfirmDelivery implements adapter.Connection.
func (h *DriverHarness) ConfirmDelivery(messageID string) {
	h.stateMu.Lock()
	defer h.stateMu.Unlock()
	h.state.Delivered = append(h.state.Delivered, messageID)
}

// Fail implements adapter.Connection.
func (h *DriverHarness) Fail(failure *record.Failure) {
	h.stateMu.Lock()
	defer h.stateMu.Unlock()
	h.state.Failure = failure
}
