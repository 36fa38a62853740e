package spawn

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// An agent is one agent process, which may serve several runs. It implements its driver's
// adapter.Link. One run owns it at a time, and monitorWarmProcess owns it between runs.
type agent struct {
	order         record.Order // the order that it was started for, with its current session ID
	launch        adapter.Launch
	process       *supervise.Process
	pid           int
	tempDirectory string // created by the first writeTempFile
	hasTempFiles  atomic.Bool

	driverMessages *mailbox[driverMessage]
	driverOutput   chan []byte   // lines that the driver received other than from stdout
	closed         chan struct{} // closed by releaseResources

	partialOutput map[string][]byte // the incomplete line or character of each stream
	midLine       bool              // the last stdout record did not end with a newline
	backlog       []supervise.Event // output that arrived between runs
	warmRequests  chan warmRequest

	hostSlot *supervise.RunLock // set when the process outlives the run that started it
}

// A driverMessage is one call from a driver to its link. Exactly one field is set.
type driverMessage struct {
	inputLine          []byte
	failure            *record.Failure
	deliveredMessageID string
}

func newAgent(order record.Order) *agent {
	tempDirectory, _ := filepath.Abs(filepath.Join(os.TempDir(), "convoy-"+rand.Text()))
	return &agent{
		order:          order,
		tempDirectory:  tempDirectory,
		driverMessages: newMailbox[driverMessage](),
		driverOutput:   make(chan []byte, 64),
		closed:         make(chan struct{}),
		partialOutput:  map[string][]byte{},
	}
}

// writeTempFile writes data to a new file and returns its path. Each file has its own
// directory, so that it can keep its name.
func (a *agent) writeTempFile(name string, data []byte) (string, error) {
	dir := filepath.Join(a.tempDirectory, rand.Text()[:8])
	name = filepath.Base(name)
	if !filepath.IsLocal(name) || name == "." {
		name = "file"
	}
	a.hasTempFiles.Store(true)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", &record.Failure{Class: record.ClassTransient, Message: err.Error()}
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, data, 0o600)
}

// releaseResources is called once, when the process is gone or has failed to start.
func (a *agent) releaseResources() {
	a.hostSlot.Release()
	close(a.closed)
	if a.launch.Driver != nil {
		a.launch.Driver.Release()
	}
	if a.hasTempFiles.Load() {
		_ = os.RemoveAll(a.tempDirectory) // the supervisor has already done so, unless it was killed
	}
}

func appendNewline(line []byte) []byte { return append(slices.Clip(line), '\n') }

// Send records line as input, and writes it to the process's stdin.
func (a *agent) Send(line []byte) {
	line = appendNewline(line)
	a.driverMessages.putItem(driverMessage{inputLine: line})
	a.process.Write(line)
}

// RecordInput records line as input that the driver has sent by other means.
func (a *agent) RecordInput(line []byte) {
	a.driverMessages.putItem(driverMessage{inputLine: appendNewline(line)})
}

// RecordOutput records line as stdout. It blocks while driverOutput is full.
func (a *agent) RecordOutput(line []byte) {
	select {
	case a.driverOutput <- appendNewline(line):
	case <-a.closed:
	}
}

// ConfirmDelivery reports that the agent has received the steering message with ID messageID.
func (a *agent) ConfirmDelivery(messageID string) {
	a.driverMessages.putItem(driverMessage{deliveredMessageID: messageID})
}

// Fail ends the current run with failure.
func (a *agent) Fail(failure *record.Failure) {
	a.driverMessages.putItem(driverMessage{failure: failure})
}
