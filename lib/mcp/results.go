package mcp

// This file has the tools that return a thread's answer and diff, one page at a time.

import (
	"context"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

const maxPageBytes = 24 << 10

type pageInput struct {
	Thread string `json:"thread" jsonschema:"Name of the thread."`
	Offset uint   `json:"offset,omitempty" jsonschema:"To continue a long result, the nextOffset of the previous call."`
}

type pagePosition struct {
	TotalBytes int  `json:"totalBytes"`
	NextOffset uint `json:"nextOffset,omitempty"`
}

// selectPage returns up to maxPageBytes of text from offset. If possible, the page ends at the end of a line.
func selectPage(text string, offset uint) (page string, position pagePosition) {
	remainder := text[min(offset, uint(len(text))):]
	page = textutil.TruncateUTF8(remainder, maxPageBytes)
	position.TotalBytes = len(text)
	if len(page) < len(remainder) {
		if index := strings.LastIndexByte(page, '\n'); index >= 0 {
			page = page[:index+1]
		}
		position.NextOffset = offset + uint(len(page))
	}
	return page, position
}

type threadOutput struct {
	threadSummary
	Usage  record.Usage `json:"usage"`
	Answer pagePosition `json:"answer"`
}

func (s *Server) getThread(ctx context.Context, input pageInput) (result, error) {
	thread, err := s.DB.GetThread(ctx, input.Thread)
	if err != nil {
		return result{}, err
	}
	answer, err := s.loadAnswer(ctx, thread)
	page, position := selectPage(answer, input.Offset)
	return result{value: threadOutput{summarizeThread(thread), thread.Usage, position}, text: page}, err
}

// loadAnswer returns the answer to the last message of thread, or "" if it has none yet.
func (s *Server) loadAnswer(ctx context.Context, thread *store.Thread) (string, error) {
	messages, err := s.DB.ListMessages(ctx, store.Filter{Thread: thread.ID, Last: 1})
	if err != nil || len(messages) == 0 {
		return "", err
	}
	messageResult, err := s.DB.GetMessageResult(ctx, messages[0].Message)
	if err != nil || messageResult.End == nil {
		return "", err
	}
	return messageResult.End.Text, nil
}

type diffOutput struct {
	Thread           string `json:"thread"`
	Base             string `json:"base"`
	Commit           string `json:"commit"`
	Outdated         bool   `json:"outdated,omitempty"`     // the branch has moved since the patch was stored
	OmittedFileCount int    `json:"omittedFiles,omitempty"` // the changed files that the stored patch lacks
	Redacted         bool   `json:"redacted,omitempty"`
	pagePosition
}

func (s *Server) getDiff(ctx context.Context, input pageInput) (result, error) {
	thread, err := s.DB.GetThread(ctx, input.Thread)
	if err != nil {
		return result{}, err
	}
	patch := &record.Patch{Base: thread.Base, Commit: thread.Commit}
	if !thread.HasNoChanges() || thread.MergedInto != "" {
		patch, err = s.DB.GetPatch(ctx, thread.ID)
	}
	switch {
	case err != nil:
		return result{}, err
	case patch == nil && thread.Settings.Worktree == "":
		return result{}, exitcode.NoResult.Errorf("thread %s has no branch, because it edits its directory in place", thread.Thread).
			Hintf("convoy-mcp --worktree gives each new thread one")
	case patch == nil:
		return result{}, exitcode.NoResult.Errorf("thread %s has no stored patch", thread.Thread).Hintf("one is stored when a run ends")
	}
	page, position := selectPage(string(patch.Diff), input.Offset)
	return result{text: page, value: diffOutput{
		Thread:           thread.Thread,
		Base:             patch.Base,
		Commit:           patch.Commit,
		Outdated:         patch.Commit != thread.Commit && thread.MergedInto == "",
		OmittedFileCount: patch.OmittedFileCount,
		Redacted:         patch.Redacted,
		pagePosition:     position,
	}}, nil
}
