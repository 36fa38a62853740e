package policy

// This file writes the "why" of a thread in listings, from facts that the store gathers.

import (
	"cmp"
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

const (
	// MaxListedPrerequisites is the number of prerequisites that an explanation names.
	MaxListedPrerequisites = 3
	// StateDeleted is the state of a Prerequisite whose thread no longer exists.
	StateDeleted = "deleted"
)

// ThreadFacts describe a thread at the time Now.
type ThreadFacts struct {
	Now            record.Time
	Name           string
	State          string
	Reason         string      // of a waiting thread
	Due            record.Time // when its wait or lease ends
	Outcome        string
	Runtime        string // of its next run
	Queue          string
	IsDefaultQueue bool
	Host           string
	Pinned         bool
	HasWorktree    bool
	HasNoChanges   bool // its branch equals its base
	Counters       Counters
	Failure        *record.Failure
	Paused         bool
	QueuePaused    bool

	OnlineWorkers []WorkerFacts // needed for a thread that is not idle or dead
	Run           *RunFacts     // the active run, or nil
	Request       *record.Event // the oldest open request of a leased thread, or of one that waits for an answer

	// A suspended script waits for the thread AwaitedThread or else for the hook HookToken.
	AwaitedThread string
	HookToken     string

	// Prerequisites are the first of PrerequisiteCount threads that have not succeeded yet.
	// Those that cannot succeed without a user come first.
	Prerequisites     []Prerequisite
	PrerequisiteCount int
}

// WorkerFacts describe an online worker.
type WorkerFacts struct {
	Name   string
	Queue  string
	Host   string
	Thread string // the only thread that it runs, or ""

	BlockedRuntimes map[string]string // the error message for each runtime that it cannot start
	QuotaReached    map[string]bool   // the runtimes whose utilization has reached its --max-quota
}

// RunFacts describe a thread's active run.
type RunFacts struct {
	Phase    record.Phase
	State    string
	Host     string
	Stopping bool // a cancel has been sent to it
	Lost     bool // its output has ended, but its processes may still exist
}

// A Prerequisite is a thread that --needs names.
type Prerequisite struct {
	Name  string // "" if it has been deleted
	State string // a thread state, or StateDeleted
}

// An Explanation says what a thread is doing, what it waits for, or why it failed.
type Explanation struct {
	Text   string // "" for a thread that has succeeded, unless its branch has no changes
	Asking bool   // it waits for a user to answer a request
	Stuck  bool   // it needs a thread that cannot succeed without a user
}

// ExplainThread returns the explanation for facts.
func ExplainThread(facts *ThreadFacts) Explanation {
	switch {
	case facts.State == record.StateIdle && facts.Outcome == record.Succeeded && facts.HasNoChanges:
		return Explanation{Text: record.NoChangesText}
	case facts.State == record.StateIdle && facts.Outcome == record.Succeeded:
		return Explanation{}
	case facts.State == record.StateIdle:
		return Explanation{Text: facts.appendFailure(facts.Outcome)}
	case facts.State == record.StateDead:
		return Explanation{Text: explainDeadThread(facts)}
	case facts.isWaitingForResume():
		return Explanation{Text: cmp.Or(explainPause(facts), record.WaitPaused)}
	case facts.State == record.StatePending || facts.hasElapsedWait():
		return Explanation{Text: explainPendingThread(facts)}
	case facts.State == record.StateWaiting:
		return explainWaitingThread(facts)
	}
	return explainLeasedThread(facts)
}

// hasElapsedWait reports whether a timed wait is over. The thread's state changes only at the next reaper pass.
func (f *ThreadFacts) hasElapsedWait() bool {
	isTimed := f.Reason == record.WaitDelay || f.Reason == record.WaitBackoff || f.Reason == record.WaitQuota
	return isTimed && f.Due <= f.Now
}

func (f *ThreadFacts) formatFailure() string {
	if f.Failure == nil {
		return ""
	}
	return textutil.FormatOneLine(f.Failure.Message, 600)
}

// appendFailure returns text, followed by the failure's message if there is one.
func (f *ThreadFacts) appendFailure(text string) string {
	return strings.TrimSuffix(text+": "+f.formatFailure(), ": ")
}

// formatTime returns at in the local zone, without the date if it is the date of f.Now.
func (f *ThreadFacts) formatTime(at record.Time) string {
	now := f.Now.Time()
	local := at.Time()
	if local.Year() == now.Year() && local.YearDay() == now.YearDay() {
		return local.Format("15:04:05")
	}
	return local.Format("2006-01-02 15:04")
}

func explainDeadThread(facts *ThreadFacts) string {
	switch {
	case facts.Counters.Losses >= MaxLosses:
		return fmt.Sprintf("lost %d times in a row: %s", facts.Counters.Losses, facts.formatFailure())
	case facts.Counters.Failures > 1:
		return fmt.Sprintf("failed %d times in a row: %s", facts.Counters.Failures, facts.formatFailure())
	case facts.Failure != nil && facts.Failure.Class == record.ClassQuota:
		text := facts.Runtime + " has met its usage limit"
		if facts.Failure.RetryAt > facts.Now {
			text += " until " + facts.formatTime(facts.Failure.RetryAt)
		}
		return facts.appendFailure(text)
	}
	return facts.formatFailure()
}

func explainPendingThread(facts *ThreadFacts) string {
	refusal := ""
	for _, worker := range facts.OnlineWorkers {
		if !worker.canLease(facts) {
			continue
		}
		cause, isBlocked := worker.BlockedRuntimes[facts.Runtime]
		switch {
		case isBlocked:
		case worker.QuotaReached[facts.Runtime]:
			cause = "it leaves the rest of the usage limit (--max-quota)"
		case facts.Pinned:
			return "waits for a free worker on " + facts.Host
		default:
			return "waits for a free worker"
		}
		refusal = fmt.Sprintf("worker %s does not run %s for now: %s", worker.Name, facts.Runtime, cause)
	}
	if refusal != "" {
		return refusal
	}
	return explainMissingWorker(facts)
}

func (w WorkerFacts) canLease(thread *ThreadFacts) bool {
	return w.Queue == thread.Queue && (!thread.Pinned || w.Host == thread.Host) && (w.Thread == "" || w.Thread == thread.Name)
}

func explainMissingWorker(facts *ThreadFacts) string {
	text := "no worker is running"
	command := "convoy-work"
	if facts.Pinned {
		text += " on " + facts.Host
	}
	if !facts.IsDefaultQueue {
		text += " for its queue"
		command += " --queue " + facts.Queue
	}
	if facts.HasWorktree {
		text += ", where its worktree is"
	}
	return text + "; " + command + " starts one"
}

func explainLeasedThread(facts *ThreadFacts) Explanation {
	run := facts.Run
	if run == nil {
		run = &RunFacts{State: record.RunStarting}
	}
	switch {
	case run.Lost:
		return Explanation{Text: "its run was lost; it is requeued once the agent is known to be gone"}
	case facts.Due <= facts.Now:
		return Explanation{Text: "its lease has run out; a worker or convoy-lease-reaper frees it"}
	case run.Stopping || run.State == record.RunExiting:
		return Explanation{Text: "its run is ending"}
	case run.State == record.RunStarting:
		return Explanation{Text: "its run is starting"}
	case IsCheck(run.Phase), IsReview(run.Phase):
		return Explanation{Text: fmt.Sprintf("its %s is running", run.Phase)}
	case facts.Request != nil:
		return explainRequest(facts.Request)
	case run.Host == "":
		return Explanation{Text: "running"}
	}
	return Explanation{Text: "running on " + run.Host}
}

func explainWaitingThread(facts *ThreadFacts) Explanation {
	switch facts.Reason {
	case record.WaitDependency:
		explanation := explainPrerequisites(facts)
		if text := explainSuspension(facts); text != "" {
			explanation.Text = text
		}
		return explanation
	case record.WaitBackoff:
		return Explanation{Text: explainBackoff(facts)}
	case record.WaitQuota:
		return Explanation{Text: fmt.Sprintf("%s has met its usage limit, and goes on at %s", facts.Runtime, facts.formatTime(facts.Due))}
	case record.WaitRuntime:
		return Explanation{Text: facts.appendFailure(facts.Runtime + " cannot run")}
	case record.WaitNativeSession:
		return Explanation{Text: "it is open in convoy-attach --native"}
	case record.WaitMerge:
		return Explanation{Text: explainMergeWait(facts)}
	case record.WaitDelay:
		return Explanation{Text: "waits until " + facts.formatTime(facts.Due)}
	}
	if facts.Request != nil {
		return explainRequest(facts.Request)
	}
	if text := explainSuspension(facts); text != "" {
		return Explanation{Text: text}
	}
	return Explanation{Text: "waits for an answer"}
}

func explainRequest(request *record.Event) Explanation {
	summary := textutil.FormatOneLine(request.DescribeRequest(), 120)
	return Explanation{Text: fmt.Sprintf("asks: %s; convoy-answer %s", summary, request.ApprovalID), Asking: true}
}

// explainSuspension returns "" unless a script waits for a thread or a hook.
func explainSuspension(facts *ThreadFacts) string {
	switch {
	case facts.AwaitedThread != "":
		return "waits for thread " + facts.AwaitedThread
	case facts.HookToken != "":
		return fmt.Sprintf("waits for a hook; convoy-answer %s TEXT", facts.HookToken)
	}
	return ""
}

func explainPrerequisites(facts *ThreadFacts) Explanation {
	var items []string
	stuck := false
	for _, prerequisite := range facts.Prerequisites {
		switch prerequisite.State {
		case record.StateIdle: // had it succeeded, it would no longer be a prerequisite
			prerequisite.State = record.StateCancelled
			stuck = true
		case record.StateDead:
			stuck = true
		case StateDeleted:
			prerequisite.Name = "a thread"
			stuck = true
		}
		items = append(items, prerequisite.Name+" ("+prerequisite.State+")")
	}
	if omitted := facts.PrerequisiteCount - len(items); omitted > 0 {
		items = append(items, fmt.Sprintf("and %d more", omitted))
	}
	return Explanation{Text: "needs " + strings.Join(items, ", "), Stuck: stuck}
}

// ExplainRunEnd says in a few words why a run did not succeed.
func ExplainRunEnd(end *record.RunEnd) string {
	switch {
	case end.Error != nil:
		return textutil.TruncateUTF8(end.Error.Message, 1000)
	case end.Why == record.WhyShutdown:
		return "its worker was stopped"
	}
	return end.Outcome
}
