package database

import (
	"cmp"
	"context"
	"errors"
	"os"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// A Target is a thread that a command operates on. Message is set if the target came from a message record.
type Target struct{ Thread, Message string }

// IsStdinEmpty reports whether stdin is a terminal or the null device.
func IsStdinEmpty() bool {
	info, err := os.Stdin.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}

// ResolveTargets returns the threads that args name, with globs expanded and duplicates removed.
// If args is empty, it returns the threads of the records on stdin. It reports and skips each invalid
// argument or record, and then returns the valid targets together with an exit status as the error.
func ResolveTargets(ctx context.Context, db *store.DB, args []string) ([]Target, error) {
	var targets []Target
	seen := map[Target]bool{}
	addTarget := func(target Target) {
		if !seen[target] {
			seen[target] = true
			targets = append(targets, target)
		}
	}
	var err error
	if len(args) > 0 {
		err = ApplyToEach(args, func(arg string) error { return expandArgument(ctx, db, arg, addTarget) })
	} else {
		err = readStdinTargets(addTarget)
	}
	return targets, err
}

// expandArgument calls addTarget for arg or, if arg is a glob, for each thread that matches it.
func expandArgument(ctx context.Context, db *store.DB, arg string, addTarget func(Target)) error {
	if !store.IsGlob(arg) {
		addTarget(Target{Thread: arg})
		return nil
	}
	threads, err := db.ListThreads(ctx, store.Filter{Thread: arg})
	for _, thread := range threads {
		addTarget(Target{Thread: thread.Thread})
	}
	if err == nil && len(threads) == 0 {
		return exitcode.NoResult.Errorf("no thread matches %q", arg).Hintf("convoy-ls lists them")
	}
	return err
}

// readStdinTargets calls addTarget for each record on stdin.
func readStdinTargets(addTarget func(Target)) error {
	if IsStdinEmpty() {
		return exitcode.Usage.Errorf("no threads were given").Hintf("name them, or pipe in records from convoy-ls")
	}
	return record.Read(record.NewLineReader(os.Stdin, nil), cli.PrintError, func(line *record.Line) error {
		if line.Thread == "" {
			return line.Errorf("record of kind %q is missing the required field \"thread\"", textutil.FormatOneLine(line.Kind, 40))
		}
		var message store.Message
		if line.Kind == store.KindMessage {
			if err := line.Decode(&message); err != nil {
				return err
			}
		}
		addTarget(Target{Thread: line.Thread, Message: message.Message})
		return nil
	})
}

// ApplyToEach calls apply for each item. An error whose exit status is below exitcode.IO concerns only
// its item: it is reported, and the first such status is returned at the end. Any other error is returned immediately.
func ApplyToEach[T any](items []T, apply func(T) error) error {
	var firstStatus error
	for _, item := range items {
		err := apply(item)
		if err == nil {
			continue
		}
		commandErr, ok := errors.AsType[*exitcode.CommandError](err)
		if !ok || commandErr.Status >= exitcode.IO {
			return err
		}
		cli.PrintError(err)
		if firstStatus == nil {
			firstStatus = commandErr.Status
		}
	}
	return firstStatus
}

// UpdateThreads calls update once for each thread that ResolveTargets finds for args, and
// returns the updated threads. The update function returns nil for a thread that it skips.
func UpdateThreads(ctx context.Context, db *store.DB, args []string, update func(name string) (*store.Thread, error)) ([]*store.Thread, error) {
	targets, resolveErr := ResolveTargets(ctx, db, args)
	var updated []*store.Thread
	seen := map[string]bool{}
	updateErr := ApplyToEach(targets, func(target Target) error {
		if seen[target.Thread] {
			return nil
		}
		seen[target.Thread] = true
		thread, err := update(target.Thread)
		if err == nil && thread != nil {
			updated = append(updated, thread)
		}
		return err
	})
	return updated, cmp.Or(updateErr, resolveErr)
}
