package run

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/cli/output"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// A messageWatcher follows a thread's log until one message has finished.
type messageWatcher struct {
	db        *store.DB
	message   *store.Message
	finalOnly bool // events are not printed
	reader    *store.LogReader
	printer   *output.EventPrinter
	prompter  *approvalPrompter

	result         store.MessageResult
	isRunning      bool   // the log has a run-start without its run-end
	hasSeenRequest bool   // the log has an approval request
	isLeftWaiting  bool   // nobody can be asked here, so the message stays queued for convoy-answer
	lastWaitReason string // the last reason that reportWaitReason printed
}

// watchMessage prints the thread's events from message on, until message has finished or an error occurs.
func (c *command) watchMessage(ctx context.Context, message *store.Message) (finished bool, err error) {
	query := store.LogQuery{Thread: message.Thread, After: message.Seq - 1}
	if c.Final {
		query.Kinds = []string{record.KindRunStart, record.KindRunEnd, record.KindApprovalRequest}
	}
	reader, err := c.db.NewLogReader(ctx, query)
	if err != nil {
		return false, err
	}
	watcher := &messageWatcher{
		db:        c.db,
		message:   message,
		finalOnly: c.Final,
		reader:    reader,
		printer:   output.NewEventPrinter(c.Format),
		prompter: &approvalPrompter{
			db:               c.db,
			thread:           message.Thread,
			transcriptHidden: c.Final || !c.IsHumanReadable(),
		},
	}
	watchErr := c.db.WatchTopic(ctx, store.LogTopic, func() (bool, error) { return watcher.pollLog(ctx) })
	if err := cmp.Or(watchErr, watcher.printer.Close()); err != nil {
		return watcher.result.Done || watcher.isLeftWaiting, err
	}
	return true, c.reportResult(ctx, message.Thread, watcher.result)
}

// pollLog prints the new events, and reports whether the message has finished.
func (w *messageWatcher) pollLog(ctx context.Context) (done bool, err error) {
	// The result is read before the log, so that all events of a finished message are printed.
	w.result, err = w.db.GetMessageResult(ctx, w.message.Message)
	if err != nil {
		return false, err
	}
	wasRunning := w.isRunning
	readErr := w.reader.Read(ctx, w.handleEntry)
	err = cmp.Or(readErr, w.printer.Flush())
	if err != nil || w.result.Done {
		return true, err
	}
	if err := w.checkApprovalWait(ctx); err != nil {
		return true, err
	}
	if w.hasSeenRequest {
		err = w.prompter.promptForOpenRequest(ctx, w.printer)
	}
	if !w.isRunning || !wasRunning {
		err = cmp.Or(w.reportWaitReason(ctx), err)
	}
	return false, err
}

func (w *messageWatcher) handleEntry(entry *store.LogEntry) error {
	switch entry.Kind {
	case record.KindRunStart:
		w.isRunning = true
	case record.KindRunEnd:
		w.isRunning = false
	case record.KindApprovalRequest:
		w.hasSeenRequest = true
	}
	if w.finalOnly {
		return nil
	}
	return w.printer.Add(entry)
}

// reportWaitReason prints why the thread is waiting, unless the reason is unchanged or is an approval request.
func (w *messageWatcher) reportWaitReason(ctx context.Context) error {
	thread, _ := w.db.GetThread(ctx, w.message.Thread)
	if thread == nil || thread.State != record.StateWaiting || thread.Why == w.lastWaitReason || thread.Asking {
		return nil
	}
	w.lastWaitReason = thread.Why
	err := w.printer.Close()
	cli.PrintDiagnostic("%s", thread.Why)
	return err
}

// reportResult prints the answer for --final. If the message did not succeed, it returns the reason.
func (c *command) reportResult(ctx context.Context, threadName string, result store.MessageResult) error {
	end := result.End
	hasAnswer := end != nil && end.Text != "" && (result.Succeeded || end.Run != result.LastEnd.Run)
	if c.Final && hasAnswer {
		if err := printFinalAnswer(threadName, end); err != nil {
			return err
		}
	}
	if result.Succeeded {
		return nil
	}
	thread, err := c.db.GetThread(ctx, threadName)
	if err != nil {
		return err
	}
	if thread.State != record.StateDead {
		return exitcode.Failed.Errorf("cancelled")
	}
	isRunError := end != nil && result.LastEnd.Error != nil && thread.Why == result.LastEnd.Error.Message
	if isRunError && c.IsHumanReadable() && !c.Final {
		return exitcode.Failed // The transcript already ends with the reason.
	}
	return exitcode.Failed.Errorf("%s", thread.Why)
}

func printFinalAnswer(threadName string, end *record.RunEnd) error {
	answer := end.Text
	if cli.IsTerminal(os.Stdout) {
		answer = textutil.StripControlCharacters(answer)
	}
	if _, err := fmt.Println(strings.TrimSuffix(answer, "\n")); err != nil {
		return err
	}
	if end.Truncated {
		cli.PrintDiagnostic("that is only the end of a long answer; convoy-tail %s has all of it", threadName)
	}
	return nil
}
