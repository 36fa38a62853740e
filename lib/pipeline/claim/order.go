package claim

// This file turns what the store has claimed into an order for convoy-spawn.

import (
	"context"
	"time"

	"convoy/lib/config"
	"convoy/lib/config/rule"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/store"
	"convoy/lib/transcript"
)

// summaryKinds are the kinds of the events from which a thread's summary is built.
var summaryKinds = []string{
	record.KindUserMessage, record.KindRunStart, record.KindRunEnd, record.KindText,
	record.KindToolInput, record.KindToolOutput, record.KindToolError,
	record.KindApprovalRequest, record.KindApprovalResolved,
}

// completeOrder fills in the fields that the store cannot compute: DB, Grants and Summary.
func completeOrder(ctx context.Context, db *store.DB, cfg *config.Config, worker *store.Worker, claimed *store.ClaimedOrder) *record.Order {
	order := &claimed.Order
	definition, err := runtime.Find(order.Runtime, cfg.Runtimes)
	if err == nil && definition.Capabilities.Steps && !policy.IsCheck(order.GetPhase()) && !worker.Remote {
		order.DB = db.Name
	}
	order.Sandbox = order.Sandbox || worker.Sandbox
	if (order.Sandbox || order.Batch != nil) && !worker.Remote { // convoy-spawn may not know which database it has to hide
		order.DB = db.Name
	}
	for _, request := range claimed.Granted {
		if request.Truncated {
			continue
		}
		for _, target := range rule.ListTargets(request) {
			order.Grants = append(order.Grants, record.Grant{Action: request.Action, Target: target})
		}
	}
	if claimed.ForkableSession.ID != "" && err == nil && definition.Capabilities.Fork {
		order.ForkFrom = claimed.ForkableSession.ID
		order.UsageBase = claimed.ForkableSession.Usage
	} else if claimed.NeedsSummary {
		order.Summary = summarizeThread(ctx, db, order.Thread, claimed.Ancestors)
	}
	return order
}

// setLocalExpiry converts order.ExpiresAt to this machine's clock, which may differ from the
// database's. convoy-spawn counts LeaseMs from the order's arrival, so if more than one renewal
// interval has elapsed since claimStartedAt, LeaseMs is reduced to the time that remains.
func setLocalExpiry(ctx context.Context, db *store.DB, order *record.Order, claimStartedAt time.Time) {
	lease := record.DurationFromMs(order.LeaseMs)
	remaining := lease - time.Since(claimStartedAt)
	if remaining < lease*(renewalsPerLease-1)/renewalsPerLease {
		if now, err := db.Now(ctx); err == nil {
			remaining = max(remaining, order.ExpiresAt.Sub(now))
		}
		order.LeaseMs = max(remaining.Milliseconds(), 1)
	}
	order.ExpiresAt = record.TimeOf(time.Now().Add(remaining))
}

// summarizeThread returns the history of thread as text for a new session. It includes retracted
// runs, because their edits are still on disk. It ignores read errors: the run is already claimed,
// and an incomplete summary is better than no run.
func summarizeThread(ctx context.Context, db *store.DB, thread string, ancestors []store.ForkPoint) string {
	var summary transcript.Summary
	for _, ancestor := range ancestors {
		addToSummary(ctx, db, &summary, store.LogQuery{Thread: ancestor.ThreadID, Before: ancestor.Seq + 1})
	}
	addToSummary(ctx, db, &summary, store.LogQuery{Thread: thread})
	return summary.String()
}

func addToSummary(ctx context.Context, db *store.DB, summary *transcript.Summary, query store.LogQuery) {
	query.All = true
	query.Kinds = summaryKinds
	reader, err := db.NewLogReader(ctx, query)
	if err == nil {
		_ = reader.Read(ctx, func(entry *store.LogEntry) error {
			_ = record.ForEachRecord(entry.JSON, 0, summary.Add)
			return nil
		})
	}
}
