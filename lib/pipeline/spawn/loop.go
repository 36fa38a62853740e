package spawn

// This file acts on an agent that repeats its tool calls.

import (
	"strings"
	"time"

	"convoy/lib/record"
)

// nudgeIDPrefix distinguishes a nudge from a stored message, so that its delivery is not reported.
const nudgeIDPrefix = "nudge-"

func isNudgeID(messageID string) bool { return strings.HasPrefix(messageID, nudgeIDPrefix) }

// checkForLoop passes events to the loop detector, and sends its nudge or ends the run if it says so.
func (r *run) checkForLoop(events []record.Event) {
	for i := range events {
		nudge, failure := r.loopDetector.ObserveEvent(&events[i], time.Now)
		switch {
		case r.hasEnded() || r.agentExit != nil || r.parser.Turn.IsDone():
		case failure != nil:
			r.terminateRun(record.RunEnd{Reason: record.ReasonExit, Error: failure}, 0, getGracePeriod(r.Settings))
		case nudge != "" && r.canSteer():
			r.agent.launch.Driver.Steer(record.Control{Message: nudgeIDPrefix + record.NewID(), Text: nudge})
		}
	}
}
