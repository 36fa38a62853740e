package policy

// This file decides what a usage limit means for a message that is ready to run.

import (
	"fmt"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A QuotaAction is what happens to a message whose runtime has reached its usage limit.
type QuotaAction int

// The quota actions.
const (
	QuotaWait   QuotaAction = iota // the thread waits until the limit resets
	QuotaSwitch                    // the thread switches to Settings.Fallback
	QuotaFail                      // the message fails, and the thread becomes dead
)

// QuotaInput is everything that DecideQuotaAction depends on.
type QuotaInput struct {
	Phase    record.Phase
	Settings record.Settings
	ResetAt  record.Time // when the limit of the phase's runtime resets

	FallbackResetAt  record.Time // when the fallback's own limit resets, or 0 if it has not reached it
	FallbackRunnable bool        // false if the fallback is blocked on every worker that could run the thread
}

// DecideQuotaAction prefers the fallback runtime if it is available before the limit resets.
func DecideQuotaAction(input QuotaInput) QuotaAction {
	hasFallback := input.Settings.Fallback != "" && IsAgent(input.Phase)
	switch {
	case hasFallback && input.FallbackRunnable && input.FallbackResetAt < input.ResetAt:
		return QuotaSwitch
	case input.Settings.FailOnQuota:
		return QuotaFail
	}
	return QuotaWait
}

// CanSkipQuotaWait reports whether DecideQuotaAction can return anything but QuotaWait for settings.
func CanSkipQuotaWait(settings record.Settings) bool {
	return settings.Fallback != "" || settings.FailOnQuota
}

// IsOnFallback reports whether settings have been switched away from their primary runtime.
func IsOnFallback(settings record.Settings) bool {
	return settings.Primary != nil && settings.Primary.Runtime == settings.Fallback
}

// SwapRuntimes returns settings with Runtime and Fallback exchanged. Model, Args and Agent are
// specific to the primary runtime, so they are saved in Primary until the next swap restores them.
func SwapRuntimes(settings record.Settings) record.Settings {
	var restored record.PrimaryRuntimeSettings
	if IsOnFallback(settings) {
		restored = *settings.Primary
		settings.Primary = nil
	} else {
		settings.Primary = &record.PrimaryRuntimeSettings{
			Runtime: settings.Runtime,
			Model:   settings.Model,
			Args:    settings.Args,
			Agent:   settings.Agent,
		}
	}
	settings.Runtime, settings.Fallback = settings.Fallback, settings.Runtime
	settings.Model = restored.Model
	settings.Args = restored.Args
	settings.Agent = restored.Agent
	return settings
}

// ExplainQuotaSwitch returns the warning for a thread that leaves settings.Runtime at a usage limit.
func ExplainQuotaSwitch(settings record.Settings) string {
	return fmt.Sprintf("%s has met its usage limit, so the thread moves to %s", settings.Runtime, settings.Fallback)
}

// ExplainRuntimeSwitch returns the warning for a thread that leaves settings.Runtime because it cannot run.
func ExplainRuntimeSwitch(settings record.Settings, cause string) string {
	cause = textutil.FormatOneLine(cause, 200)
	return fmt.Sprintf("%s cannot run (%s), so the thread moves to %s", settings.Runtime, cause, settings.Fallback)
}
