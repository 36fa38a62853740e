// Package edit implements convoy-edit, which changes the queued prompt and the settings of a thread.
package edit

import (
	"cmp"
	"context"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
)

type command struct {
	Thread  string   `arg:"" help:"Thread to change. A glob changes several, but not their prompts."`
	Words   []string `arg:"" optional:"" name:"prompt" help:"New prompt, or - for stdin. With no prompt and no setting, an editor opens."`
	Message string   `placeholder:"ID" help:"Queued message whose prompt, --needs or --at to change (default: the prompt of the last one)."`
	enqueue.EditRequest
	output.Format
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	edit, err := enqueue.BuildEdit(cfg, &c.EditRequest)
	if err != nil {
		return err
	}
	edit.Message = c.Message
	hasFlags := edit.Configure != nil || edit.Needs != nil || edit.At != 0 || edit.Host != ""
	switch {
	case len(c.Words) == 0 && hasFlags:
	case store.IsGlob(c.Thread):
		return exitcode.Usage.Errorf("%q is a glob, but a prompt belongs to one thread", c.Thread)
	case len(c.Words) == 0:
		return c.editInEditor(ctx, db, edit)
	default:
		var request enqueue.Request
		if err := request.ReadPrompt(c.Words); err != nil {
			return err
		}
		if edit.Prompt, err = enqueue.NormalizeEditedPrompt(request.Prompt); err != nil {
			return err
		}
	}
	edited, err := database.UpdateThreads(ctx, db, []string{c.Thread}, func(name string) (*store.Thread, error) {
		return db.EditThread(ctx, name, edit)
	})
	return cmp.Or(c.printThreads(edited...), err)
}

func (c *command) printThreads(threads ...*store.Thread) error {
	for _, thread := range threads {
		if thread.IsFinished() && thread.Outcome != record.Succeeded {
			cli.PrintDiagnostic("thread %s is %s; convoy-retry queues it again", thread.Thread, output.FormatThreadState(thread))
		}
	}
	return output.PrintThreads(c.Format, threads)
}

// Main runs convoy-edit and exits.
func Main() {
	c := &command{}
	c.Args = cli.SplitArgs()
	cli.Main("convoy-edit", "Change the queued prompt, settings, dependencies or start time of a thread that is not running.", c)
}
