package pausing

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/config"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestQueueIsSelectedByFlagThenProfile(t *testing.T) {
	fixture := commandtest.New(t)
	for _, test := range []struct{ flag, profile, expected string }{
		{"flag", "profile", "flag"},
		{"", "profile", "profile"},
		{"", "", store.DefaultQueue},
	} {
		var cfg config.Config
		cfg.Profile.Queue = test.profile
		selection, err := (&Flags{Queue: test.flag}).SetPaused(t.Context(), fixture.DB, &cfg, true)
		if err != nil || selection.Queue != test.expected {
			t.Errorf("expected queue %q, actual %q (error %v)", test.expected, selection.Queue, err)
		}
	}
}

func TestGlobPausesOnlyItsThreads(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("lint")
	fixture.QueueScript("build")
	_, err := (&Flags{Thread: []string{"li*"}}).SetPaused(t.Context(), fixture.DB, &config.Config{}, true)
	commandtest.RequireNoError(t, err)
	fixture.AssertThreadState("lint", record.StateWaiting)
	fixture.AssertThreadState("build", record.StatePending)
}
