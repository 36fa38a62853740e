package cancel

import (
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestGlobCancelsOnlyMatchingThreads(t *testing.T) {
	fixture := commandtest.New(t)
	for _, thread := range []string{"test-a", "test-b", "docs"} {
		fixture.QueueScript(thread)
	}
	fixture.Run(&command{}, "test-*").AssertSuccess().AssertField("thread", "test-a", "test-b")
	fixture.AssertThreadState("test-a", record.Cancelled)
	fixture.AssertThreadState("docs", record.StatePending)
}

func TestScopeIsAnAlternativeToThreads(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "--scope", "nightly", "docs").AssertExit(exitcode.Usage, "not both")
	fixture.Run(&command{}, "--scope", "nightly").AssertExit(exitcode.NoResult, "scope nightly")
}
