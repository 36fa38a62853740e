package claim

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"convoy/lib/command/commandtest"
	"convoy/lib/config"
	"convoy/lib/record"
	"convoy/lib/store"
)

const testLease = 12 * time.Second // The renewal interval is therefore 1s.

// A claimerFixture drives a Claimer one iteration at a time, on the fake clock of testing/synctest.
// It does not call Run, whose file notifications would keep that clock from advancing.
type claimerFixture struct {
	*commandtest.Fixture
	t        *testing.T
	claimer  *Claimer
	output   bytes.Buffer
	warnings []error
	done     bool // the result of the last iteration
}

// runWithClaimer calls test with a worker that has one slot, and a pending thread called build.
func runWithClaimer(t *testing.T, flags Flags, test func(*testing.T, *claimerFixture)) {
	synctest.Test(t, func(t *testing.T) {
		store.Clock = time.Now
		t.Cleanup(func() { store.Clock = nil })
		f := &claimerFixture{Fixture: commandtest.New(t), t: t}
		flags.Jobs = 1
		flags.Lease = &config.Duration{Duration: testLease}
		var err error
		f.claimer, err = New(t.Context(), f.DB, f.Config, flags, nil)
		commandtest.RequireNoError(t, err)
		t.Cleanup(func() { commandtest.RequireNoError(t, f.claimer.Close()) })
		f.claimer.out = record.NewWriter(&f.output)
		f.claimer.ReportError = func(err error) { f.warnings = append(f.warnings, err) }
		f.QueueScript("build")
		test(t, f)
	})
}

// assertIteration advances the clock by delay, runs one iteration, and asserts the kinds of the records that it prints.
func (f *claimerFixture) assertIteration(delay time.Duration, expectedKinds ...string) {
	f.t.Helper()
	time.Sleep(delay)
	f.output.Reset()
	var err error
	_, f.done, err = f.claimer.runIteration(f.t.Context())
	commandtest.RequireNoError(f.t, err)
	commandtest.RequireNoError(f.t, f.claimer.out.Flush())
	f.assertField("kind", expectedKinds...)
}

// assertField asserts the value at key of each record that the last iteration printed.
func (f *claimerFixture) assertField(key string, expected ...string) {
	f.t.Helper()
	if actual := commandtest.ListFieldValues(f.t, f.output.String(), key); !slices.Equal(actual, expected) {
		f.t.Fatalf("expected %q values %q, actual %q", key, expected, actual)
	}
}

func (f *claimerFixture) assertStatus(expectedDone bool, expectedWarningCount int) {
	f.t.Helper()
	if f.done != expectedDone || len(f.warnings) != expectedWarningCount {
		f.t.Fatalf("expected done=%v and %d warnings, actual done=%v and %v", expectedDone, expectedWarningCount, f.done, f.warnings)
	}
}

// claimRun runs the iteration that prints an order, and returns the run's ID.
func (f *claimerFixture) claimRun() string {
	f.t.Helper()
	f.assertIteration(0, record.KindRun)
	return commandtest.ListFieldValues(f.t, f.output.String(), "run")[0]
}

func (f *claimerFixture) appendRunStart(run string) {
	f.AppendRecord(&record.RunStart{Kind: record.KindRunStart, Run: run, N: 1, Runtime: "shell"})
}

func TestLeaseIsRenewedOnlyAfterARecordIsStored(t *testing.T) {
	runWithClaimer(t, Flags{}, func(_ *testing.T, f *claimerFixture) {
		run := f.claimRun()
		f.assertIteration(2 * time.Second)

		f.appendRunStart(run)
		f.assertIteration(0, record.KindLease)
		f.assertField("n", "1")
		f.assertField("ttlMs", "12000")

		// The next renewal waits for the renewal interval, and each record renews only once.
		f.AppendRecord(&record.Head{Kind: record.KindHeartbeat, Run: run, N: 2})
		f.assertIteration(time.Second - time.Millisecond)
		f.assertIteration(time.Millisecond, record.KindLease)
		f.assertField("n", "2")
		f.assertIteration(2 * time.Second)
	})
}

func TestWorkerExitsIfNoRecordReachesTheDatabase(t *testing.T) {
	runWithClaimer(t, Flags{}, func(t *testing.T, f *claimerFixture) {
		f.claimRun()
		f.assertIteration(testLease / 2)
		f.assertStatus(false, 0)
		f.assertIteration(time.Millisecond)
		f.assertStatus(false, 1)
		f.assertIteration(testLease / 4)
		f.assertStatus(false, 1)
		f.assertIteration(time.Millisecond)
		f.assertStatus(true, 1)

		expected := "no run record has reached the database after 9s (--lease=12s)"
		if actual := fmt.Sprint(f.claimer.exitErr); actual != expected {
			t.Errorf("expected the error %q, actual %q", expected, actual)
		}
	})
}

func TestWorkerOnlyWarnsOnceThePipelineHasWorked(t *testing.T) {
	runWithClaimer(t, Flags{}, func(_ *testing.T, f *claimerFixture) {
		f.appendRunStart(f.claimRun())
		f.assertIteration(time.Second, record.KindLease)
		f.assertIteration(testLease/2 + time.Millisecond)
		f.assertIteration(testLease/4 + time.Millisecond)
		f.assertStatus(false, 1)
	})
}

func TestExpiredLeaseCancelsTheRun(t *testing.T) {
	runWithClaimer(t, Flags{}, func(_ *testing.T, f *claimerFixture) {
		f.appendRunStart(f.claimRun())
		f.assertIteration(time.Second, record.KindLease)
		// The reaper extends a live worker's expired lease once, by a third, in case the machine was asleep.
		f.assertIteration(testLease)
		f.assertIteration(testLease/3, record.KindCancel, record.KindRelease, record.KindRun)
		f.assertField("why", record.WhyLeaseLost, "", "")
	})
}

func TestFinishedThreadFreesItsSlot(t *testing.T) {
	runWithClaimer(t, Flags{}, func(_ *testing.T, f *claimerFixture) {
		run := f.claimRun()
		f.QueueScript("docs")
		f.assertIteration(0)
		f.appendRunStart(run)
		f.EndRun(run, record.Succeeded)
		f.assertIteration(0, record.KindRelease, record.KindRun)
		f.assertField("thread", "build", "docs")
	})
}

func TestShutdownCancelsEachRunOnce(t *testing.T) {
	runWithClaimer(t, Flags{}, func(_ *testing.T, f *claimerFixture) {
		f.claimRun()
		f.claimer.stopping = true
		f.assertIteration(0, record.KindCancel)
		f.assertField("why", record.WhyShutdown)
		f.assertIteration(time.Second)
		f.assertStatus(false, 0)
	})
}

func TestStopAtFinishesRunsButStartsNoMore(t *testing.T) {
	runWithClaimer(t, Flags{Follow: true, StopAt: "+2s"}, func(_ *testing.T, f *claimerFixture) {
		run := f.claimRun()
		f.QueueScript("docs")
		f.assertIteration(2 * time.Second)
		f.assertIteration(0)
		f.assertStatus(false, 0)

		f.appendRunStart(run)
		f.EndRun(run, record.Succeeded)
		f.assertIteration(0, record.KindRelease)
		f.assertStatus(true, 0)
		f.AssertThreadState("docs", record.StatePending)
	})
}

func TestSlowClaimShortensTheOrdersLease(t *testing.T) {
	runWithClaimer(t, Flags{}, func(t *testing.T, f *claimerFixture) {
		for elapsed, expectedMs := range map[time.Duration]int64{time.Second: 12_000, 5 * time.Second: 7000, time.Minute: 1} {
			claimStartedAt := time.Now().Add(-elapsed)
			order := &record.Order{LeaseMs: testLease.Milliseconds(), ExpiresAt: record.TimeOf(claimStartedAt.Add(testLease))}
			setLocalExpiry(t.Context(), f.DB, order, claimStartedAt)
			if order.LeaseMs != expectedMs {
				t.Errorf("after %v: expected leaseMs %d, actual %d", elapsed, expectedMs, order.LeaseMs)
			}
		}
	})
}

func TestRemoteControlIsPrintedOnce(t *testing.T) {
	claimer, err := NewRemote(nil, &config.Config{}, "id", &record.RemoteSession{Session: "session"})
	commandtest.RequireNoError(t, err)
	claimer.filterPrintedControls([]record.Control{{Seq: 1}})
	actual := claimer.filterPrintedControls([]record.Control{{Seq: 1}, {Seq: 2}})
	if len(actual) != 1 || actual[0].Seq != 2 {
		t.Errorf("expected only the control with seq 2, actual %+v", actual)
	}
}
