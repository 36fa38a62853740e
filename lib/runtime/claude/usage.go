package claude

// A run's usage is the sum of the usage in its result lines, plus the usage of the model's
// responses since the last result line. Only a result line reports cost.

import (
	"maps"
	"slices"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A usageTracker keeps turn.Usage up to date.
type usageTracker struct {
	turn         *adapter.Turn
	resultUsage  record.Usage // the run's usage at the last result line
	sessionUsage record.Usage // the session's usage at the last result line

	// latestResponses has each agent's latest response. The key is the ID of the tool call
	// that started the agent, or "" for the main agent.
	latestResponses map[string]modelResponse
}

func newUsageTracker(turn *adapter.Turn) usageTracker {
	tracker := usageTracker{turn: turn, latestResponses: map[string]modelResponse{}}
	if base := turn.Start.UsageBase; base != nil {
		tracker.sessionUsage = *base
	}
	return tracker
}

// recordResponse counts response once, however many lines repeat it, and reports whether it is new.
func (u *usageTracker) recordResponse(parentToolUseID string, response modelResponse) bool {
	isNew := u.latestResponses[parentToolUseID].ID != response.ID
	if isNew {
		u.latestResponses[parentToolUseID] = modelResponse{ID: response.ID, Model: response.Model}
	}
	u.updateCounts(parentToolUseID, response.Usage)
	return isNew
}

// updateCounts updates the token counts of an agent's latest response. No count decreases.
func (u *usageTracker) updateCounts(parentToolUseID string, counts tokenCounts) {
	response := u.latestResponses[parentToolUseID]
	previous := response.Usage
	response.Usage = tokenCounts{
		Input:      max(counts.Input, previous.Input),
		CacheRead:  max(counts.CacheRead, previous.CacheRead),
		CacheWrite: max(counts.CacheWrite, previous.CacheWrite),
		Output:     max(counts.Output, previous.Output),
	}
	u.latestResponses[parentToolUseID] = response
	u.turn.Usage = u.turn.Usage.Add(response.Usage.toUsage().Subtract(previous.toUsage()))
}

// applyResult replaces the running count with the usage in a result line, and emits the
// size of the context.
func (u *usageTracker) applyResult(line *outputLine) {
	switch {
	case line.UsageSinceLastResult != nil:
		u.resultUsage = u.resultUsage.Add(line.UsageSinceLastResult.sumUsage())
	case len(line.SessionUsage) > 0: // This version reports only the session's total.
		total := line.SessionUsage.sumUsage()
		if total.TotalTokens() < u.sessionUsage.TotalTokens() { // The counter was reset.
			u.sessionUsage = record.Usage{}
		}
		u.resultUsage = u.resultUsage.Add(total.Subtract(u.sessionUsage))
		u.sessionUsage = total
		u.turn.UsageTotal = &total
	default:
		u.resultUsage = u.turn.Usage
	}
	u.turn.Usage = u.resultUsage

	lastResponse := u.latestResponses[""]
	contextWindow := line.SessionUsage[lastResponse.Model].ContextWindow
	if contextWindow == 0 { // modelUsage has the model under another name, such as NAME[1m].
		for _, model := range line.SessionUsage {
			contextWindow = max(contextWindow, model.ContextWindow)
		}
	}
	if usedTokens := lastResponse.Usage.toUsage().TotalTokens(); usedTokens > 0 {
		u.turn.Emit(record.KindContextWindow, record.Event{UsedTokens: usedTokens, MaxTokens: contextWindow})
	}
	clear(u.latestResponses)
}

func (c tokenCounts) toUsage() record.Usage {
	return record.Usage{
		InputTokens:       c.Input + c.CacheRead + c.CacheWrite,
		CachedInputTokens: c.CacheRead,
		OutputTokens:      c.Output,
	}
}

// sumUsage adds the models in sorted order, so that the floating-point cost is deterministic.
func (m usageByModel) sumUsage() record.Usage {
	var sum record.Usage
	for _, name := range slices.Sorted(maps.Keys(m)) {
		model := m[name]
		counts := tokenCounts{Input: model.Input, CacheRead: model.CacheRead, CacheWrite: model.CacheWrite, Output: model.Output}
		sum = sum.Add(counts.toUsage())
		sum.CostUSD += model.CostUSD
	}
	return sum
}
