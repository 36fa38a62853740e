// Package ls implements convoy-ls, which lists threads and the other contents of the database.
package ls

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

type command struct {
	What   string                `arg:"" optional:"" default:"threads" help:"One of threads, messages, runs, workers, approvals, steps, schedules, runtimes and health."`
	Thread string                `short:"t" placeholder:"THREAD" help:"Only this thread, or those that match this glob."`
	State  string                `placeholder:"STATE" help:"Only items in this state; for threads, also succeeded, failed, cancelled, merged or unmerged."`
	Since  config.TimeExpression `placeholder:"TIME" help:"Only items newer than this: 12h, 22:00, or a date."`
	Search string                `placeholder:"TEXT" help:"Only threads whose transcript contains this text."`
	Last   int                   `short:"n" placeholder:"N" help:"Only the newest N items."`
	// Shell completion sets Existing, because listing threads for it must not create a database.
	Existing bool `hidden:""`
	output.Format
	config.DBFlags

	db     *store.DB
	filter store.Filter
}

func (c *command) Run(ctx context.Context) error {
	name := strings.ToLower(c.What)
	if _, isSingular := listings[name+"s"]; isSingular {
		name += "s"
	}
	selected, ok := listings[name]
	if !ok {
		return exitcode.Usage.Errorf("cannot list %q", c.What).
			Hintf("%s; -t chooses a thread", config.SuggestName(name, c.ListCompletions("what")))
	}
	var err error
	c.filter, err = c.buildFilter(name, selected)
	if err != nil {
		return err
	}
	if !selected.needsNoDatabase {
		openDatabase := database.Open
		if c.Existing || selected.needsExistingDatabase {
			openDatabase = database.OpenExisting
		}
		c.db, _, err = openDatabase(ctx, c.DBFlags)
		if err != nil {
			return err
		}
		defer c.db.Close()
	}
	return selected.printItems(c, ctx)
}

// ListCompletions implements cli.Completer.
func (c *command) ListCompletions(name string) []string {
	var choices []string
	switch name {
	case "what":
		choices = slices.Collect(maps.Keys(listings))
	case "state":
		for _, listing := range listings {
			choices = append(choices, listing.states...)
		}
	}
	slices.Sort(choices)
	return slices.Compact(choices)
}

// buildFilter returns the filter for the flags, or a usage error if selected does not support one of them.
func (c *command) buildFilter(name string, selected listing) (store.Filter, error) {
	filter := store.Filter{State: strings.ToLower(c.State), Thread: c.Thread, Last: c.Last}
	if name == "threads" && slices.Contains(threadOutcomes, filter.State) {
		filter.Outcome = filter.State
		filter.State = ""
	}
	if name == "threads" && slices.Contains(mergeStates, filter.State) {
		filter.Merge = filter.State
		filter.State = ""
	}
	switch {
	case filter.State != "" && selected.states == nil:
		return filter, exitcode.Usage.Errorf("--state does not apply to %s", name)
	case filter.State != "" && !slices.Contains(selected.states, filter.State):
		return filter, exitcode.Usage.Errorf("%s have no state %q", name, c.State).
			Hintf("%s", config.SuggestName(filter.State, selected.states))
	case !selected.hasThreadFilters && (c.Thread != "" || c.Since != "" || c.Last != 0):
		return filter, exitcode.Usage.Errorf("-t, -n and --since do not apply to %s", name)
	case c.Search != "" && name != "threads":
		return filter, exitcode.Usage.Errorf("--search applies to threads, not to %s", name)
	}
	if c.Since != "" {
		since, err := c.Since.ResolvePast(time.Now())
		if err != nil {
			return filter, exitcode.Usage.Errorf("--since: %w", err)
		}
		filter.Since = record.TimeOf(since)
	}
	return filter, nil
}

// reportIfEmpty prints message if itemCount is 0 and the output is a table.
// If a filter is set, it says that nothing matches instead.
func (c *command) reportIfEmpty(itemCount int, message string) {
	if itemCount > 0 || !c.IsHumanReadable() {
		return
	}
	if c.filter != (store.Filter{}) || c.Search != "" {
		message = "nothing matches"
	}
	cli.PrintDiagnostic("%s", message)
}

// Main runs convoy-ls and exits.
func Main() {
	cli.Main("convoy-ls", "List threads, or other contents of the database.", &command{})
}
