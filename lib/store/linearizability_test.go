package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"convoy/lib/testutil"
)

// An operation is one call on one thread, with its result.
type operation struct {
	kind, thread, run string
	late              bool
}

// A threadModelState is the model's state of one thread.
type threadModelState struct {
	pending   int
	activeRun string
}

var threadModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byThread := map[string][]porcupine.Operation{}
		for _, op := range history {
			byThread[op.Input.(operation).thread] = append(byThread[op.Input.(operation).thread], op)
		}
		return slices.Collect(maps.Values(byThread))
	},
	Init: func() any { return threadModelState{} },
	Step: func(state, input, _ any) (bool, any) {
		s, d := state.(threadModelState), input.(operation)
		ready := s.pending > 0 && s.activeRun == ""
		switch {
		case d.kind == "send":
			return true, threadModelState{s.pending + 1, s.activeRun}
		case d.kind == "cancel":
			return true, threadModelState{}
		case d.kind == "miss":
			return !ready, s
		case d.kind == "claim":
			return ready, threadModelState{s.pending - 1, d.run}
		case d.late:
			return s.activeRun != d.run, s
		case d.kind == "end":
			return s.activeRun == d.run, threadModelState{pending: s.pending}
		case d.kind == "reap":
			return s.activeRun == d.run, threadModelState{pending: s.pending + 1}
		}
		return s.activeRun == d.run, s
	},
}

// A recordingClient is one client, which records its operations.
type recordingClient struct {
	testDB
	rand    *rand.Rand
	clock   *atomic.Int64
	history []porcupine.Operation
}

func (h *recordingClient) recordCall(call func() []operation) []operation {
	began := h.clock.Add(1)
	operations := call()
	for _, d := range operations {
		h.history = append(h.history, porcupine.Operation{Input: d, Call: began, Return: h.clock.Add(1)})
	}
	return operations
}

func (h *recordingClient) performRandomOperation() {
	ctx, thread := h.t.Context(), fmt.Sprint("t", h.rand.IntN(3))
	switch choice := h.rand.IntN(12); {
	case choice < 4:
		h.recordCall(func() []operation {
			h.assertNoError(h.sendDraft(newScriptDraft(thread)).Err)
			return []operation{{kind: "send", thread: thread}}
		})
	case choice < 5:
		h.recordCall(func() []operation {
			_, _, err := h.CancelThread(ctx, thread)
			h.assertNoError(err)
			return []operation{{kind: "cancel", thread: thread}}
		})
	case choice < 7:
		h.recordCall(func() (operations []operation) {
			pass, err := h.Reap(ctx, "")
			h.assertNoError(err)
			for _, c := range pass.Changes {
				operations = append(operations, operation{kind: "reap", thread: c.Thread, run: c.Run})
			}
			return operations
		})
	case choice < 9:
		h.claimAndRun(&Worker{Thread: thread, Lease: time.Hour}, 2)
	case choice < 10:
		h.claimAndRun(&Worker{Queue: DefaultQueue, Lease: time.Hour}, 1)
	default: // the lease expires immediately, so the run-end races with the reapers
		h.claimAndRun(&Worker{Queue: DefaultQueue}, 0)
	}
}

func (h *recordingClient) claimAndRun(w *Worker, renewals int64) {
	for _, claimed := range h.recordCall(func() (operations []operation) {
		orders, err := h.Claim(h.t.Context(), w, nil, 2)
		h.assertNoError(err)
		if len(orders) == 0 && w.Thread != "" { // a claim on the whole queue may skip locked threads
			return []operation{{kind: "miss", thread: w.Thread}}
		}
		for _, order := range orders {
			operations = append(operations, operation{kind: "claim", thread: order.Thread, run: order.Run})
		}
		return operations
	}) {
		for n := int64(0); n <= renewals && claimed.run != ""; n++ {
			h.recordCall(func() []operation {
				d := operation{kind: "renew", thread: claimed.thread, run: claimed.run}
				if n == renewals {
					d.kind = "end"
				}
				results, err := h.Append(h.t.Context(), []*RunBatch{newRunBatch(d.run, n+1, n == renewals)})
				h.assertNoError(err)
				d.late = err == nil && results[0].Late
				return []operation{d}
			})
		}
	}
}

// On PostgreSQL, the test also drops replies to COMMIT.
func TestHistoryIsLinearizable(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		url, injectFault := engine.NewDatabase(t), func() {}
		if engine == testutil.Postgres {
			proxy := testutil.NewProxy(t, url)
			url, injectFault = proxy.URL, func() { proxy.CommitRepliesToDrop.Add(1) }
		}
		clock := new(atomic.Int64)
		clients := make([]*recordingClient, 6)
		for i := range clients {
			clients[i] = &recordingClient{testDB: openTestDB(t, url), rand: rand.New(rand.NewPCG(1, uint64(i))), clock: clock}
			clients[i].recordCall(func() []operation {
				return []operation{{kind: "send", thread: clients[i].sendDraft(newScriptDraft(fmt.Sprint("t", i%3))).Thread}}
			})
		}
		var all sync.WaitGroup
		for _, h := range clients {
			all.Go(func() {
				for i := range 100 {
					h.performRandomOperation()
					if i%20 == 0 {
						injectFault()
					}
				}
			})
		}
		all.Wait()
		var history []porcupine.Operation
		counts := map[string]int{}
		for _, h := range clients {
			history = append(history, h.history...)
		}
		for _, op := range history {
			d := op.Input.(operation)
			counts[d.kind]++
			if d.late {
				counts["late"]++
			}
		}
		t.Log(counts)
		if counts["claim"] == 0 || counts["renew"] == 0 || counts["end"] == 0 {
			t.Errorf("expected at least one claim, renew and end, actual %v", counts)
		}
		if verdict := porcupine.CheckOperationsTimeout(threadModel, history, testutil.WaitTimeout); verdict != porcupine.Ok {
			t.Errorf("expected a linearizable history, actual %s: %+v", verdict, history)
		}
	})
}
