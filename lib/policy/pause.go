package policy

// This file decides what a pause holds back, and explains it.

import "convoy/lib/record"

// IsPausable reports whether a pause holds back a message whose next run is in phase. A message
// that has had its turn passes through its other phases for as long as its worker keeps the lease.
func IsPausable(phase record.Phase, isLeased bool) bool {
	return phase == record.PhaseTurn || !isLeased
}

// isWaitingForResume reports whether a pause is what keeps the thread from continuing.
func (f *ThreadFacts) isWaitingForResume() bool {
	isReady := f.State == record.StatePending || f.hasElapsedWait() || f.Reason == record.WaitMerge
	return f.Reason == record.WaitPaused || f.QueuePaused && isReady
}

// newResumeAction returns the action that ends the pause of the thread, or else that of its queue.
func newResumeAction(facts *ThreadFacts) *Action {
	if facts.Paused {
		return &Action{Type: ActionResume, Summary: "paused", Commands: []Command{newCommand("convoy-resume", facts.Name)}}
	}
	resume := newCommand("convoy-resume")
	if !facts.IsDefaultQueue {
		resume.Flags = []string{"--queue=" + facts.Queue}
	}
	return &Action{Type: ActionResume, Summary: "the queue is paused", Commands: []Command{resume}}
}

// explainPause returns "" unless the thread or its queue is paused.
func explainPause(facts *ThreadFacts) string {
	switch {
	case facts.Paused:
		return "paused; convoy-resume " + facts.Name + " continues it"
	case !facts.QueuePaused:
		return ""
	case facts.IsDefaultQueue:
		return "its queue is paused; convoy-resume continues it"
	}
	return "its queue is paused; convoy-resume --queue " + facts.Queue + " continues it"
}
