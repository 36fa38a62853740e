package policy

// This file decides when a thread's session is replaced by a new one.

import (
	"fmt"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// ShouldReplaceSession reports whether failure costs the session instead of the thread. That
// happens once, until a run succeeds or a user retries the thread.
func ShouldReplaceSession(failure *record.Failure, counters Counters) bool {
	return failure != nil && !counters.SessionReplaced &&
		(failure.Code == record.CodeSessionRejected || failure.Code == record.CodeSessionTooLong)
}

// ExplainSessionReplacement returns the warning for a session that is replaced after failure.
func ExplainSessionReplacement(failure *record.Failure) string {
	cause := "the provider rejected the session"
	if failure.Code == record.CodeSessionTooLong {
		cause = "the session is too long"
	}
	return fmt.Sprintf("%s (%s), so a new session continues from a summary", cause, textutil.FormatOneLine(failure.Message, 200))
}
