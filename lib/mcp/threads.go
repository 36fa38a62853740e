package mcp

// This file has the tools that report the state of threads.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

const (
	defaultThreadCount = 20
	maxThreadCount     = 50
	maxFieldBytes      = 300

	defaultWaitSeconds = 50 // Some clients abandon a call after 60 s.
	maxWaitSeconds     = 3600
)

// A threadSummary is the part of a thread record that a delegating agent needs.
type threadSummary struct {
	Thread    string          `json:"thread"`
	State     string          `json:"state"`
	Outcome   string          `json:"outcome,omitempty"`
	Why       string          `json:"why,omitempty"`
	NeedsUser bool            `json:"needsUser,omitempty"`
	Title     string          `json:"title,omitempty"`
	Runtime   string          `json:"runtime,omitempty"`
	Branch    string          `json:"branch,omitempty"`
	Changes   *record.Changes `json:"changes,omitempty"`
}

func summarizeThread(thread *store.Thread) threadSummary {
	return threadSummary{
		Thread:    thread.Thread,
		State:     thread.State,
		Outcome:   thread.Outcome,
		Why:       textutil.FormatOneLine(thread.Why, maxFieldBytes),
		NeedsUser: thread.Asking || thread.Stuck,
		Title:     textutil.FormatOneLine(thread.Title, maxFieldBytes),
		Runtime:   thread.Runtime,
		Branch:    thread.Branch,
		Changes:   thread.Changes,
	}
}

type threadList struct {
	Threads   []threadSummary `json:"threads"`
	Truncated bool            `json:"truncated,omitempty"` // older threads also match
	TimedOut  bool            `json:"timedOut,omitempty"`
}

type listInput struct {
	Thread     string `json:"thread,omitempty" jsonschema:"Only threads that match this name or glob."`
	Unfinished bool   `json:"unfinished,omitempty" jsonschema:"Only threads that have work left."`
	Limit      uint   `json:"limit,omitempty" jsonschema:"Number of threads: 20 by default, and at most 50."`
}

func (s *Server) listThreads(ctx context.Context, input listInput) (result, error) {
	limit := int(min(cmp.Or(input.Limit, defaultThreadCount), maxThreadCount))
	threads, err := s.DB.ListThreads(ctx, store.Filter{Thread: input.Thread, Unfinished: input.Unfinished, Last: limit + 1})
	list := threadList{Threads: []threadSummary{}, Truncated: len(threads) > limit}
	for _, thread := range threads[max(0, len(threads)-limit):] {
		list.Threads = append(list.Threads, summarizeThread(thread))
	}
	return result{value: list}, err
}

type waitInput struct {
	Threads        []string `json:"threads" jsonschema:"Names of up to 50 threads."`
	TimeoutSeconds uint     `json:"timeoutSeconds,omitempty" jsonschema:"Maximum time to wait: 50 by default, and at most 3600."`
}

func (s *Server) waitForThreads(ctx context.Context, input waitInput) (result, error) {
	if len(input.Threads) == 0 || len(input.Threads) > maxThreadCount {
		return result{}, exitcode.Usage.Errorf("threads has %d names, expected 1 to %d", len(input.Threads), maxThreadCount)
	}
	timeout := time.Duration(min(cmp.Or(input.TimeoutSeconds, defaultWaitSeconds), maxWaitSeconds)) * time.Second
	watchCtx, cancel := context.WithTimeoutCause(ctx, timeout, exitcode.Timeout)
	defer cancel()
	list := threadList{Threads: make([]threadSummary, len(input.Threads))}
	err := s.DB.WatchTopic(watchCtx, store.QueueTopic, func() (bool, error) {
		isSettled := make([]bool, len(input.Threads))
		for i, name := range input.Threads {
			thread, err := s.DB.GetThread(ctx, name)
			if err != nil {
				return false, err
			}
			list.Threads[i] = summarizeThread(thread)
			isSettled[i] = thread.IsFinished() || list.Threads[i].NeedsUser
		}
		return !slices.Contains(isSettled, false), nil
	})
	if errors.Is(err, exitcode.Timeout) {
		list.TimedOut = true
		err = nil
	}
	return result{value: list}, err
}
