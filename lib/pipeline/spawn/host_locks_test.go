package spawn_test

import (
	"testing"

	"convoy/lib/record"
)

func TestWarmProcessKeepsItsSlot(t *testing.T) {
	f := startSpawn(t)
	assertFreeSlot := func(expected string) {
		t.Helper()
		run := f.sendOrder("shell", `echo "slot=$CONVOY_SLOT."`, func(o *record.Order) {
			o.Thread = "other"
			o.Scope = "other"
		})
		f.waitForOutput(run, "slot="+expected+".")
		f.waitForRunEnd(run, record.ReasonExit, "")
	}
	f.waitForRunEnd(f.sendOrder(agentRuntime, "hi"), record.ReasonTurnEnd, "")
	assertFreeSlot("2")
	f.waitForRunEnd(f.sendOrder(agentRuntime, "hi", withSession), record.ReasonTurnEnd, "")
	assertFreeSlot("2")
	f.waitForRunEnd(f.sendOrder("shell", "true"), record.ReasonExit, "") // this replaces the warm process
	assertFreeSlot("1")
}
