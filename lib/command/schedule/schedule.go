// Package schedule implements convoy-schedule, which adds and removes schedules.
package schedule

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/queue/schedule"
	"convoy/lib/store"
)

type command struct {
	Add    addCommand    `cmd:"" help:"Add a schedule, or replace the one with that name."`
	Remove removeCommand `cmd:"" aliases:"rm" help:"Remove schedules. Their threads are kept."`
}

type addCommand struct {
	Name  string   `arg:"" help:"Name of the schedule, or a FILE.md with cron in its front matter and the prompt as its body."`
	Words []string `arg:"" optional:"" name:"prompt" help:"Prompt to send. Without one, stdin is sent; with PROMPT -, both are. Arguments after -- are passed to the runtime."`
	schedule.Spec
	output.Format
	config.DBFlags
}

func (c *addCommand) Run(ctx context.Context) error {
	definition, err := c.readDefinition()
	if err != nil {
		return err
	}
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	requested, err := schedule.New(cfg, definition.Name, definition.Prompt, definition.Spec, c.Spec)
	if err != nil {
		return err
	}
	stored, err := db.PutSchedule(ctx, requested)
	if err != nil {
		return err
	}
	warnIfNoWorker(ctx, db, stored.Queue)
	return output.PrintSchedules(c.Format, []*store.Schedule{stored})
}

// readDefinition returns the schedule's name and prompt. If Name is a Markdown file,
// the result also has the settings of its front matter.
func (c *addCommand) readDefinition() (*schedule.File, error) {
	extension := strings.ToLower(filepath.Ext(c.Name))
	if extension == ".md" || extension == ".markdown" {
		if len(c.Words) > 0 {
			return nil, exitcode.Usage.Errorf("the prompt is the body of %s, so no PROMPT argument is allowed", c.Name)
		}
		return schedule.ReadFile(c.Name)
	}
	if c.Cron == "" {
		return nil, exitcode.Usage.Errorf("missing --cron").Hintf("add --cron, as in --cron '0 6 * * *', or name a FILE.md")
	}
	// Without quotes, the shell passes the other fields of the cron expression as words of the prompt.
	if len(c.Words) > 2 && len(strings.Fields(c.Cron)) == 1 && c.Cron[0] != '@' {
		return nil, exitcode.Usage.Errorf("--cron has only one field").Hintf("put all five in quotes, as in --cron '0 6 * * *'")
	}
	request := enqueue.Request{Options: c.Options}
	err := request.ReadPrompt(c.Words)
	return &schedule.File{Name: c.Name, Prompt: request.Prompt}, err
}

// warnIfNoWorker ignores database errors, because the schedule is already stored.
func warnIfNoWorker(ctx context.Context, db *store.DB, queue string) {
	workers, err := db.ListWorkers(ctx)
	acceptsQueue := func(worker *store.WorkerStatus) bool { return worker.AcceptsQueue(queue) }
	if err == nil && !slices.ContainsFunc(workers, acceptsQueue) {
		cli.PrintDiagnostic("no worker is running for queue %s; a schedule needs one that keeps running: convoy-work -f", queue)
	}
}

type removeCommand struct {
	Name []string `arg:"" help:"Names of the schedules."`
	output.Format
	config.DBFlags
}

func (c *removeCommand) Run(ctx context.Context) error {
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	var removed []*store.Schedule
	err = database.ApplyToEach(c.Name, func(name string) error {
		stored, err := db.RemoveSchedule(ctx, name)
		if err == nil {
			removed = append(removed, stored)
		}
		return err
	})
	return cmp.Or(output.PrintSchedules(c.Format, removed), err)
}

// Main runs convoy-schedule and exits.
func Main() {
	c := &command{}
	c.Add.Args = cli.SplitArgs()
	cli.Main("convoy-schedule", "Queue a message at set times, each in a new thread. convoy-ls schedules lists them.", c)
}
