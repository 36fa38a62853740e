package store

import (
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/testutil"
)

func TestOrdersRunsAndRunEndsNameTheirPhase(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		db := openTestDB(t, engine.NewDatabase(t))
		ctx := t.Context()
		sent := db.sendDraft(&Draft{Thread: "t", Prompt: "task", Configure: func(config *ThreadConfig) error {
			config.Settings = record.Settings{Runtime: "codex", Check: "make"}
			return nil
		}})
		claimOrder := func(expected record.Phase, prompt string) string {
			t.Helper()
			order := mustSucceed(db.Claim(ctx, &Worker{Queue: DefaultQueue, Lease: DefaultLease}, nil, 1))[0]
			if order.Phase != expected || !strings.Contains(order.Prompt, prompt) {
				t.Errorf("expected phase %s with %q in its prompt, actual %s", expected, prompt, record.Marshal(order.Order))
			}
			return order.Run
		}
		endRun := func(runID, outcome, class string) {
			end := newRunEndBuilder(outcome, class, "")(record.Head{Run: runID, N: 1})
			batch := &RunBatch{Run: runID}
			db.assertNoError(batch.Add(new(mustSucceed(record.Parse(record.Marshal(end))))))
			mustSucceed(db.Append(ctx, []*RunBatch{batch}))
		}
		endRun(claimOrder(record.PhaseTurn, "task"), record.Succeeded, "")
		endRun(claimOrder(record.PhaseCheck, "make"), record.Failed, record.ClassPermanent)
		claimOrder(record.PhaseFix, "Find the cause and fix it.")

		// The run has no worker, so the store creates its run-end.
		_, _, err := db.CancelThread(ctx, "t")
		db.assertNoError(err)
		if end := mustSucceed(db.GetMessageResult(ctx, sent.Message.Message)).End; end == nil || end.Phase != record.PhaseFix {
			t.Errorf("expected a run-end of phase fix, actual %+v", end)
		}
		expected := []record.PhaseFields{{Phase: record.PhaseTurn}, {Phase: record.PhaseCheck, Checking: true}, {Phase: record.PhaseFix}}
		var actual []record.PhaseFields
		for _, run := range mustSucceed(db.ListRuns(ctx, Filter{})) {
			actual = append(actual, run.PhaseFields)
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("expected the runs %v, actual %v", expected, actual)
		}
	})
}
