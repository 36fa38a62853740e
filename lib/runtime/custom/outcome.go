package custom

import (
	"cmp"
	"fmt"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// setResult sets the result of turn from exit, and from the answer and errorMessage in the
// CLI's output. Either of those may be empty.
func setResult(turn *adapter.Turn, exit adapter.Exit, answer, errorMessage string) {
	switch {
	case wasKilled(exit): // Spawn reports the reason.
	case errorMessage != "" || exit.Code != nil && *exit.Code != 0:
		isModelText := errorMessage != "" && errorMessage == answer && !adapter.HasErrorPrefix(answer)
		if errorMessage == "" {
			errorMessage = adapter.AppendStderr(fmt.Sprintf("exit status %d", *exit.Code), exit.Stderr)
		}
		switch {
		case turn.Start.Resumed && answer == "" && isSessionLostMessage(errorMessage):
			turn.Fail(record.ClassTransient, errorMessage).Code = record.CodeSessionLost
			turn.SessionID = ""
		case isModelText || !turn.FailOnProviderError(policy.ProviderError{Message: errorMessage}, ""):
			turn.Fail(record.ClassTransient, errorMessage)
		}
	case exit.Bare:
		turn.Fail(record.ClassPermanent, "bare output does not include this runtime's exit status: run it with convoy-spawn -r")
	default:
		// An ID that Convoy generated is recorded only on success, because a run that
		// failed may not have created the session.
		turn.SetSessionID(cmp.Or(turn.SessionID, turn.Start.SessionID))
		turn.Succeed(answer)
	}
}

func wasKilled(exit adapter.Exit) bool { return exit.Code == nil && !exit.Bare }

// isSessionLostMessage reports whether an error message says that the session does not exist.
func isSessionLostMessage(message string) bool {
	message = strings.ToLower(message)
	hasPhrase := func(phrase string) bool { return strings.Contains(message, phrase) }
	for _, noun := range []string{"session", "conversation", "thread", "rollout"} {
		if hasPhrase("no "+noun) || hasPhrase("no such "+noun) || hasPhrase("unknown "+noun) {
			return true
		}
		if hasPhrase(noun) && (hasPhrase("not found") || hasPhrase("does not exist")) {
			return true
		}
	}
	return false
}
