package adapter

import (
	"slices"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
)

// FailOnProviderError fails the turn if policy.ClassifyProviderError recognizes reported, and
// reports whether it did. It appends loginHint to the message of a failure of class runtime.
func (t *Turn) FailOnProviderError(reported policy.ProviderError, loginHint string) bool {
	classified := policy.ClassifyProviderError(reported)
	if classified == nil {
		return false
	}
	if classified.Class == record.ClassRuntime {
		classified.Message += loginHint
	}
	failure := t.Fail(classified.Class, classified.Message)
	failure.Code = classified.Code
	failure.RetryAt = classified.RetryAt
	return true
}

// HasErrorPrefix reports whether text begins like an error that a CLI prints in place of the model's answer.
func HasErrorPrefix(text string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(strings.TrimSpace(text), prefix) }
	return slices.ContainsFunc([]string{"API Error", "Error:", "You've hit your"}, hasPrefix)
}
