package codex

import (
	"cmp"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// An Error is the reason that a turn failed or is being retried. "codex exec" sets only Message.
type Error struct {
	Message string         `json:"message"`
	Details string         `json:"additionalDetails"`
	Info    record.RawJSON `json:"codexErrorInfo"` // a name, or an object with the HTTP status
}

const loginHint = "; run codex login, or set the provider's API key"

// failureClassByName has the errors that are specific to Codex.
var failureClassByName = map[string]string{
	"unauthorized":                record.ClassRuntime,
	"sessionBudgetExceeded":       record.ClassPermanent,
	"cyberPolicy":                 record.ClassPermanent,
	"bioPolicy":                   record.ClassPermanent,
	"misalignmentPolicyViolation": record.ClassPermanent,
	"inferenceHookDenied":         record.ClassPermanent,
	"tooManyDenials":              record.ClassPermanent,
}

// errorPatterns classify Codex's own errors by their messages. The first match applies.
var errorPatterns = []struct{ text, class, code string }{
	{"no rollout found", record.ClassTransient, record.CodeSessionLost},
	{"thread not found", record.ClassTransient, record.CodeSessionLost},
	{"invalid session id", record.ClassTransient, record.CodeSessionLost},
	{"already has an active writer", record.ClassTransient, ""},
	{"missing environment variable", record.ClassRuntime, ""},
	{"sign in again", record.ClassRuntime, ""},
}

// FailTurn fails turn with e. An unrecognized error gets the failure class defaultClass.
func (e Error) FailTurn(turn *adapter.Turn, defaultClass string) {
	var name, code string
	_ = record.Unmarshal(e.Info, &name) // an object has no name; it only describes a connection failure
	class := failureClassByName[name]
	lower := strings.ToLower(e.Message)
	for _, p := range errorPatterns {
		if class == "" && strings.Contains(lower, p.text) {
			class, code = p.class, p.code
		}
	}
	message := cmp.Or(e.Message, "the turn failed, and Codex gave no reason")
	reported := policy.ProviderError{Status: e.getStatus(), Type: string(e.Info), Message: message}
	if class == "" && turn.FailOnProviderError(reported, loginHint) {
		return
	}
	if class == record.ClassRuntime {
		message += loginHint
	}
	failure := turn.Fail(cmp.Or(class, defaultClass), message)
	failure.Code = code
}

// getStatus returns the HTTP status in e.Info, or 0.
func (e Error) getStatus() int {
	var variants map[string]struct {
		Status int `json:"httpStatusCode"`
	}
	_ = record.Unmarshal(e.Info, &variants) // a name has no status
	for _, variant := range variants {
		return variant.Status
	}
	return 0
}

// ReportStartupFailure fails turn with the first error on stderr if Codex exited before it
// opened a session, for example because of an invalid flag or config, or an unknown thread.
func ReportStartupFailure(turn *adapter.Turn, exit adapter.Exit) {
	if turn.Result != nil || turn.SessionID != "" || exit.Code == nil || *exit.Code == 0 {
		return
	}
	for line := range strings.Lines(exit.Stderr) {
		if !strings.HasPrefix(strings.ToLower(line), "error") {
			continue
		}
		class := record.ClassTransient
		if *exit.Code == 2 {
			class = record.ClassPermanent
		} else if strings.Contains(line, "config") {
			class = record.ClassRuntime
		}
		cause := strings.TrimLeft(line[len("error"):], ": ")
		Error{Message: textutil.FormatOneLine(cause, 1000)}.FailTurn(turn, class)
		return
	}
}
