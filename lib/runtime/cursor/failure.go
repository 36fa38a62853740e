package cursor

import (
	"slices"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

const loginHint = "; run `cursor-agent login` as the worker's user, or give it a valid CURSOR_API_KEY"

// knownErrors are Cursor's own errors that an immediate retry would not fix. The first match applies.
var knownErrors = [...]struct{ substring, class string }{
	{"Cannot use this model", record.ClassPermanent},
	{"Named models unavailable", record.ClassPermanent},
	{"error: unknown option", record.ClassPermanent},
	{"ActionRequiredError", record.ClassQuota},
}

// failOnKnownError fails the turn if a line of text is one of knownErrors or a provider's
// error, and reports whether it did.
func (r *reader) failOnKnownError(text string) bool {
	var messages []string
	for line := range strings.Lines(text) {
		messages = append(messages, strings.TrimSuffix(textutil.FormatOneLine(line, 300), "."))
	}
	for _, known := range knownErrors {
		for _, message := range messages {
			if strings.Contains(message, known.substring) {
				r.turn.Fail(known.class, message)
				return true
			}
		}
	}
	for _, message := range slices.Backward(messages) {
		if r.turn.FailOnProviderError(policy.ProviderError{Message: message}, loginHint) {
			return true
		}
	}
	return false
}
