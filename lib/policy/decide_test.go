package policy

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"convoy/lib/record"
)

const testNow = record.Time(1_000_000)

// TestMain fixes the seed of the property tests. Pass -rapid.seed=0 to use a random one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func newFailedEnd(class, code string, retryAt record.Time) *record.RunEnd {
	return &record.RunEnd{
		Outcome: record.Failed,
		Error:   &record.Failure{Class: class, Code: code, Message: class, RetryAt: retryAt},
	}
}

func TestDecide(t *testing.T) {
	const (
		turn  = record.PhaseTurn
		check = record.PhaseCheck
		fix   = record.PhaseFix
	)
	var (
		succeeded   = &record.RunEnd{Outcome: record.Succeeded}
		suspended   = &record.RunEnd{Outcome: record.Suspended}
		shutdown    = &record.RunEnd{Outcome: record.Cancelled, Why: record.WhyShutdown}
		transient   = newFailedEnd(record.ClassTransient, "", 0)
		retryAfter  = newFailedEnd(record.ClassTransient, "", testNow.Add(time.Minute))
		sessionLost = newFailedEnd(record.ClassTransient, record.CodeSessionLost, 0)
		lost        = newFailedEnd(record.ClassLost, "", 0)
		quota       = newFailedEnd(record.ClassQuota, "", testNow.Add(time.Hour))
		pastQuota   = newFailedEnd(record.ClassQuota, "", testNow)
		runtime     = newFailedEnd(record.ClassRuntime, "", 0)
		permanent   = newFailedEnd(record.ClassPermanent, "", 0)
		denied      = newFailedEnd(record.ClassPermanent, record.CodeDenied, 0)
		failedCheck = &record.RunEnd{Outcome: record.Failed, Error: permanent.Error, ExitCode: new(2), Text: "one", Stderr: "two\n"}
		crashed     = &record.RunEnd{Outcome: record.Failed, Error: transient.Error, Reason: record.ReasonSignal, Signal: "SIGSEGV"}
		killed      = &record.RunEnd{Outcome: record.Failed, Error: transient.Error, Reason: record.ReasonSignal, Signal: "SIGKILL"}
		notStarted  = &record.RunEnd{Outcome: record.Failed, Error: permanent.Error, Reason: record.ReasonSpawnError}
		overBudget  = &record.RunEnd{Outcome: record.Failed, Error: permanent.Error, Why: record.WhyBudget}

		checked     = record.Settings{Check: "make"}
		spentBudget = Budget{MaxTokens: 5, Used: record.Usage{InputTokens: 7}}
	)
	expectFinal := func(state string, end *record.RunEnd) Decision {
		return Decision{MessageState: state, Failure: end.Error}
	}
	expectRetry := func(end *record.RunEnd, counters Counters, reason string, wait time.Duration) Decision {
		return Decision{
			MessageState: record.StatePending,
			Counters:     counters,
			Failure:      end.Error,
			ReleaseLease: true,
			RetractRun:   true,
			WaitReason:   reason,
			WaitDuration: wait,
		}
	}
	expectDead := func(end *record.RunEnd, counters Counters, reason string, wait time.Duration) Decision {
		return Decision{
			MessageState: record.StateFailed,
			Counters:     counters,
			Failure:      end.Error,
			ThreadDead:   true,
			WaitReason:   reason,
			WaitDuration: wait,
		}
	}
	expectRejection := func(state string, phase record.Phase, rounds int, feedback, message string) Decision {
		return Decision{
			MessageState: state,
			NextPhase:    phase,
			Feedback:     feedback,
			Counters:     Counters{Rounds: rounds},
			Failure:      &record.Failure{Class: record.ClassPermanent, Code: CodeCheck, Message: message},
			ThreadDead:   state == record.StateFailed,
		}
	}
	const feedback = "The check `make` failed (exit status 2). Find the cause and fix it. The end of its output:\n\none\ntwo"

	for _, test := range []struct {
		name     string
		input    Input
		expected Decision
	}{
		{"success resets the counters, even after a cancel",
			Input{Phase: turn, End: succeeded, Counters: Counters{Failures: 2, Losses: 4, Rounds: 1}, CancelRequested: true},
			expectFinal(record.StateCompleted, succeeded)},
		{"first failure",
			Input{Phase: turn, End: transient, Counters: Counters{Losses: 4}},
			expectRetry(transient, Counters{Failures: 1}, record.WaitBackoff, 2*time.Second)},
		{"second failure",
			Input{Phase: fix, End: transient, Counters: Counters{Failures: 1, Rounds: 1}},
			expectRetry(transient, Counters{Failures: 2, Rounds: 1}, record.WaitBackoff, 10*time.Second)},
		{"third failure",
			Input{Phase: turn, End: transient, Counters: Counters{Failures: 2}},
			expectDead(transient, Counters{Failures: 3}, record.WaitBackoff, 50*time.Second)},
		{"maximum back-off",
			Input{Phase: turn, End: transient, Counters: Counters{Failures: 90}, Settings: record.Settings{Attempts: 100}},
			expectRetry(transient, Counters{Failures: 91}, record.WaitBackoff, 10*time.Minute)},
		{"retry time from the runtime",
			Input{Phase: turn, End: retryAfter},
			expectRetry(retryAfter, Counters{Failures: 1}, record.WaitBackoff, time.Minute)},
		{"fourth loss",
			Input{Phase: turn, End: lost, Counters: Counters{Losses: 3}, Started: true},
			expectRetry(lost, Counters{Losses: 4}, "", 0)},
		{"fifth loss",
			Input{Phase: turn, End: lost, Counters: Counters{Losses: 4}, Started: true},
			expectDead(lost, Counters{Losses: 5}, "", 0)},
		{"lost before it started",
			Input{Phase: turn, End: lost, Counters: Counters{Losses: 4}},
			expectRetry(lost, Counters{Losses: 4}, "", 0)},
		{"lost after a cancel",
			Input{Phase: turn, End: lost, CancelRequested: true},
			expectFinal(record.StateCancelled, lost)},
		{"quota",
			Input{Phase: turn, End: quota, Counters: Counters{Failures: 2}},
			expectRetry(quota, Counters{Failures: 2}, record.WaitQuota, time.Hour)},
		{"quota with a reset time in the past",
			Input{Phase: turn, End: pastQuota},
			expectRetry(pastQuota, Counters{}, record.WaitQuota, 5*time.Minute)},
		{"quota with --fail-on-quota",
			Input{Phase: turn, End: quota, Settings: record.Settings{FailOnQuota: true}},
			expectDead(quota, Counters{}, record.WaitQuota, time.Hour)},
		{"quota with --fail-on-quota and a fallback",
			Input{Phase: turn, End: quota, Settings: record.Settings{FailOnQuota: true, Fallback: "codex"}},
			expectRetry(quota, Counters{}, record.WaitQuota, time.Hour)},
		{"runtime failure",
			Input{Phase: turn, End: runtime},
			expectRetry(runtime, Counters{}, record.WaitRuntime, time.Minute)},
		{"interactive runtime failure",
			Input{Phase: turn, End: runtime, Interactive: true},
			expectDead(runtime, Counters{}, record.WaitRuntime, time.Minute)},
		{"permanent failure",
			Input{Phase: turn, End: permanent, Settings: checked},
			expectDead(permanent, Counters{}, "", 0)},
		{"spent budget",
			Input{Phase: turn, End: overBudget, Budget: spentBudget},
			Decision{MessageState: record.StateFailed, Failure: spentBudget.FindOverrun(), ThreadDead: true}},
		{"lost session",
			Input{Phase: turn, End: sessionLost, SessionDropped: true, Settings: record.Settings{Attempts: 1}},
			expectRetry(sessionLost, Counters{}, "", 0)},
		{"lost session in a thread without one",
			Input{Phase: turn, End: sessionLost},
			expectRetry(sessionLost, Counters{Failures: 1}, record.WaitBackoff, 2*time.Second)},
		{"shutdown",
			Input{Phase: turn, End: shutdown, Counters: Counters{Failures: 2}},
			expectRetry(shutdown, Counters{Failures: 2}, "", 0)},
		{"suspension",
			Input{Phase: turn, End: suspended, Counters: Counters{Losses: 4}},
			Decision{MessageState: record.StatePending, ReleaseLease: true}},
		{"unclaimed shutdown",
			Input{Phase: turn, End: shutdown, Unclaimed: true},
			expectFinal(record.StateCancelled, shutdown)},
		{"unclaimed failure",
			Input{Phase: turn, End: transient, Unclaimed: true},
			expectDead(transient, Counters{}, "", 0)},
		{"unclaimed failure in a thread with queued work",
			Input{Phase: turn, End: transient, Unclaimed: true, HasPendingMessages: true},
			expectFinal(record.StateFailed, transient)},
		{"unclaimed success has no check",
			Input{Phase: turn, End: succeeded, Settings: checked, Unclaimed: true},
			expectFinal(record.StateCompleted, succeeded)},

		{"check follows a turn",
			Input{Phase: turn, End: succeeded, Settings: checked, Counters: Counters{Failures: 2, Losses: 4, Rounds: 0}, LastFailure: lost.Error},
			Decision{MessageState: record.StatePending, NextPhase: check}},
		{"check follows a fix",
			Input{Phase: fix, End: succeeded, Settings: checked, Counters: Counters{Rounds: 1}},
			Decision{MessageState: record.StatePending, NextPhase: check, Counters: Counters{Rounds: 1}}},
		{"check follows a denial",
			Input{Phase: turn, End: denied, Settings: checked},
			Decision{MessageState: record.StatePending, NextPhase: check, Failure: denied.Error}},
		{"denial without a check",
			Input{Phase: turn, End: denied},
			expectDead(denied, Counters{}, "", 0)},
		{"cancel before the check",
			Input{Phase: turn, End: succeeded, Settings: checked, CancelRequested: true},
			expectFinal(record.StateCancelled, succeeded)},
		{"passed check",
			Input{Phase: check, End: succeeded, Settings: checked, Counters: Counters{Rounds: 2}, LastFailure: denied.Error},
			expectFinal(record.StateCompleted, succeeded)},
		{"failed check",
			Input{Phase: check, End: failedCheck, Settings: checked},
			expectRejection(record.StatePending, fix, 1, feedback, "the check `make` failed in round 1: exit status 2: two")},
		{"failed check in the last round, after a denial",
			Input{Phase: check, End: failedCheck, Settings: checked, Counters: Counters{Rounds: 2}, LastFailure: denied.Error},
			expectRejection(record.StateFailed, fix, 3, feedback,
				"the check `make` failed in round 3: exit status 2: two; before that, permanent")},
		{"failed check of a script",
			Input{Phase: check, End: failedCheck, Settings: checked, IsScript: true},
			expectRejection(record.StateFailed, turn, 1, feedback, "the check `make` failed in round 1: exit status 2: two")},
		{"failed check after a cancel",
			Input{Phase: check, End: failedCheck, Settings: checked, CancelRequested: true},
			expectFinal(record.StateCancelled, failedCheck)},
		{"crashed check",
			Input{Phase: check, End: crashed, Settings: checked},
			expectRejection(record.StatePending, fix, 1, "The check `make` failed (transient). Find the cause and fix it.",
				"the check `make` failed in round 1: transient")},
		{"killed check",
			Input{Phase: check, End: killed, Settings: checked},
			expectRetry(killed, Counters{Failures: 1}, record.WaitBackoff, 2*time.Second)},
		{"check that cannot start",
			Input{Phase: check, End: notStarted, Settings: checked},
			expectDead(notStarted, Counters{}, "", 0)},
	} {
		test.input.Now = testNow
		test.input.Jitter = 0.5
		if actual := Decide(test.input); !reflect.DeepEqual(actual, test.expected) {
			t.Errorf("%s:\nexpected %s\nactual   %s", test.name, record.Marshal(test.expected), record.Marshal(actual))
		}
	}
}

func drawRunEnd(t *rapid.T) *record.RunEnd {
	return rapid.SampledFrom([]*record.RunEnd{
		{Outcome: record.Succeeded},
		{Outcome: record.Succeeded},
		{Outcome: record.Succeeded},
		{Outcome: record.Suspended},
		{Outcome: record.Cancelled, Why: record.WhyShutdown},
		{Outcome: record.Cancelled, Why: record.WhyUser},
		newFailedEnd(record.ClassPermanent, "", 0),
		newFailedEnd(record.ClassPermanent, record.CodeDenied, 0),
		newFailedEnd(record.ClassTransient, "", 0),
		newFailedEnd(record.ClassTransient, record.CodeSessionLost, 0),
		newFailedEnd(record.ClassLost, "", 0),
		newFailedEnd(record.ClassQuota, "", testNow.Add(time.Hour)),
		newFailedEnd(record.ClassRuntime, "", 0),
	}).Draw(t, "end")
}

// TestDecideInvariants follows one message through random run ends until it has a final state.
func TestDecideInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			simulateMessage(t)
		}
	})
}

func simulateMessage(t *rapid.T) {
	input := Input{Phase: record.PhaseTurn, Now: testNow, IsScript: rapid.Bool().Draw(t, "script")}
	input.Settings = record.Settings{
		Check:       rapid.SampledFrom([]string{"make", ""}).Draw(t, "check"),
		Attempts:    rapid.IntRange(1, 4).Draw(t, "attempts"),
		Rounds:      rapid.IntRange(1, 4).Draw(t, "rounds"),
		FailOnQuota: rapid.Bool().Draw(t, "failOnQuota"),
	}
	for range 50 {
		input.End = drawRunEnd(t)
		input.Started = rapid.Bool().Draw(t, "started")
		input.SessionDropped = rapid.Bool().Draw(t, "sessionDropped")
		input.CancelRequested = rapid.IntRange(0, 20).Draw(t, "cancel") == 7
		input.Jitter = rapid.Float64Range(0, 1).Draw(t, "jitter")
		decision := Decide(input)
		assertDecisionInvariants(t, input, decision)
		if decision.MessageState != record.StatePending {
			return
		}
		if decision.NextPhase != "" {
			input.Phase = decision.NextPhase
		}
		input.Counters = decision.Counters
		input.LastFailure = decision.Failure
	}
}

func assertDecisionInvariants(t *rapid.T, input Input, decision Decision) {
	pending := decision.MessageState == record.StatePending
	completed := decision.MessageState == record.StateCompleted
	verified := input.End.Outcome == record.Succeeded && (input.Settings.Check == "" || IsCheck(input.Phase))
	counters := decision.Counters
	withinLimits := counters.Failures < input.Settings.Attempts && counters.Rounds < input.Settings.Rounds && counters.Losses < MaxLosses
	isFreeRetry := input.End.Why == record.WhyShutdown || slices.Contains([]string{record.WaitQuota, record.WaitRuntime}, decision.WaitReason)
	for invariant, holds := range map[string]bool{
		"the same input gives the same decision":        reflect.DeepEqual(decision, Decide(input)),
		"exactly verified work is completed":            completed == verified,
		"completion resets the counters":                !completed || counters == Counters{},
		"a cancelled message does not run again":        !input.CancelRequested || !pending,
		"a pending message is within its limits":        !pending || withinLimits,
		"a failed message makes the thread dead":        decision.ThreadDead == (decision.MessageState == record.StateFailed),
		"a dead thread has a failure":                   !decision.ThreadDead || decision.Failure != nil,
		"a pending message changes phase or is retried": !pending || (decision.NextPhase != "") != decision.ReleaseLease,
		"only a retried run is retracted":               !decision.RetractRun || pending && decision.ReleaseLease,
		"a fix has feedback and is not for a script":    decision.NextPhase != record.PhaseFix || decision.Feedback != "" && !input.IsScript,
		"a wait has a reason and a duration":            (decision.WaitReason != "") == (decision.WaitDuration > 0),
		"a back-off is bounded":                         decision.WaitReason != record.WaitBackoff || decision.WaitDuration <= maxBackoff*5/4,
		"shutdown, quota and runtime cost no attempt":   !pending || !isFreeRetry || counters == input.Counters,
	} {
		if !holds {
			t.Fatalf("expected that %s\ninput  %s\nactual %s", invariant, record.Marshal(input), record.Marshal(decision))
		}
	}
}
