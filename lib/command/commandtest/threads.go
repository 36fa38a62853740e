package commandtest

// This file puts threads into the states that tests need, without starting any process.

import (
	"bytes"
	"cmp"

	"convoy/lib/pipeline/ingest"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
)

// QueueScript sends a shell script to thread, and returns the pending message.
func (f *Fixture) QueueScript(thread string) store.Message {
	f.t.Helper()
	draft, err := enqueue.BuildDraft(f.Config, &enqueue.Request{Thread: thread, Runtime: "shell", Prompt: "true"})
	RequireNoError(f.t, err)
	results, err := f.DB.Send(f.t.Context(), draft)
	RequireNoError(f.t, err)
	RequireNoError(f.t, results[0].Err)
	return results[0].Message
}

// StartRun claims the pending thread for a new worker, stores a run-start numbered 1, and returns the run's ID.
func (f *Fixture) StartRun(thread string) string {
	f.t.Helper()
	id := record.NewID()
	worker := &store.Worker{ID: id, Name: id, Queue: store.DefaultQueue, Thread: thread, Jobs: 1, Lease: store.DefaultLease, Host: "test"}
	RequireNoError(f.t, f.DB.RegisterWorker(f.t.Context(), worker, false))
	orders, err := f.DB.Claim(f.t.Context(), worker, nil, 1)
	RequireNoError(f.t, err)
	if len(orders) != 1 {
		f.t.Fatalf("expected 1 order for thread %s, actual %d", thread, len(orders))
	}
	run := orders[0].Run
	f.AppendRecord(&record.RunStart{Kind: record.KindRunStart, Run: run, N: 1, Runtime: "shell"})
	return run
}

// EndRun stores a run-end with outcome. A failure is permanent, so it makes the thread dead.
func (f *Fixture) EndRun(run, outcome string) {
	f.t.Helper()
	end := &record.RunEnd{Kind: record.KindRunEnd, Run: run, N: 1000, Reason: record.ReasonExit, Outcome: outcome}
	if outcome == record.Failed {
		end.Error = &record.Failure{Class: record.ClassPermanent, Message: "test failure"}
	}
	f.AppendRecord(end)
}

// CreateFinishedThread creates a thread whose only run has ended with outcome.
func (f *Fixture) CreateFinishedThread(thread, outcome string) {
	f.t.Helper()
	f.QueueScript(thread)
	f.EndRun(f.StartRun(thread), outcome)
}

// RequestApproval creates a thread whose run waits for a tool approval, and returns that request.
func (f *Fixture) RequestApproval(thread string) *store.Approval {
	f.t.Helper()
	f.QueueScript(thread)
	f.AppendRecord(&record.Event{
		Kind:       record.KindApprovalRequest,
		Run:        f.StartRun(thread),
		N:          2,
		ApprovalID: record.NewID(),
		Type:       record.RequestTool,
		ToolName:   "Bash",
	})
	requests, err := f.DB.ListApprovals(f.t.Context(), store.Filter{Thread: thread})
	RequireNoError(f.t, err)
	if len(requests) != 1 {
		f.t.Fatalf("expected 1 open request in thread %s, actual %d", thread, len(requests))
	}
	return requests[0]
}

// EnterScript starts a run of the pending thread, and sets the environment that its script would have.
func (f *Fixture) EnterScript(thread string) (run string) {
	f.t.Helper()
	run = f.StartRun(thread)
	f.t.Setenv(record.RunDBVariable, f.DB.Name)
	f.t.Setenv("CONVOY_RUN", run)
	f.t.Setenv("CONVOY_THREAD", thread)
	return run
}

// AppendRecord stores one record of a run, as convoy-append would.
func (f *Fixture) AppendRecord(value any) {
	f.t.Helper()
	input := bytes.NewReader(append(record.Marshal(value), '\n'))
	err := ingest.Run(f.t.Context(), f.DB, input, ingest.Options{
		PartialInput: true,
		OnRunEnd:     func(*record.RunEnd) {},
		ReportError:  func(err error) { f.t.Errorf("expected the record to be stored, actual: %v", err) },
	})
	if end, ok := value.(*record.RunEnd); !ok || end.Outcome == record.Succeeded { // A failed run is an exit status.
		RequireNoError(f.t, err)
	}
}

// AssertThreadState asserts the state of the thread called name or, if it is idle, its outcome.
func (f *Fixture) AssertThreadState(name, expected string) {
	f.t.Helper()
	thread, err := f.DB.GetThread(f.t.Context(), name)
	RequireNoError(f.t, err)
	actual := thread.State
	if actual == record.StateIdle {
		actual = cmp.Or(thread.Outcome, actual)
	}
	if actual != expected {
		f.t.Errorf("thread %s: expected state %s, actual %s", name, expected, actual)
	}
}

// RetryThread queues the failed messages of thread again, with the same settings.
func (f *Fixture) RetryThread(thread string) {
	f.t.Helper()
	_, err := f.DB.RetryThread(f.t.Context(), thread, func(*store.ThreadConfig) error { return nil })
	RequireNoError(f.t, err)
}
