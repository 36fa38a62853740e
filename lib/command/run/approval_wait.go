package run

import (
	"context"
	"os"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// checkApprovalWait returns an error if the thread waits for the approval of its changes, and
// nobody can be asked here. The request stays open, so the work can still be accepted.
func (w *messageWatcher) checkApprovalWait(ctx context.Context) error {
	if w.isRunning {
		return nil
	}
	thread, _ := w.db.GetThread(ctx, w.message.Thread)
	if thread == nil || thread.Reason != record.WaitApproval {
		return nil
	}
	// The request may have been logged after the last read, or before this message.
	if err := w.reader.Read(ctx, w.handleEntry); err != nil {
		return err
	}
	w.hasSeenRequest = true
	if cli.IsTerminal(os.Stdin) {
		return nil
	}
	w.isLeftWaiting = true
	return exitcode.Failed.Errorf("thread %s waits for approval, and stdin is not a terminal: it %s", thread.Thread, thread.Why).
		Hintf("convoy-answer THREAD allow accepts the changes, and deny REASON returns them to the agent")
}
