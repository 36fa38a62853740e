package normalize

// This file decides whether a run's usage has all of its cost.

import (
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// isCostIncomplete reports whether the agent was stopped before it reported the cost of its turn.
// end.Outcome must be set.
func isCostIncomplete(end *record.RunEnd, turn *adapter.Turn) bool {
	hasUsage := turn.Usage.TotalTokens() > 0
	hasExited := end.ExitCode != nil || end.Signal != ""
	hasStarted := hasUsage || turn.Start.PID != 0 || turn.SessionID != "" || hasExited
	isLoop := end.Error != nil && end.Error.Code == record.CodeLoop
	switch {
	case turn.Start.Script, !hasStarted, end.Reason == record.ReasonSpawnError:
		return false
	case end.Outcome == record.Succeeded, end.Outcome == record.Suspended, end.Reason == record.ReasonTurnEnd:
		return false
	case end.Reason == record.ReasonExit && !isLoop:
		return turn.Result == nil && (hasUsage || hasExited && turn.SessionID != "") // Some agents report usage only at the end.
	}
	return turn.Result == nil || turn.Usage.CostUSD == 0
}
