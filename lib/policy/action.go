package policy

// This file decides what a thread needs from a user, and which commands provide it.

import (
	"slices"
	"strings"

	"convoy/lib/record"
)

// An ActionType says what a user must do.
type ActionType string

// The types of action.
const (
	ActionAnswer ActionType = "answer" // a request is open
	ActionReply  ActionType = "reply"  // the thread is dead, and its agent needs instructions
	ActionRetry  ActionType = "retry"  // the thread is dead, its runtime cannot run, or its merge was skipped
	ActionResume ActionType = "resume" // the thread or its queue is paused
	ActionWork   ActionType = "work"   // no worker would run the thread
	ActionMerge  ActionType = "merge"  // the thread's branch is ready
)

// ActionTypes lists the types, the most urgent first.
var ActionTypes = []ActionType{ActionAnswer, ActionReply, ActionRetry, ActionResume, ActionWork, ActionMerge}

// An Action is what a thread needs from a user.
type Action struct {
	Type     ActionType
	Summary  string // "" if the thread's explanation says it
	Commands []Command
}

// A Command is a command line. An argument in upper case, such as REASON, is for the user to replace.
type Command struct {
	Program   string
	Flags     []string
	Arguments []string
}

func newCommand(program string, arguments ...string) Command {
	return Command{Program: program, Arguments: arguments}
}

// replyCodes are the failures that a retry with the same prompt would repeat.
var replyCodes = []string{record.CodeBlocked, record.CodeNoChanges, record.CodeLoop}

// FindAction returns what the thread needs from a user before it can continue, or nil.
func FindAction(facts *ThreadFacts) *Action {
	retry := newCommand("convoy-retry", facts.Name)
	switch {
	case facts.Request != nil:
		return newAnswerAction(facts.Name, facts.Request)
	case facts.State == record.StateDead && facts.Failure != nil && slices.Contains(replyCodes, facts.Failure.Code):
		reply := Command{Program: "convoy-send", Flags: []string{"--thread=" + facts.Name}, Arguments: []string{"REPLY"}}
		return &Action{Type: ActionReply, Commands: []Command{reply}}
	case facts.State == record.StateDead, facts.Reason == record.WaitRuntime, facts.Reason == record.WaitMerge && facts.Due != 0:
		return &Action{Type: ActionRetry, Commands: []Command{retry}}
	case facts.isWaitingForResume():
		return newResumeAction(facts)
	case facts.Reason == record.WaitDependency:
		return findPrerequisiteAction(facts)
	case facts.State != record.StatePending && !facts.hasElapsedWait():
		return nil
	case slices.ContainsFunc(facts.OnlineWorkers, func(worker WorkerFacts) bool { return worker.canLease(facts) }):
		return nil
	}
	work := newCommand("convoy-work")
	if !facts.IsDefaultQueue {
		work.Flags = []string{"--queue=" + facts.Queue}
	}
	summary, _, _ := strings.Cut(explainMissingWorker(facts), "; ")
	return &Action{Type: ActionWork, Summary: summary, Commands: []Command{work}}
}

func newAnswerAction(threadName string, request *record.Event) *Action {
	action := &Action{Type: ActionAnswer, Summary: request.DescribeRequest()}
	if request.Type == record.RequestQuestion {
		answers := slices.Repeat([]string{"TEXT"}, max(1, len(request.Questions)))
		action.Commands = []Command{newCommand("convoy-answer", append([]string{request.ApprovalID}, answers...)...)}
		return action
	}
	if request.Type == record.RequestChanges {
		action.Commands = []Command{newCommand("convoy-diff", threadName)}
	}
	action.Commands = append(action.Commands,
		newCommand("convoy-answer", request.ApprovalID, record.DecisionAllow),
		newCommand("convoy-answer", request.ApprovalID, record.DecisionDeny, "REASON"))
	return action
}

// findPrerequisiteAction returns nil unless a prerequisite was cancelled or deleted. A dead one has an action of its own.
func findPrerequisiteAction(facts *ThreadFacts) *Action {
	for _, prerequisite := range facts.Prerequisites {
		switch prerequisite.State {
		case record.StateIdle:
			return &Action{Type: ActionRetry, Commands: []Command{newCommand("convoy-retry", prerequisite.Name)}}
		case StateDeleted:
			return &Action{Type: ActionRetry, Commands: []Command{newCommand("convoy-cancel", facts.Name)}}
		}
	}
	return nil
}

// GetCheckVerdict returns "passed" or "failed" for the end of a check, or "" if the check was interrupted.
func GetCheckVerdict(end *record.RunEnd) string {
	switch {
	case end.Outcome == record.Succeeded:
		return "passed"
	case isCheckFailure(end):
		return "failed"
	}
	return ""
}
