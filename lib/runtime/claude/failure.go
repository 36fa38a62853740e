package claude

// This file assigns a failure class to each of Claude's errors.

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

const loginHint = "; run `claude auth login` as the worker's user, or give it a valid ANTHROPIC_API_KEY"

// permanentReasons are the values of terminal_reason that would recur on a retry.
var permanentReasons = []string{
	"max_turns",
	"budget_exhausted",
	"hook_stopped",
	"stop_hook_prevented",
}

// failTurn fails the turn with the error in a result line.
func (r *reader) failTurn(line *outputLine) {
	errorTexts := slices.DeleteFunc(line.Errors, func(text string) bool { return strings.HasPrefix(text, "[ede_diagnostic]") })
	defaultMessage := "the turn ended with " + cmp.Or(line.TerminalReason, line.Subtype, "no status")
	message := cmp.Or(strings.Join(errorTexts, "; "), string(line.Result), defaultMessage)
	status := line.APIStatus
	switch {
	case line.StartupFailure == "resume_target_not_found",
		len(errorTexts) > 0 && strings.HasPrefix(errorTexts[0], "No conversation found"):
		failure := r.turn.Fail(record.ClassTransient, message)
		failure.Code = record.CodeSessionLost
	case line.APIError == "usage_limit_reached",
		r.rateLimit.Status == "rejected" && (status == 429 || r.apiErrorKind == "rate_limit"):
		failure := r.turn.Fail(record.ClassQuota, message)
		failure.RetryAt = r.rateLimit.getResetTime()
	case line.APIError == "no_credential":
		r.turn.Fail(record.ClassRuntime, removeInteractiveHint(message)+loginHint)
	case line.StartupFailure != "":
		r.turn.Fail(record.ClassRuntime, message)
	case line.TerminalReason == "prompt_too_long", line.TerminalReason == "blocking_limit":
		r.turn.Fail(record.ClassPermanent, message).Code = record.CodeSessionTooLong
	case r.failOnAPIError(line, message):
	case strings.HasPrefix(line.Subtype, "error_max_"),
		slices.Contains(permanentReasons, line.TerminalReason):
		r.turn.Fail(record.ClassPermanent, message)
	default:
		r.turn.Fail(record.ClassTransient, message)
	}
}

// failOnAPIError fails the turn if line reports a known error of the API, and reports whether it did.
func (r *reader) failOnAPIError(line *outputLine, message string) bool {
	if line.APIStatus == 0 && r.apiErrorKind == "" && line.TerminalReason != "api_error" {
		return false // The message may be the model's text.
	}
	if line.APIStatus == 401 || r.apiErrorKind == "authentication_failed" {
		message = removeInteractiveHint(message)
	}
	return r.turn.FailOnProviderError(policy.ProviderError{Status: line.APIStatus, Type: r.apiErrorKind, Message: message}, loginHint)
}

func removeInteractiveHint(message string) string {
	cause, _, _ := strings.Cut(message, " · ")
	return cause
}

// Close detects that Claude rejected its command line, which it reports only on stderr.
func (r *reader) Close(exit adapter.Exit) {
	if r.turn.Result != nil || r.turn.SessionID != "" || exit.Code == nil || *exit.Code == 0 {
		return
	}
	if cause, ok := strings.CutPrefix(exit.Stderr, "error: "); ok {
		r.turn.Fail(record.ClassPermanent, "claude refused its arguments: "+textutil.FormatOneLine(cause, 300))
	}
}
