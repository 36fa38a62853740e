// Package report implements convoy-report, which summarizes threads and says what needs a user.
package report

import (
	"cmp"
	"context"
	"os"
	"time"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/report"
	"convoy/lib/record"
	"convoy/lib/store"
)

type command struct {
	Thread []string              `arg:"" optional:"" help:"Threads or globs, or - for those of the records on stdin (default: all)."`
	Since  config.TimeExpression `placeholder:"TIME" help:"Only threads that have changed since this time, or that wait for you: 12h, 22:00, or a date."`
	Format string                `enum:"text,markdown,json" default:"text" placeholder:"FORMAT" help:"One of text (the default), markdown and json."`
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	var options report.Options
	if c.Since != "" {
		since, err := c.Since.ResolvePast(time.Now())
		if err != nil {
			return exitcode.Usage.Errorf("--since: %w", err)
		}
		options.Since = record.TimeOf(since)
	}
	db, _, err := database.OpenExisting(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	if c.DB != os.Getenv("CONVOY_DB") {
		options.CommandFlags = []string{"--db=" + db.Name}
	}
	if c.Config != os.Getenv("CONVOY_CONFIG") || c.Profile != "" {
		options.CommandFlags = append(options.CommandFlags, c.FormatArgs()...)
	}
	var selectErr error
	options.Filters, selectErr = c.buildFilters(ctx, db)
	if selectErr != nil && len(options.Filters) == 0 {
		return selectErr
	}
	summary, err := report.Load(ctx, db, options)
	if err != nil {
		return err
	}
	writeReport := summary.WriteText
	switch c.Format {
	case "markdown":
		writeReport = summary.WriteMarkdown
	case "json":
		writeReport = summary.WriteJSON
	}
	return cmp.Or(writeReport(os.Stdout), selectErr)
}

// buildFilters returns a filter for each argument. It reports and skips those that match no thread.
// Stdin is read only on request, because under ssh or cron it is a pipe that names no threads.
func (c *command) buildFilters(ctx context.Context, db *store.DB) (filters []store.Filter, err error) {
	if len(c.Thread) == 0 {
		return []store.Filter{{}}, nil
	}
	var names []string
	for _, name := range c.Thread {
		if name != "-" {
			names = append(names, name)
			continue
		}
		targets, readErr := database.ResolveTargets(ctx, db, nil)
		err = cmp.Or(err, readErr)
		for _, target := range targets {
			names = append(names, target.Thread)
		}
	}
	matchErr := database.ApplyToEach(names, func(name string) error {
		matches, err := db.ListThreads(ctx, store.Filter{Thread: name, Last: 1})
		if err == nil && (len(matches) == 0 || name == "") {
			return exitcode.NoResult.Errorf("no thread matches %q", name).Hintf("convoy-ls lists them")
		}
		if err == nil {
			filters = append(filters, store.Filter{Thread: name})
		}
		return err
	})
	return filters, cmp.Or(matchErr, err)
}

// Main runs convoy-report and exits.
func Main() {
	cli.Main("convoy-report", "Summarize threads: what needs you, the result of each, and the totals.", &command{})
}
