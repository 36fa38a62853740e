// Package adapter defines the interface that a runtime implements: how to start its
// agent, how to parse the agent's output, and how to send it input.
//
// The same Reader serves spawn, which needs the agent's current state, and normalize,
// which prints the events. Both pass it the same lines in the same order, so both see
// the same events.
package adapter

import (
	"os"
	"slices"

	"convoy/lib/config"
	"convoy/lib/record"
)

// A Runtime is a kind of agent.
type Runtime struct {
	Name         string
	Command      string // the executable, unless the configuration overrides it
	Bundled      bool   // Command is part of Convoy and is installed in the same directory
	InstallHint  string // how to install Command, shown when it is not found
	Capabilities Capabilities

	// PlainTextOutput is true if the output is not a line-based protocol. The Reader then
	// receives chunks of stdout and stderr as they arrive, and the no-output timeout
	// does not apply by default.
	PlainTextOutput bool

	// MatchesOutput reports whether a line of bare output (output that did not pass
	// through spawn) can only have been written by this runtime. It may be nil.
	MatchesOutput func(line []byte) bool

	// NewReader returns the reader for one run.
	NewReader func(*Turn) Reader

	// Launch describes how to start a process for job. An error of type *record.Failure
	// keeps its failure class. Any other error is a permanent failure.
	Launch func(job Job) (Launch, error)

	// SandboxAccess returns what the agent needs inside a sandbox. It may be nil.
	SandboxAccess func(job Job) SandboxAccess

	// NativeArgs returns the arguments that open a session in the agent's own
	// interface. It may be nil.
	NativeArgs func(sessionID string) []string
}

// Capabilities lists the features that a runtime supports. Code outside the runtime's
// own package needs no other information about it.
type Capabilities struct {
	Modes    []string `json:"modes,omitempty"`    // the modes that it enforces; empty if it has no modes
	Resume   bool     `json:"resume,omitempty"`   // resumes a session
	Fork     bool     `json:"fork,omitempty"`     // starts a session as a copy of Order.ForkFrom
	Ask      bool     `json:"ask,omitempty"`      // requests approval and waits for the answer
	Question bool     `json:"question,omitempty"` // asks the user questions
	Steer    bool     `json:"steer,omitempty"`    // accepts a message during a turn
	Files    bool     `json:"files,omitempty"`    // accepts attachments
	Cost     bool     `json:"cost,omitempty"`     // reports cost
	Warm     bool     `json:"warm,omitempty"`     // one process can serve several runs
	Script   bool     `json:"script,omitempty"`   // each prompt is a script: one per run, no summary, optionally on a PTY
	Steps    bool     `json:"steps,omitempty"`    // receives the database location, for durable steps
}

// A Job is an order that is ready to run. Its Mode is one that the runtime supports,
// its Cwd exists, and its Prompt already includes the summary, if there is one.
type Job struct {
	record.Order
	Config config.Runtime

	// Instructions is Convoy's own part of the system prompt.
	Instructions string

	// WriteTempFile writes a private file that is removed when the process exits, and
	// returns its path. Only the last path element of name is used.
	WriteTempFile func(name string, data []byte) (string, error)
}

// Getenv returns the value that the process would have for the environment variable
// name, before the changes that its Launch specifies.
func (j Job) Getenv(name string) string {
	for _, variables := range []map[string]string{j.Env, j.Config.Env} {
		if value, ok := variables[name]; ok {
			return value
		}
	}
	if slices.Contains(j.Config.UnsetEnv, name) {
		return ""
	}
	return os.Getenv(name)
}

// A Launch describes how to start a process. Spawn runs the command with the configured
// args followed by Args, in the job's directory, with PWD set.
type Launch struct {
	Args []string

	// Env holds NAME=VALUE pairs that override inherited variables. Variables from the
	// configuration and the order override them in turn.
	Env []string
	// EnvOverrides holds NAME=VALUE pairs that override all other variables. Each value
	// should therefore incorporate the one that Job.Getenv returns.
	EnvOverrides []string
	// UnsetEnv names the inherited variables to remove.
	UnsetEnv []string

	// Driver communicates with the process, whose stdin stays open. If Driver is nil, spawn
	// writes Stdin and closes the pipe. The run then lasts until the process exits, or
	// until a short delay after its turn is done.
	Driver Driver
	Stdin  []byte

	SessionID         string // the ID of a new session, if the runtime lets the caller choose it
	Buffered          bool   // the process prints nothing until it ends, so a lack of output is not an error
	IgnoresStdinClose bool   // the process does not exit when stdin is closed, so spawn does not wait for that
}

// A Reader parses one run's output into events and a result on its Turn. It must accept
// arbitrary bytes. Its input may begin in the middle of a process's output, because a warm
// process serves several runs. Bare output has no stdin lines and may contain several turns.
type Reader interface {
	// Read parses one line of record.Stdout or record.Stdin. The line is trimmed, is not
	// empty, and is valid only during the call.
	Read(stream string, line []byte)
	// Close is called at the end of the output. A runtime that has no final event derives
	// the result here, from the exit status or stderr.
	Close(Exit)
}

// Exit describes the end of a run's output.
type Exit struct {
	Code   *int   // nil if the process was killed or is still running, and for bare output
	Bare   bool   // the output did not pass through spawn
	Stderr string // the last 4 KiB of stderr
}

// A Driver implements the client side of the protocol with one process. Spawn never calls
// it, or the Reader that it returned, from two goroutines at once. No method may block.
type Driver interface {
	// BeginTurn starts the first turn, or a later turn in a warm process. It returns the
	// runtime's Reader, extended so that it also replies to the lines that it reads.
	BeginTurn(job Job, turn *Turn, connection Connection) Reader
	// Answer responds to a request that the reader passed to Turn.RequestApproval.
	Answer(answer record.Control)
	// Steer sends a message to the running turn. If the runtime confirms it, the driver
	// calls Connection.ConfirmDelivery. Otherwise the message goes into the next run.
	Steer(steer record.Control)
	// Cancel asks the agent to end its turn, and reports whether the request was sent.
	// Spawn signals the process when the turn is done or the grace period has elapsed.
	Cancel() bool
	// Release frees the driver's resources. The process has exited or is being terminated.
	Release()
}

// A Connection connects a driver to its current run. It is safe for concurrent use, and
// only RecordOutput blocks. Lines are passed without their newline. Each line is printed
// as a raw record, and is passed to the Reader after the current call has returned.
type Connection interface {
	// Send writes line to the agent's stdin.
	Send(line []byte)
	// RecordInput records line as stdin without writing it. It is for a request that was
	// sent over another transport.
	RecordInput(line []byte)
	// RecordOutput records line as stdout. It is for output that arrived over another
	// transport. It blocks while the run's queue is full, so it may be called only from a
	// goroutine that the driver started.
	RecordOutput(line []byte)
	// ConfirmDelivery reports that the agent has received the steering message messageID.
	ConfirmDelivery(messageID string)
	// Fail ends the run because the agent is unreachable.
	Fail(*record.Failure)
}
