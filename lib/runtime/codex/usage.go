package codex

// This file handles notifications about token usage and usage limits.

import (
	"cmp"

	"convoy/lib/record"
)

// maxResetSeconds bounds a reset time in Unix seconds. Much later times have no RFC 3339 form.
const maxResetSeconds = 1 << 36

// recordTokenUsage stores a thread's cumulative usage. It adds the increase to the run's
// usage only if isCurrentTurn is true.
func (r *reader) recordTokenUsage(p *notificationParams, isCurrentTurn bool) {
	usage := p.TokenUsage
	total := usage.Total.toUsage()
	previous, hasPrevious := r.usageByThread[p.ThreadID]
	r.usageByThread[p.ThreadID] = total
	if isCurrentTurn && hasPrevious {
		r.turn.Usage = r.turn.Usage.Add(ComputeUsageDelta(total, previous))
	} else if isCurrentTurn {
		r.turn.Usage = r.turn.Usage.Add(usage.Last.toUsage())
	}
	if p.ThreadID == r.threadID {
		r.turn.UsageTotal = &total
		r.turn.Emit(record.KindContextWindow, record.Event{UsedTokens: usage.Last.Total, MaxTokens: usage.Window})
	}
}

// emitUsageLimit reports the more constrained of the account's two windows. Either may be nil.
func (r *reader) emitUsageLimit(primary, secondary *rateLimitWindow) {
	selected := primary
	if primary == nil || secondary != nil && compareWindows(secondary, primary) > 0 {
		selected = secondary
	}
	if selected == nil {
		return
	}
	e := record.Event{Utilization: min(max(selected.UsedPercent/100, 0), 1)}
	if selected.ResetsAt > 0 && selected.ResetsAt < maxResetSeconds {
		e.ResetsAt = record.Time(selected.ResetsAt * 1000)
	}
	r.resetsAt = 0
	if e.Utilization == 1 {
		r.resetsAt = e.ResetsAt
	}
	r.turn.Emit(record.KindUsageLimit, e)
}

// compareWindows orders windows by utilization, capped at 100%, and then by reset time.
func compareWindows(a, b *rateLimitWindow) int {
	return cmp.Or(
		cmp.Compare(min(a.UsedPercent, 100), min(b.UsedPercent, 100)),
		cmp.Compare(a.ResetsAt, b.ResetsAt),
	)
}
