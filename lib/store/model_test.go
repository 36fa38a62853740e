package store

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/testutil"
)

// A stateMachine performs random operations on the store. It records only what users and agents can observe.
type stateMachine struct {
	testDB
	now     time.Time
	workers []*Worker
	round   int

	threadByMessage map[string]string   // by message
	hasCheck        map[string]bool     // messages with a check
	needs           map[string][]string // by message
	orders          []*issuedOrder
	verified        map[string]bool // messages whose turn, or check, succeeded while it was the active run
	turnSucceeded   map[string]bool // messages whose turn did
	threadSucceeded map[string]bool // threads that have been seen to have succeeded
	seqs            map[string]int64
	logReader       *LogReader
	steeringModel
}

type issuedOrder struct {
	ClaimedOrder
	messages    []string
	recordCount int64
	ended       bool
}

func (w *stateMachine) getFilter() Filter { return Filter{Thread: fmt.Sprintf("r%d-*", w.round)} }

func (w *stateMachine) drawThreadName(t *rapid.T) string {
	return fmt.Sprintf("r%d-%d", w.round, rapid.IntRange(0, 3).Draw(t, "thread"))
}

func (w *stateMachine) sendRandomMessage(t *rapid.T) {
	d := &Draft{Thread: w.drawThreadName(t), Prompt: "p"}
	settings := record.Settings{Runtime: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "runtime"),
		Check: rapid.SampledFrom([]string{"", "", "c"}).Draw(t, "check"), Fallback: rapid.SampledFrom([]string{"", "", "c"}).Draw(t, "fallback")}
	isScript := rapid.Bool().Draw(t, "isScript")
	d.Configure = func(s *ThreadConfig) error {
		s.Settings, s.IsScript, s.Queue = settings, isScript, w.workers[0].Queue
		return nil
	}
	switch rapid.IntRange(0, 5).Draw(t, "wait") {
	case 0:
		d.At = record.TimeOf(w.now.Add(time.Hour))
	case 1, 2:
		d.Needs = []string{w.drawThreadName(t)}
	}
	source := w.drawForkSource(t, d)
	if sent := w.sendDraft(d); sent.Err == nil {
		id := sent.Message.Message
		w.threadByMessage[id], w.hasCheck[id], w.needs[id] = d.Thread, settings.Check != "", d.Needs
		w.recordDraft(t, d, id, source)
	} else if d.Needs == nil && d.Fork == "" {
		t.Fatal(sent.Err)
	}
}

func (w *stateMachine) claimThreads(t *rapid.T, worker *Worker, n int) {
	var again []string
	if worker.ID != "" {
		for _, h := range mustSucceed(w.PollWorker(t.Context(), worker)).LeasedThreads {
			again = append(again, h.ID)
		}
	}
	leased := mustSucceed(w.ListLeasedThreads(t.Context(), ""))
	for _, order := range mustSucceed(w.Claim(t.Context(), worker, again, n)) {
		o := &issuedOrder{ClaimedOrder: order}
		for _, m := range mustSucceed(w.ListMessages(t.Context(), Filter{Thread: order.Thread, State: record.StateStreaming})) {
			o.messages = append(o.messages, m.Message)
			if m.Run != order.Run || policy.IsCheck(order.GetPhase()) && !w.turnSucceeded[m.Message] {
				t.Fatalf("expected run %s to own the message, and a check only after its turn; actual %+v", order.Run, m)
			}
			for _, name := range w.needs[m.Message] {
				if !w.threadSucceeded[name] {
					t.Fatalf("expected %s to wait until %s has succeeded, actual started", order.Thread, name)
				}
			}
		}
		w.orders = append(w.orders, o)
		w.assertOrderIsSteered(t, o, leased[order.Thread] != "")
		if len(o.messages) == 0 {
			t.Fatalf("expected run %s to have a message, actual none", order.Run)
		}
	}
}

// appendRecords appends records of a run twice, and asserts that repeated and late records change nothing.
func (w *stateMachine) appendRecords(t *rapid.T, o *issuedOrder, records ...func(record.Head) any) {
	before := mustSucceed(w.GetThread(t.Context(), o.Thread))
	s, succeeds := &RunBatch{Run: o.Run}, false
	for _, build := range records {
		o.recordCount++
		v := build(record.Head{Run: o.Run, N: o.recordCount})
		w.assertNoError(s.Add(new(mustSucceed(record.Parse(record.Marshal(v))))))
		if end, ok := v.(*record.RunEnd); ok {
			o.ended, succeeds = true, end.Outcome == record.Succeeded
		}
	}
	late := mustSucceed(w.Append(t.Context(), []*RunBatch{s}))[0].Late
	after := mustSucceed(w.GetThread(t.Context(), o.Thread))
	mustSucceed(w.Append(t.Context(), []*RunBatch{s}))
	if again := mustSucceed(w.GetThread(t.Context(), o.Thread)); again.Seq != after.Seq || again.State != after.State {
		t.Fatalf("expected a repeated batch to leave %+v, actual %+v", after, again)
	}
	if late != (before.Run != o.Run) || late && (after.State != before.State || after.Run != before.Run || after.Outcome != before.Outcome || after.Failures != before.Failures) {
		t.Fatalf("run %s (late: %v): expected only an inactive run to be late, and then to leave %+v; actual %+v", o.Run, late, before, after)
	}
	for _, id := range o.messages {
		w.turnSucceeded[id] = w.turnSucceeded[id] || succeeds && !late
		w.verified[id] = w.verified[id] || succeeds && !late && policy.IsCheck(o.GetPhase()) == w.hasCheck[id]
	}
}

func newRunEndBuilder(outcome, class, why string) func(record.Head) any {
	return func(h record.Head) any {
		h.Kind = record.KindRunEnd
		end := &record.RunEnd{Head: h, Reason: record.ReasonExit, Outcome: outcome, Why: why}
		if class != "" {
			end.Error = &record.Failure{Class: class, Message: class}
		}
		return end
	}
}

var runEndBuilders = []func(record.Head) any{newRunEndBuilder(record.Succeeded, "", ""), newRunEndBuilder(record.Succeeded, "", ""), newRunEndBuilder(record.Succeeded, "", ""),
	newRunEndBuilder(record.Cancelled, "", record.WhyShutdown), newRunEndBuilder(record.Cancelled, "", record.WhyUser), newRunEndBuilder(record.Suspended, "", record.WhySuspend),
	newRunEndBuilder(record.Failed, record.ClassTransient, ""), newRunEndBuilder(record.Failed, record.ClassLost, ""), newRunEndBuilder(record.Failed, record.ClassQuota, ""),
	newRunEndBuilder(record.Failed, record.ClassRuntime, ""), newRunEndBuilder(record.Failed, record.ClassPermanent, "")}

func buildApprovalRequest(h record.Head) any {
	h.Kind = record.KindApprovalRequest
	return &record.Event{Head: h, ApprovalID: fmt.Sprint(h.Run, ".", h.N), Type: record.RequestTool}
}

func (w *stateMachine) listOpenOrders() []*issuedOrder {
	return slices.DeleteFunc(slices.Clone(w.orders), func(o *issuedOrder) bool { return o.ended })
}

func (w *stateMachine) appendRandomRecord(t *rapid.T) {
	if len(w.listOpenOrders()) == 0 {
		t.Skip("no run")
	}
	w.appendRecords(t, rapid.SampledFrom(w.listOpenOrders()).Draw(t, "run"), rapid.SampledFrom(append(runEndBuilders, buildApprovalRequest, buildApprovalRequest)).Draw(t, "record"))
}

func (w *stateMachine) advanceClock(t *rapid.T, d time.Duration) {
	w.now = w.now.Add(d)
	mustSucceed(w.Reap(t.Context(), ""))
}

// assertInvariants asserts the store's guarantees.
func (w *stateMachine) assertInvariants(t *rapid.T) {
	ctx := t.Context()
	byState, live, asked := map[[2]string]int{}, map[string][]string{}, map[string]bool{}
	messages := mustSucceed(w.ListMessages(ctx, w.getFilter()))
	for _, m := range messages {
		byState[[2]string{m.Thread, m.State}]++
		if (m.State == record.StateCompleted) != w.verified[m.Message] {
			t.Fatalf("message %+v: expected completed = %v", m, w.verified[m.Message])
		}
	}
	if len(messages) != len(w.threadByMessage) {
		t.Fatalf("actual %d stored messages, expected %d", len(messages), len(w.threadByMessage))
	}
	for _, r := range mustSucceed(w.ListRuns(ctx, w.getFilter())) {
		if r.State != record.RunExited {
			live[r.Thread] = append(live[r.Thread], r.Run)
		}
	}
	for _, a := range mustSucceed(w.ListApprovals(ctx, w.getFilter())) {
		asked[a.Thread] = true
		if !slices.Contains(live[a.Thread], a.Run) {
			t.Fatalf("expected request %s to close with its run, actual open", a.ApprovalID)
		}
	}
	w.assertNoError(w.logReader.Read(ctx, func(e *LogEntry) error {
		w.seqs[e.Thread]++
		if e.Seq != w.seqs[e.Thread] {
			t.Fatalf("actual seq %d in thread %s, expected %d", e.Seq, e.Thread, w.seqs[e.Thread])
		}
		return nil
	}))
	for _, v := range mustSucceed(w.ListThreads(ctx, w.getFilter())) {
		pending, streaming := byState[[2]string{v.Thread, record.StatePending}], byState[[2]string{v.Thread, record.StateStreaming}]
		w.threadSucceeded[v.Thread] = w.threadSucceeded[v.Thread] || v.Outcome == record.Succeeded
		for problem, has := range map[string]bool{
			"its live runs are not just its active one": len(live[v.Thread]) > 1 || v.Run != "" != slices.Contains(live[v.Thread], v.Run) || v.Run == "" && len(live[v.Thread]) > 0,
			"its messages stream without a run":         (streaming > 0) != (v.Run != ""),
			"it is idle with work to do":                v.State == record.StateIdle && pending > 0,
			"it is queued with nothing to do":           v.Run == "" && !v.IsFinished() && pending == 0,
			"it is held without a pause":                v.Reason == record.WaitPaused && !w.isPaused(v.Thread),
			"it does not say why":                       v.Why == "" && v.Outcome != record.Succeeded,
			"it has succeeded with no message":          v.Outcome == record.Succeeded && byState[[2]string{v.Thread, record.StateCompleted}] == 0,
			"it is alive past its attempts":             v.State != record.StateDead && v.State != record.StateIdle && (v.Failures >= policy.DefaultAttempts || v.Losses >= policy.MaxLosses),
			"the follower has missed events":            v.Seq != w.seqs[v.Thread],
		} {
			if has {
				t.Fatalf("expected a consistent thread, actual: %s: %+v", problem, v)
			}
		}
	}
}

// drainQueue makes every run succeed. Only threads with an unsuccessful prerequisite may remain unfinished.
func (w *stateMachine) drainQueue(t *rapid.T) {
	w.resumeAll(t)
	for idlePasses := 0; idlePasses < 2; idlePasses++ {
		w.advanceClock(t, 2*time.Hour)
		for w.claimThreads(t, w.workers[0], 4); len(w.listOpenOrders()) > 0; w.claimThreads(t, w.workers[0], 4) {
			w.appendRecords(t, w.listOpenOrders()[0], runEndBuilders[0])
			w.assertInvariants(t)
			idlePasses = 0
		}
	}
	for _, v := range mustSucceed(w.ListThreads(t.Context(), w.getFilter())) {
		if !v.IsFinished() && v.Reason != record.WaitDependency {
			t.Fatalf("expected a finished thread, actual %+v", v)
		} else if v.IsFinished() {
			continue
		}
		first := mustSucceed(w.ListMessages(t.Context(), Filter{Thread: v.Thread, State: record.StatePending}))[0]
		isUnmet := func(name string) bool { return mustSucceed(w.GetThread(t.Context(), name)).Outcome != record.Succeeded }
		if !slices.ContainsFunc(w.needs[first.Message], isUnmet) {
			t.Fatalf("expected %s to run, actual still waiting for %v", v.Thread, w.needs[first.Message])
		}
	}
}

func TestGuaranteesHoldUnderRandomOperations(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		w := &stateMachine{testDB: openTestDB(t, engine.NewDatabase(t)), now: time.Now()}
		Clock = func() time.Time { return w.now }
		t.Cleanup(func() { Clock = nil })
		rapid.Check(t, func(t *rapid.T) {
			w.round++
			if engine == testutil.Postgres && w.round > 25 { // each step takes many round trips
				return
			}
			w.beginRound(t)
			defer w.endRound(t)
			allowRejection := func(do func(string) error) func(*rapid.T) {
				return func(t *rapid.T) {
					if err := do(w.drawThreadName(t)); err != nil && err.(*exitcode.CommandError).Status > exitcode.Conflict { //nolint:errorlint // any other is a failure
						t.Fatal(err)
					}
				}
			}
			claim := func(t *rapid.T) {
				w.claimThreads(t, rapid.SampledFrom(w.workers).Draw(t, "worker"), rapid.IntRange(1, 2).Draw(t, "n"))
			}
			t.Repeat(map[string]func(*rapid.T){"": w.assertInvariants, "send": w.sendRandomMessage, "send more": w.sendRandomMessage,
				"claim": claim, "claim more": claim, "report": w.appendRandomRecord, "report more": w.appendRandomRecord, "report again": w.appendRandomRecord,
				"pause": w.toggleRandomPause, "edit": w.editRandomThread,
				"cancel": allowRejection(func(name string) error {
					_, _, err := w.CancelThread(t.Context(), name)
					return err
				}),
				"purge": allowRejection(func(name string) error {
					_, err := w.PurgeThread(t.Context(), name)
					return err
				}),
				"retry": allowRejection(func(name string) error {
					_, err := w.RetryThread(t.Context(), name, func(*ThreadConfig) error { return nil })
					return err
				}),
				"time": func(t *rapid.T) {
					w.advanceClock(t, rapid.SampledFrom([]time.Duration{time.Second, 2 * time.Minute, 13 * time.Hour, 8 * 24 * time.Hour}).Draw(t, "step"))
				},
			})
			w.drainQueue(t)
		})
	})
}

// beginRound starts a round, with threads and a queue of its own.
func (w *stateMachine) beginRound(t *rapid.T) {
	w.threadByMessage, w.hasCheck, w.needs, w.orders = map[string]string{}, map[string]bool{}, map[string][]string{}, nil
	w.verified, w.turnSucceeded, w.threadSucceeded, w.seqs = map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]int64{}
	w.steeringModel = newSteeringModel()
	w.logReader, w.workers = mustSucceed(w.NewLogReader(t.Context(), LogQuery{All: true, Last: new(0)})), nil
	for _, id := range []string{record.NewID(), record.NewID(), ""} {
		worker := &Worker{ID: id, Name: id, Queue: fmt.Sprint("q", w.round), Lease: time.Minute, LockNamespaceID: "here", Host: "h"}
		w.workers = append(w.workers, worker)
		if id != "" {
			w.assertNoError(w.RegisterWorker(t.Context(), worker, false))
		}
	}
	w.LocalHost = LocalHost{Host: "h", GetLockNamespaceID: func() string { return "here" }, IsWorkerAlive: func(string) bool { return true }, TryReleaseScope: func(string) bool { return true }}
}

// endRound deletes everything that could change during the next round.
func (w *stateMachine) endRound(t *rapid.T) {
	w.resumeAll(t)
	for _, name := range slices.Compact(slices.Sorted(maps.Values(w.threadByMessage))) {
		_, _, err := w.CancelThread(t.Context(), name)
		w.assertNoError(err)
	}
	w.advanceClock(t, time.Hour)
	w.advanceClock(t, time.Hour)
	for _, worker := range w.workers[:2] {
		w.assertNoError(w.DeregisterWorker(t.Context(), worker))
	}
	for _, name := range slices.Compact(slices.Sorted(maps.Values(w.threadByMessage))) {
		mustSucceed(w.DeleteThread(t.Context(), name, 0))
	}
}
