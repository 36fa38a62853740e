// Package exitcode defines the exit statuses that all commands share, and the error type that carries one.
package exitcode

import (
	"fmt"
	"syscall"
)

// A Status is an exit status. All commands use the same values.
type Status int

// The exit statuses. 124, 126, 127 and 128+N have the same meaning as for timeout(1).
const (
	Failed    Status = 1  // a run failed or was cancelled
	Usage     Status = 2  // invalid usage, configuration or input
	NoResult  Status = 3  // no work, or no such thread
	Conflict  Status = 4  // a lease was lost, a name is in use, or a request is already answered
	IO        Status = 74 // database or I/O failure; also any error without a status
	TempFail  Status = 75 // the run was suspended, or the failure is temporary
	Timeout   Status = 124
	CannotRun Status = 126
	NotFound  Status = 127

	// BrokenPipe is the status that a shell reports for a process that SIGPIPE terminated.
	BrokenPipe = 128 + Status(syscall.SIGPIPE)
)

// Error makes a Status usable as an error. A command returns an unwrapped Status to exit without a message.
func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Errorf returns an error that makes a command exit with status s.
func (s Status) Errorf(format string, args ...any) *CommandError {
	return &CommandError{Status: s, Err: fmt.Errorf(format, args...)}
}

// A CommandError is an error with an exit status and an optional hint that tells the user what to do next.
type CommandError struct {
	Status Status
	Err    error
	Hint   string
}

// Hintf sets e.Hint, and returns e.
func (e *CommandError) Hintf(format string, args ...any) *CommandError {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *CommandError) Error() string { return e.Err.Error() }
func (e *CommandError) Unwrap() error { return e.Err }
