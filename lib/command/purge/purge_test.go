package purge

import (
	"testing"
	"time"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestPurgeKeepsTheThreadAndDeleteRemovesIt(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("lint", record.Failed)
	fixture.Run(&command{}, "lint").AssertSuccess().AssertField("state", record.StateIdle)
	fixture.Run(&command{}, "--force", "lint").AssertExit(exitcode.Usage, "--force requires --delete")
	fixture.Run(&command{}, "--delete", "lint").AssertSuccess().AssertField("why", "deleted")
	fixture.Run(&command{}, "lint").AssertExit(exitcode.NoResult, "lint")
}

func TestOlderThanSelectsOnlyOldFinishedThreads(t *testing.T) {
	fixture := commandtest.New(t)
	store.Clock = func() time.Time { return time.Now().Add(-2 * time.Hour) }
	defer func() { store.Clock = nil }()
	fixture.CreateFinishedThread("old-dead", record.Failed)
	fixture.CreateFinishedThread("old-idle", record.Succeeded)
	fixture.QueueScript("old-pending")
	store.Clock = nil
	fixture.CreateFinishedThread("new-dead", record.Failed)

	fixture.Run(&command{}, "--older-than", "1h").AssertSuccess().AssertField("thread", "old-dead")
	fixture.Run(&command{}, "--older-than", "1h", "--delete").AssertSuccess().AssertField("thread", "old-idle")
}
