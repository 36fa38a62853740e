package claude

import (
	"cmp"

	"convoy/lib/record"
)

// maxResetSeconds is the latest reset time, in Unix seconds, that is accepted as valid.
const maxResetSeconds = 1e11

// handleRateLimit emits a usage-limit event for the window that rejected the request or,
// if none did, for the window with the highest utilization.
func (r *reader) handleRateLimit(info rateLimitInfo) {
	r.turn.Billing = cmp.Or(r.turn.Billing, record.BillingSubscription)
	selected := info.rateLimitWindow
	if info.Status == "rejected" {
		selected.Utilization = 1
	} else {
		selected.Utilization = max(info.Utilization, info.Windows[info.Type].Utilization)
		for _, window := range info.Windows {
			if compareWindows(window, selected) > 0 {
				selected.Utilization = window.Utilization
				selected.ResetsAt = window.ResetsAt
			}
		}
	}
	r.rateLimit = selected
	r.turn.Emit(record.KindUsageLimit, record.Event{ResetsAt: selected.getResetTime(), Utilization: min(selected.Utilization, 1)})
}

// compareWindows orders windows by utilization, and then by reset time.
func compareWindows(a, b rateLimitWindow) int {
	return cmp.Or(cmp.Compare(a.Utilization, b.Utilization), cmp.Compare(a.ResetsAt, b.ResetsAt))
}

// getResetTime returns w.ResetsAt, or zero if a record could not represent that time.
func (w rateLimitWindow) getResetTime() record.Time {
	if w.ResetsAt < 0 || w.ResetsAt > maxResetSeconds {
		return 0
	}
	return record.Time(w.ResetsAt * 1000)
}
