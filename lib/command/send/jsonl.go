package send

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
)

// maxBatchSize is the maximum number of drafts in one transaction, so that other writers are not starved.
const maxBatchSize = 500

// A jsonlSender queues the lines of convoy-send --jsonl in batches.
type jsonlSender struct {
	command     *command
	batch       *enqueue.Batch            // builds drafts
	drafts      []*store.Draft            // the current batch
	lineNumbers []int                     // the input line of each draft
	occurrences map[[sha256.Size]byte]int // by hash, how often each line has occurred
	firstStatus error                     // the exit status of the first rejected line

	deletedStates map[string]string // by thread, the state of the deleted message that had the key of a line
}

// sendJSONLines queues one message for each line of stdin. It reports and skips a line that is rejected.
func (c *command) sendJSONLines(ctx context.Context) error {
	sender := &jsonlSender{command: c, batch: enqueue.NewBatch(c.cfg), occurrences: map[[sha256.Size]byte]int{}}
	sender.deletedStates = map[string]string{}
	signal.Ignore(syscall.SIGPIPE)
	// The reader also sends the current batch whenever it has to wait for more input.
	lines := record.NewLineReader(os.Stdin, func() error { return sender.sendBatch(ctx) })
	hasContent := false
	for {
		line, err := lines.NextStart()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if !hasContent && bytes.HasPrefix(record.TrimLine(line), []byte("[")) {
			return exitcode.Usage.Errorf("stdin line %d: a JSON array, expected one object per line", lines.LineNumber()).
				Hintf("convert it with: jq -c '.[]'")
		}
		if !hasContent && string(record.TrimLine(line)) == "{" {
			return exitcode.Usage.Errorf("stdin line %d: an object on several lines, expected one object per line", lines.LineNumber()).
				Hintf("convert it with: jq -c .")
		}
		hasContent = hasContent || len(record.TrimLine(line)) > 0
		if err := sender.addLine(ctx, line, lines.LineNumber()); err != nil {
			return err
		}
	}
	err := cmp.Or(sender.sendBatch(ctx), sender.firstStatus)
	if err == nil && len(c.sent) == 0 {
		cli.PrintDiagnostic("stdin was empty, so nothing is queued")
	}
	return cmp.Or(err, c.flushOutput())
}

// addLine adds the draft for line to the batch. It sends the batch if that is full or has attachments.
func (s *jsonlSender) addLine(ctx context.Context, line []byte, lineNumber int) error {
	if len(record.TrimLine(line)) == 0 {
		return nil
	}
	draft, err := s.parseDraft(line)
	if err != nil {
		s.rejectLine(lineNumber, err)
		return nil
	}
	s.drafts = append(s.drafts, draft)
	s.lineNumbers = append(s.lineNumbers, lineNumber)
	if len(s.drafts) >= maxBatchSize || len(draft.Files) > 0 {
		return s.sendBatch(ctx)
	}
	return nil
}

// parseDraft applies line on top of the flags. With --key, a line that has no key of its own
// gets one from its hash and its occurrence number, so that repeating the input queues nothing.
func (s *jsonlSender) parseDraft(line []byte) (*store.Draft, error) {
	request, err := enqueue.ParseRequest(line)
	if err != nil {
		return nil, err
	}
	if s.command.Key != "" && request.Key == "" {
		hash := sha256.Sum256(record.TrimLine(line))
		s.occurrences[hash]++
		request.Key = fmt.Sprintf("%s/%x/%d", s.command.Key, hash[:12], s.occurrences[hash])
	}
	return s.batch.BuildDraft(&s.command.Request, request)
}

// sendBatch queues the current batch in one transaction, and prints its messages.
func (s *jsonlSender) sendBatch(ctx context.Context) error {
	if len(s.drafts) == 0 {
		return nil
	}
	results, err := s.command.sendDrafts(ctx, s.drafts...)
	if err != nil {
		return fmt.Errorf("nothing from stdin line %d on was queued: %w", s.lineNumbers[0], err)
	}
	s.resendWithoutDeletedPrerequisites(ctx, results)
	for i, result := range results {
		if result.Err != nil {
			s.rejectLine(s.lineNumbers[i], s.explainRejection(s.drafts[i], result.Err))
		} else {
			s.command.reportSentMessage(result.Message, s.drafts[i])
		}
	}
	s.batch = enqueue.NewBatch(s.command.cfg)
	s.drafts = s.drafts[:0]
	s.lineNumbers = s.lineNumbers[:0]
	// The remaining lines are queued even if stdout is closed. The final Flush returns the same error.
	_ = s.command.out.Flush()
	return nil
}

func (s *jsonlSender) rejectLine(lineNumber int, err error) {
	cli.PrintError(fmt.Errorf("stdin line %d: %w", lineNumber, err))
	if s.firstStatus == nil {
		s.firstStatus = cli.GetExitStatus(err)
	}
}
