// Package send implements convoy-send, which queues messages.
package send

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/lib/workflow"
)

type command struct {
	Words []string `arg:"" optional:"" name:"prompt" help:"Prompt to send. Without one, stdin is sent; with PROMPT -, both are. Arguments after -- are passed to the runtime."`
	enqueue.Request
	JSONL bool `name:"jsonl" help:"Read many messages from stdin, as objects whose keys are prompt and these flags in camelCase."`
	Wait  bool `help:"Wait until the messages have finished, and print how their runs ended."`
	output.Format
	config.DBFlags

	db     *store.DB
	script *workflow.Run // the queued script that runs this command, or nil
	cfg    *config.Config
	out    *record.Writer
	sent   []sentMessage // the messages queued so far
	last   store.Message // the last of them
}

// A sentMessage is the part of a store.Message that stays in memory after it is printed.
type sentMessage struct {
	Thread, Message string
	Until           record.Time
}

func (c *command) Run(ctx context.Context) error {
	if c.JSONL && (len(c.Words) > 0 || cli.IsTerminal(os.Stdin)) {
		return exitcode.Usage.Errorf("--jsonl reads its prompts from a pipe or file")
	}
	if !c.JSONL {
		if err := c.ReadPrompt(c.Words); err != nil {
			return err
		}
	}
	var err error
	c.script, err = workflow.OpenIfInRun(ctx, c.DB, cli.PrintDiagnostic)
	if err != nil {
		return err
	}
	c.db, c.cfg, err = database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer c.db.Close()
	c.out = record.NewWriter(os.Stdout)
	if c.JSONL {
		err = c.sendJSONLines(ctx)
	} else {
		err = c.sendSingleMessage(ctx)
	}
	if len(c.sent) > 0 && c.script == nil {
		c.printWarnings(ctx)
	}
	switch {
	case !c.Wait:
		return err
	case c.script != nil:
		return cmp.Or(err, c.suspendScript(ctx))
	}
	return cmp.Or(err, c.waitForMessages(ctx))
}

func (c *command) sendSingleMessage(ctx context.Context) error {
	draft, err := enqueue.BuildDraft(c.cfg, &c.Request)
	if err != nil {
		return err
	}
	results, err := c.sendDrafts(ctx, draft)
	if err != nil {
		return err
	}
	if results[0].Err != nil {
		return results[0].Err
	}
	c.reportSentMessage(results[0].Message, draft)
	return c.flushOutput()
}

// flushOutput says in its error that the messages are queued, so that the user does not send them again.
func (c *command) flushOutput() error {
	if err := c.out.Flush(); err != nil {
		return fmt.Errorf("queued, but not printed: %w", err)
	}
	return nil
}

// reportSentMessage prints message, which the store returned for draft, and adds it to c.sent.
func (c *command) reportSentMessage(message store.Message, draft *store.Draft) {
	if message.Repeated && message.Prompt != draft.Prompt && c.script == nil {
		cli.PrintDiagnostic("key %s was used for another prompt, in thread %s, so this one is not queued", message.Key, message.Thread)
	}
	if message.Deleted {
		cli.PrintDiagnostic("%s", message.DescribeDeletion())
	}
	switch {
	case !c.IsHumanReadable():
		c.out.Write(&message)
	case message.Repeated:
		const format = "%s: nothing queued, because message %s has this key; it is %s"
		c.out.WriteLine(fmt.Appendf(nil, format, message.Thread, message.Message, message.State))
	default:
		c.out.WriteLine(fmt.Appendf(nil, "%s: queued message %s", message.Thread, message.Message))
	}
	if warning := enqueue.FormatSlashCommandWarning(c.cfg, &message); warning != "" {
		cli.PrintDiagnostic("%s", warning)
	}
	c.last = message
	c.sent = append(c.sent, sentMessage{message.Thread, message.Message, message.Until})
}

// waitForMessages waits for each message in c.sent in turn, and prints its last run-end.
// It returns exitcode.Failed if any of them did not succeed.
func (c *command) waitForMessages(ctx context.Context) error {
	var status error
	for _, message := range c.sent {
		result, err := c.db.WaitForMessage(ctx, message.Message)
		if err != nil {
			return err
		}
		if result.End != nil {
			c.printRunEnd(result.End)
		}
		if !result.Succeeded {
			status = exitcode.Failed
			if thread, err := c.db.GetThread(ctx, message.Thread); err == nil && !result.Deleted {
				cli.PrintDiagnostic("%s: %s", message.Thread, cmp.Or(thread.Why, "the message did not succeed"))
			}
		}
		if err := c.out.Flush(); err != nil {
			return err
		}
	}
	return status
}

func (c *command) printRunEnd(end *record.RunEnd) {
	if !c.IsHumanReadable() {
		c.out.Write(end)
		return
	}
	answer := textutil.StripControlCharacters(end.Text)
	c.out.WriteLine([]byte(textutil.JoinNonEmpty("\n", answer, output.FormatRunEnd(end))))
}

// Main runs convoy-send and exits.
func Main() {
	c := &command{}
	c.Args = cli.SplitArgs()
	cli.Main("convoy-send", "Queue a message, and print it once it is stored.", c)
}
