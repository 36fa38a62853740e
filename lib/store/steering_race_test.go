package store

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/testutil"
)

// Each operation runs on its own connection, at the same time as a claim of its thread.
func TestSteeringRacesWithClaims(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		user := openTestDB(t, engine.NewDatabase(t))
		claimer := openTestDB(t, user.url)
		ctx := t.Context()
		for round := range 15 {
			name := fmt.Sprint("thread-", round)
			worker := &Worker{Queue: DefaultQueue, Lease: time.Hour, Host: "h"}
			var orders []ClaimedOrder
			claimAll := func() { orders = append(orders, mustSucceed(claimer.Claim(ctx, worker, nil, 10))...) }
			fork := newScriptDraft(name + "-fork")
			fork.Fork = name
			user.assertNoError(user.sendDraft(newScriptDraft(name)).Err)

			var group sync.WaitGroup
			var editErr error
			var queueAtPause *Queue
			group.Go(claimAll)
			group.Go(func() { _, editErr = user.EditThread(ctx, name, &Edit{Prompt: "edited"}) })
			group.Go(func() { user.assertNoError(user.sendDraft(fork).Err) })
			group.Go(func() {
				user.assertNoError(user.SetQueuePaused(ctx, DefaultQueue, true))
				queueAtPause = mustSucceed(user.GetQueue(ctx, DefaultQueue))
			})
			group.Wait()
			claimAll()
			if len(orders) != queueAtPause.Running {
				t.Fatalf("expected only the %d runs from before the pause, actual %d", queueAtPause.Running, len(orders))
			}

			group.Go(claimAll)
			group.Go(func() { user.assertNoError(user.sendDraft(newScriptDraft(name + "-late")).Err) })
			group.Go(func() { user.assertNoError(user.SetQueuePaused(ctx, DefaultQueue, false)) })
			group.Wait()
			claimAll()
			for index := 0; index < len(orders); index++ { // claimAll appends to orders
				order := orders[index]
				if order.Thread == name && (order.Prompt == "edited") != (editErr == nil) {
					t.Fatalf("expected an edit to succeed exactly if its prompt runs, actual %v and %q", editErr, order.Prompt)
				}
				mustSucceed(claimer.Append(ctx, []*RunBatch{newRunBatch(order.Run, 1, true)}))
				claimAll()
			}
			if len(orders) != 3 || editErr != nil && editErr.(*exitcode.CommandError).Status != exitcode.Conflict { //nolint:errorlint // any other is a failure
				t.Fatalf("expected 3 runs and at most a conflict, actual %d and %v", len(orders), editErr)
			}
			if actual := mustSucceed(user.GetThread(ctx, fork.Thread)); actual.Outcome != record.Succeeded {
				t.Fatalf("expected the fork to succeed, actual %+v", actual)
			}
		}
	})
}
