package record

import (
	"errors"

	"convoy/lib/exitcode"
)

// KindAPIError is the kind of the HTTP API's errors.
const KindAPIError = "error"

// An APIError is the JSON form of an error in the HTTP API.
type APIError struct {
	Kind    string          `json:"kind"`
	Message string          `json:"message"`
	Hint    string          `json:"hint,omitempty"`
	Status  exitcode.Status `json:"status"` // the exit status of a command that fails with this error
}

// NewAPIError converts err, keeping its exit status and hint.
func NewAPIError(err error) *APIError {
	apiErr := &APIError{Kind: KindAPIError, Message: err.Error(), Status: exitcode.IO}
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok {
		apiErr.Hint = commandErr.Hint
		apiErr.Status = commandErr.Status
	} else if status, ok := errors.AsType[exitcode.Status](err); ok {
		apiErr.Status = status
	}
	return apiErr
}

// ToCommandError is the inverse of NewAPIError.
func (e *APIError) ToCommandError() *exitcode.CommandError {
	return e.Status.Errorf("%s", e.Message).Hintf("%s", e.Hint)
}
