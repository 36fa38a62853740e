package store_test

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"convoy/lib/record"
	"convoy/lib/store"
)

func TestScheduleFiresOnceForItsTimes(t *testing.T) {
	requireNoError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	now := time.Date(2027, 3, 1, 4, 0, 0, 0, time.UTC)
	store.Clock = func() time.Time { return now }
	t.Cleanup(func() { store.Clock = nil })
	path, ctx := filepath.Join(t.TempDir(), "convoy.db"), t.Context()
	var reapers []*store.DB
	for range 6 {
		db, err := store.Open(ctx, path)
		requireNoError(err)
		defer db.Close()
		reapers = append(reapers, db)
	}
	db := reapers[0]
	putSchedule := func(cron string) {
		_, err := db.PutSchedule(ctx, &store.Schedule{Schedule: "s", Cron: cron, Timezone: "Europe/Berlin", Prompt: "hi",
			Config: store.ThreadConfig{Settings: record.Settings{Runtime: record.ShellRuntime}}})
		requireNoError(err)
	}
	var expected []string
	// advanceClock adds d to the clock, runs all reapers concurrently, and asserts that they create the threads in added.
	advanceClock := func(d time.Duration, added ...string) {
		t.Helper()
		now, expected = now.Add(d), append(expected, added...)
		var racing sync.WaitGroup
		for _, db := range reapers {
			racing.Go(func() {
				if _, err := db.Reap(ctx, ""); err != nil {
					t.Error(err)
				}
			})
		}
		racing.Wait()
		threads, err := db.ListThreads(ctx, store.Filter{})
		requireNoError(err)
		var actual []string
		for _, thread := range threads {
			actual = append(actual, thread.Thread)
		}
		if !slices.Equal(actual, expected) {
			t.Fatalf("at %v: actual %v, expected %v", now, actual, expected)
		}
	}
	cancelLastThread := func() {
		_, _, err := db.CancelThread(ctx, expected[len(expected)-1])
		requireNoError(err)
	}

	putSchedule("0 6 * * *")
	if s, err := db.PollWorker(ctx, &store.Worker{ID: "w"}); err != nil || s.NextReapAt.Sub(s.Now) != time.Hour {
		t.Fatalf("expected the next reap in 1h, actual %v (%v)", s.NextReapAt.Sub(s.Now), err)
	}
	for stopIn, expected := range map[time.Duration]bool{time.Minute: false, 2 * time.Hour: true} {
		if more, err := db.HasUpcomingWork(ctx, &store.Worker{Queue: store.DefaultQueue}, record.TimeOf(now.Add(stopIn))); err != nil || more != expected {
			t.Fatalf("deadline in %v: expected upcoming work = %v, actual %v (%v)", stopIn, expected, more, err)
		}
	}
	advanceClock(time.Hour - time.Millisecond)
	advanceClock(time.Millisecond, "s-20270301-060000")

	// No overlap, even with the schedule replaced; and the skipped time is not made up for.
	putSchedule("0 6 * * 0-6")
	advanceClock(24 * time.Hour)
	cancelLastThread()
	advanceClock(time.Hour)

	// Ten missed times are one firing, which adding it again does not lose.
	now = now.Add(10 * 24 * time.Hour)
	putSchedule("0 6 * * 0-6")
	advanceClock(0, "s-20270312-070000")
	cancelLastThread()

	// Setting the clock back repeats no firing.
	advanceClock(-2 * time.Hour)
	advanceClock(time.Hour)
	advanceClock(24*time.Hour, "s-20270313-060000")
}
