package mcp

// This file has the tools that change the queue.

import (
	"context"
	"slices"

	"convoy/lib/cli/database"
	"convoy/lib/queue/enqueue"
	"convoy/lib/store"
)

type sendInput struct {
	Prompt  string   `json:"prompt" jsonschema:"The whole task. The other agent does not see your conversation."`
	Thread  string   `json:"thread,omitempty" jsonschema:"Name of the thread to create or continue. The default is a new thread."`
	Runtime string   `json:"runtime,omitempty" jsonschema:"Agent of a new thread: claude-code, codex, opencode or cursor. The default is the user's choice."`
	Needs   []string `json:"needs,omitempty" jsonschema:"Threads that must succeed before the task starts."`
}

type sendOutput struct {
	Thread  string `json:"thread"`
	Message string `json:"message"`
	Runtime string `json:"runtime"`
	Warning string `json:"warning,omitempty"`
}

func (s *Server) sendMessage(ctx context.Context, input sendInput) (result, error) {
	draft, err := s.Settings.BuildDraft(enqueue.Task(input), s.Delegator)
	if err != nil {
		return result{}, err
	}
	results, err := s.DB.Send(ctx, draft)
	if err != nil {
		return result{}, err
	}
	sent := results[0]
	if sent.Err != nil {
		return result{}, sent.Err
	}
	output := sendOutput{Thread: sent.Thread, Message: sent.Message.Message, Runtime: sent.Runtime}
	workers, err := s.DB.ListWorkers(ctx) // The message is stored, so an error here must not fail the call.
	if err == nil && !slices.ContainsFunc(workers, func(worker *store.WorkerStatus) bool { return worker.AcceptsQueue(sent.Queue) }) {
		output.Warning = "no worker is running; the user can start one with: convoy-work -f --queue " + sent.Queue
	}
	return result{value: output}, nil
}

type cancelInput struct {
	Thread string `json:"thread" jsonschema:"Name of the thread."`
}

func (s *Server) cancelThread(ctx context.Context, input cancelInput) (result, error) {
	thread, err := s.DB.CheckDelegatedThread(ctx, s.Delegator, input.Thread)
	if err != nil {
		return result{}, err
	}
	thread, err = database.CancelThread(ctx, s.DB, thread.ID)
	if err != nil {
		return result{}, err
	}
	return result{value: summarizeThread(thread)}, nil
}
