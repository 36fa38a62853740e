package supervise

import (
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// IfBusy selects what happens when another process tree holds a command's scope.
type IfBusy int

// The values of IfBusy.
const (
	IfBusyWait    IfBusy = iota // wait until the scope is free
	IfBusyRefuse                // fail with ErrLockHeld
	IfBusyReplace               // terminate the other tree, and wait until it has exited
)

// A Command describes a program to run and how to supervise it.
type Command struct {
	Path string
	Dir  string
	Args []string // Args[0] is the program's name
	Env  []string

	// MarkerVariable is a NAME=VALUE entry of Env that no other process tree has. It
	// identifies the tree's processes if the supervisor is killed.
	MarkerVariable string
	Scope          string // if not empty, at most one tree with this key runs at a time
	IfBusy         IfBusy
	TempDirectory  string // removed after the tree has exited
	HasWrapper     bool   // Path is a wrapper of the actual command, as wrapper.go describes

	// If neither Stdin nor OpenStdin is set, stdin is /dev/null. With PTY, stdin is always open.
	Stdin     *os.File // inherited by the command, or copied to its terminal
	OpenStdin bool     // stdin is a pipe that Process.Write writes to

	PTY        bool
	Cols, Rows int

	// GracePeriod is the delay between SIGTERM and SIGKILL for the processes that remain when the command exits.
	GracePeriod time.Duration
	// ForcedGracePeriod replaces GracePeriod when the client has died or Deadline has passed.
	ForcedGracePeriod time.Duration

	// Deadline is when the tree is terminated, unless Process.SetDeadline changes it. Zero means no deadline.
	Deadline time.Time
	// ResumeGracePeriod is the time allowed for extending Deadline after the machine resumes from suspend.
	ResumeGracePeriod time.Duration
}

// BuildEnvironment returns the inherited variables without those named in unset, and
// with the variables in set added or replaced.
func BuildEnvironment(inherited, unset []string, set map[string]string) []string {
	var env []string
	for _, entry := range inherited {
		name, _, _ := strings.Cut(entry, "=")
		if _, replaced := set[name]; !replaced && !slices.Contains(unset, name) {
			env = append(env, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		env = append(env, name+"="+set[name])
	}
	return env
}

// encodeStartRequest returns the fields of the requestStart message for c.
// It replaces c.Scope with the path of the scope's lock file.
func (c *Command) encodeStartRequest() []string {
	var scopePath string
	if c.Scope != "" {
		scopePath = getLockPath("scope", c.Scope)
	}
	fields := []string{
		requestStart,
		c.Path,
		c.Dir,
		c.MarkerVariable,
		scopePath,
		encodeInt(c.IfBusy),
		c.TempDirectory,
		encodeBool(c.PTY),
		encodeBool(c.HasWrapper),
		encodeInt(c.GracePeriod),
		encodeInt(c.ForcedGracePeriod),
		encodeTime(c.Deadline),
		encodeInt(c.ResumeGracePeriod),
		encodeInt(len(c.Args)),
	}
	return slices.Concat(fields, c.Args, c.Env)
}

// readCommand decodes the fields that follow the message type in the result of encodeStartRequest.
func (m *message) readCommand() Command {
	c := Command{
		Path:              m.readString(),
		Dir:               m.readString(),
		MarkerVariable:    m.readString(),
		Scope:             m.readString(),
		IfBusy:            IfBusy(m.readInt()),
		TempDirectory:     m.readString(),
		PTY:               m.readBool(),
		HasWrapper:        m.readBool(),
		GracePeriod:       m.readDuration(),
		ForcedGracePeriod: m.readDuration(),
		Deadline:          m.readTime(),
		ResumeGracePeriod: m.readDuration(),
	}
	argCount := m.readInt()
	c.Args = m.fields[:argCount]
	c.Env = m.fields[argCount:]
	return c
}

// A TerminationCause holds the "reason" and "why" values of a run-end record.
type TerminationCause struct{ Reason, Why string }

// An Exit describes how a command ended. It is reported after the whole process tree has exited.
type Exit struct {
	// TerminationCause is the first cause that the supervisor received or detected. Its Reason is
	// record.ReasonExit or ReasonSignal if the command ended by itself, and ReasonLost if the supervisor died.
	TerminationCause
	Status *syscall.WaitStatus // nil if the command never started, or if its exit was not observed
	Err    error               // set with record.ReasonSpawnError: ErrLockHeld, the errno of exec, or a lock error
}
