// Package pausing has what convoy-pause and convoy-resume share: which threads or queue they act on, and their output.
package pausing

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/store"
)

// Flags select threads, or else a queue.
type Flags struct {
	Thread []string `arg:"" optional:"" help:"Threads or globs, or - for those of the records on stdin (default: the whole queue)."`
	Queue  string   `placeholder:"NAME" help:"Queue to act on (default: that of the profile, or default)."`
	output.Format
	config.DBFlags
}

// A Selection is either a queue or a list of threads.
type Selection struct {
	Queue   string // "" if threads were named
	Threads []*store.Thread
}

// SetPaused pauses or resumes what f selects. With an error, the selection has the threads that were changed.
func (f *Flags) SetPaused(ctx context.Context, db *store.DB, cfg *config.Config, paused bool) (Selection, error) {
	names := f.Thread
	switch {
	case len(names) == 0:
		queue := cmp.Or(f.Queue, cfg.EnvironmentOptions.Queue, cfg.Profile.Queue, store.DefaultQueue)
		if err := db.SetQueuePaused(ctx, queue, paused); err != nil {
			return Selection{}, err
		}
		return Selection{Queue: queue}, nil
	case f.Queue != "":
		return Selection{}, exitcode.Usage.Errorf("give threads or --queue, not both")
	case slices.Equal(names, []string{"-"}):
		names = nil
	}
	threads, err := database.UpdateThreads(ctx, db, names, func(name string) (*store.Thread, error) {
		return db.SetThreadPaused(ctx, name, paused)
	})
	return Selection{Threads: threads}, err
}

// PrintSelection prints the selected threads, or the current state of the selected queue.
func (f *Flags) PrintSelection(ctx context.Context, db *store.DB, selection Selection) error {
	if selection.Queue == "" {
		return output.PrintThreads(f.Format, selection.Threads)
	}
	queue, err := db.GetQueue(ctx, selection.Queue)
	if err != nil {
		return err
	}
	return output.PrintList(f.Format, []*store.Queue{queue}, "QUEUE STATE RUNNING PENDING WAITING", formatQueueRow)
}

func formatQueueRow(queue *store.Queue) []string {
	state := "active"
	if queue.Paused {
		state = "paused"
	}
	return []string{queue.Queue, state, strconv.Itoa(queue.Running), strconv.Itoa(queue.Pending), strconv.Itoa(queue.Waiting)}
}
