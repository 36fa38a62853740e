package policy

import (
	"slices"
	"testing"

	"convoy/lib/record"
)

func TestExplainThread(t *testing.T) {
	blocked := WorkerFacts{Name: "w", Queue: "gpu", BlockedRuntimes: map[string]string{"codex": "not logged in"}}
	available := WorkerFacts{Name: "v", Queue: "gpu"}
	prerequisites := []Prerequisite{{State: StateDeleted}, {Name: "a", State: record.StateIdle}}
	for _, test := range []struct {
		facts    ThreadFacts
		expected Explanation
	}{
		{ThreadFacts{State: record.StateIdle, Outcome: record.Succeeded},
			Explanation{}},
		{ThreadFacts{State: record.StateDead, Counters: Counters{Failures: 3}, Failure: &record.Failure{Message: "crash"}},
			Explanation{Text: "failed 3 times in a row: crash"}},
		{ThreadFacts{State: record.StatePending, Pinned: true, Host: "box", OnlineWorkers: []WorkerFacts{available}},
			Explanation{Text: "no worker is running on box for its queue; convoy-work --queue gpu starts one"}},
		{ThreadFacts{State: record.StatePending, OnlineWorkers: []WorkerFacts{blocked}},
			Explanation{Text: "worker w does not run codex for now: not logged in"}},
		{ThreadFacts{State: record.StateWaiting, Reason: record.WaitBackoff, OnlineWorkers: []WorkerFacts{blocked, available}},
			Explanation{Text: "waits for a free worker"}},
		{ThreadFacts{State: record.StateStreaming, Due: testNow + 1, Run: &RunFacts{Phase: record.PhaseCheck}},
			Explanation{Text: "its check is running"}},
		{ThreadFacts{State: record.StateWaiting, Reason: record.WaitHook, HookToken: "door"},
			Explanation{Text: "waits for a hook; convoy-answer door TEXT"}},
		{ThreadFacts{State: record.StateWaiting, Reason: record.WaitDependency, Prerequisites: prerequisites, PrerequisiteCount: 5},
			Explanation{Text: "needs a thread (deleted), a (cancelled), and 3 more", Stuck: true}},
	} {
		test.facts.Now = testNow
		test.facts.Queue = "gpu"
		test.facts.Runtime = "codex"
		if actual := ExplainThread(&test.facts); actual != test.expected {
			t.Errorf("expected %+v, actual %+v", test.expected, actual)
		}
	}
}

func TestListProblems(t *testing.T) {
	actual := ListProblems(HealthFacts{
		DeadThreads: 1,
		Unserved: []UnservedWork{
			{Queue: "q", Count: 2},
			{Queue: "q", Count: 3},
			{Queue: "q", Host: "box", IsSchedule: true, Count: 1},
		},
	})
	expected := []string{
		"dead threads: 1",
		"due schedules with no worker on box, in queue q: 1",
		"pending threads with no worker, in queue q: 5",
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}
