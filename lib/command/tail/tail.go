// Package tail implements convoy-tail, which prints the event log.
package tail

import (
	"cmp"
	"context"
	"slices"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

type command struct {
	Threads    []string `arg:"" optional:"" name:"thread" help:"Threads or globs to read, or - for the records on stdin (default: those records, or else all threads)."`
	Follow     bool     `short:"f" help:"Keep running, and print new events as they are stored."`
	Last       *int     `short:"n" placeholder:"N" help:"Start N events before the end."`
	After      int64    `placeholder:"SEQ" help:"Only events after this one."`
	Before     *int64   `placeholder:"SEQ" help:"Only events before this one. With -n, this pages backwards."`
	Cursor     string   `placeholder:"CURSOR" help:"Start after the event that has this cursor."`
	Kind       []string `placeholder:"KIND" help:"Only events of this kind."`
	Raw        bool     `help:"Print convoy-spawn's records instead of events."`
	All        bool     `help:"Include retracted runs and late output."`
	Exec       string   `placeholder:"CMD" help:"Run CMD for each event, with the event on its stdin, instead of printing it."`
	Checkpoint string   `placeholder:"NAME" help:"Resume where the last convoy-tail with this checkpoint name stopped."`
	output.Format
	config.DBFlags
}

// logKinds are the kinds of the records that Convoy stores in the log.
var logKinds = []string{
	record.KindUserMessage, record.KindRunStart, record.KindRunEnd, record.KindRunRetracted,
	record.KindText, record.KindTextDelta, record.KindReasoning, record.KindReasoningDelta,
	record.KindToolInput, record.KindToolOutput, record.KindToolError, record.KindToolProgress,
	record.KindApprovalRequest, record.KindApprovalResolved,
	record.KindContextWindow, record.KindContextCompaction, record.KindUsageLimit, record.KindPlanProgress,
	record.KindMetadata, record.KindRuntimeNotice, record.KindWarning, record.KindUnknown,
	record.KindStep, record.KindDelivered, record.KindAnswer, record.KindRaw,
}

// ListCompletions implements cli.Completer.
func (*command) ListCompletions(flag string) []string {
	if flag == "kind" {
		return logKinds
	}
	return nil
}

func (c *command) Run(ctx context.Context) error {
	query, err := c.buildQuery()
	if err != nil {
		return err
	}
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	selectionErr := c.selectThreads(ctx, db, &query)
	if _, isBareStatus := selectionErr.(exitcode.Status); selectionErr != nil && (!isBareStatus || c.Follow) { //nolint:errorlint // a wrapped status has not been reported
		return selectionErr
	}
	checkpoint, err := loadCheckpoint(ctx, db, c.Checkpoint)
	if err != nil {
		return err
	}
	if checkpoint.cursor != "" && c.Cursor == "" {
		query.Cursor = checkpoint.cursor
		query.Last = nil
	}
	reader, err := db.NewLogReader(ctx, query)
	if err != nil {
		return err
	}
	return cmp.Or(c.processLog(ctx, reader, checkpoint), selectionErr)
}

// buildQuery validates the flags, and returns the query that they describe.
func (c *command) buildQuery() (store.LogQuery, error) {
	query := store.LogQuery{
		Raw:    c.Raw,
		All:    c.All,
		Kinds:  c.Kind,
		Last:   c.Last,
		After:  c.After,
		Cursor: c.Cursor,
	}
	if c.Before != nil {
		query.Before = max(*c.Before, 1) // In a query, 0 means no bound.
	}
	for _, kind := range c.Kind {
		// An unknown kind is not an error, because a filter in the pipeline may add its own kinds.
		if !slices.Contains(logKinds, kind) {
			cli.PrintDiagnostic("Convoy writes no event of kind %q; %s", kind, config.SuggestName(kind, logKinds))
		}
	}
	switch {
	case c.Last != nil && *c.Last < 0:
		return query, exitcode.Usage.Errorf("invalid -n value %d: must be at least 0", *c.Last)
	case c.After < 0:
		return query, exitcode.Usage.Errorf("invalid --after value %d: must be at least 0", c.After)
	case c.Follow && c.Before != nil:
		return query, exitcode.Usage.Errorf("-f cannot be used with --before")
	case c.Raw && query.After+query.Before > 0:
		return query, exitcode.Usage.Errorf("raw records have no seq").Hintf("use --cursor with --raw")
	}
	return query, nil
}

// processLog prints each entry of reader, or passes it to the --exec command.
// It saves the checkpoint only after the entries before it have been flushed or delivered.
func (c *command) processLog(ctx context.Context, reader *store.LogReader, checkpoint *checkpoint) error {
	// A transcript can show neither raw records nor a selection of kinds.
	printer := output.NewEventPrinter(output.Format{JSON: c.JSON || c.Raw || len(c.Kind) > 0})
	if c.Follow || c.Exec != "" {
		ctx = cli.NotifyOnStdoutClose(cli.NotifyOnShutdown(ctx))
	}
	lastCursor := reader.Cursor()
	handleEntry := func(entry *store.LogEntry) error {
		if c.Exec == "" {
			lastCursor = entry.Cursor
			return printer.Add(entry)
		}
		if err := c.deliverEvent(ctx, entry); err != nil {
			return err
		}
		lastCursor = entry.Cursor
		return checkpoint.saveCursor(ctx, lastCursor)
	}
	flushAndSave := func() error {
		if err := printer.Flush(); err != nil {
			return err
		}
		return checkpoint.saveCursor(ctx, lastCursor)
	}
	var err error
	if c.Follow {
		err = reader.Follow(ctx, handleEntry, flushAndSave)
	} else {
		err = cmp.Or(reader.Read(ctx, handleEntry), flushAndSave())
	}
	return cmp.Or(err, printer.Close())
}

// Main runs convoy-tail and exits.
func Main() { cli.Main("convoy-tail", "Print the events of some threads, or of all.", &command{}) }
