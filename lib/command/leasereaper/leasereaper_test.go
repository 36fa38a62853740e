package leasereaper

import (
	"testing"
	"time"

	"convoy/lib/command/commandtest"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestOnlyExpiredLeasesAreReleased(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.QueueScript("build")
	fixture.StartRun("build")
	fixture.Run(&command{}).AssertSuccess().AssertStdout("")
	fixture.AssertThreadState("build", record.StateStreaming)

	store.Clock = func() time.Time { return time.Now().Add(2 * store.DefaultLease) }
	defer func() { store.Clock = nil }()
	fixture.Run(&command{}).AssertSuccess().AssertField("thread", "build").AssertField("what", "freed")
	fixture.AssertThreadState("build", record.StatePending)
}
