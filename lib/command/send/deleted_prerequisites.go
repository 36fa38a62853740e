package send

// A backlog that is sent again can have a new line that needs a thread which was deleted since.
// An earlier line then has that thread's key, for which the store reports how its message ended.

import (
	"context"
	"slices"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// resendWithoutDeletedPrerequisites sends the rejected drafts of the batch again if any of them needs
// a deleted thread whose message was completed, and replaces their results.
func (s *jsonlSender) resendWithoutDeletedPrerequisites(ctx context.Context, results []store.SendResult) {
	var drafts []*store.Draft
	var indexes []int
	hasChanged := false
	for i, result := range results {
		if result.Deleted {
			s.deletedStates[result.Thread] = result.State
		} else if result.Err == nil {
			delete(s.deletedStates, result.Thread) // the name is in use again
		} else if draft := s.drafts[i]; len(draft.Needs) > 0 {
			needCount := len(draft.Needs)
			draft.Needs = slices.DeleteFunc(draft.Needs, func(name string) bool { return s.deletedStates[name] == record.StateCompleted })
			hasChanged = hasChanged || len(draft.Needs) < needCount
			drafts = append(drafts, draft)
			indexes = append(indexes, i)
		}
	}
	if !hasChanged {
		return
	}
	newResults, err := s.command.sendDrafts(ctx, drafts...)
	for i, index := range indexes {
		if err != nil {
			results[index].Err = err
		} else {
			results[index] = newResults[i]
		}
	}
}

// explainRejection returns err, the error for draft, unless draft needs a thread that was deleted without success.
func (s *jsonlSender) explainRejection(draft *store.Draft, err error) error {
	for _, name := range draft.Needs {
		if state := s.deletedStates[name]; state != "" && state != record.StateCompleted {
			return exitcode.NoResult.Errorf("--needs %s: the thread was deleted, and its message is %s", name, state).
				Hintf("mark that task as finished in the backlog, or remove the dependency")
		}
	}
	return err
}
