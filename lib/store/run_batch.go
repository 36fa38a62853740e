package store

// This file prepares a run's records for Append, outside the transaction.

import (
	"bytes"
	"unicode/utf8"

	"convoy/lib/record"
)

// A RunBatch is a sequence of one run's records, decoded and ready for Append.
type RunBatch struct {
	Run    string
	Thread string         // the thread for an unclaimed run; "" creates one
	Last   RecordPosition // of the last record that was added to this batch or to the previous one

	// Draft is the message that is stored for an unclaimed run, unless its Prompt is "".
	Draft struct {
		Prompt   string
		Settings record.Settings
		Solo     bool // the prompt is a script
	}
	Start       *record.RunStart
	Ended       bool // it contains a run-end
	Interrupted bool // the input has ended without a run-end

	lines   []byte
	entries []batchEntry

	patchBytes int // the size of the decoded patches, which are not in lines
}

// A batchEntry is one record of a RunBatch.
type batchEntry struct {
	position       RecordPosition
	start, end     int  // its offsets in RunBatch.lines
	isEvent, isRaw bool // which columns of the log store it
	decoded        any  // nil unless the record changes state
}

// Size returns the approximate memory use of the batch, in bytes.
func (b *RunBatch) Size() int { return len(b.lines) + b.patchBytes + 64*len(b.entries) }

// isLast reports whether the run has no further batch.
func (b *RunBatch) isLast() bool { return b.Ended || b.Interrupted }

// Add appends the run's next record. If it returns an error, only that record is omitted.
func (b *RunBatch) Add(line *record.Line) error {
	if !utf8.Valid(line.JSON) {
		line.JSON = bytes.ToValidUTF8(line.JSON, []byte("\ufffd"))
	}
	entry := newBatchEntry(line.Kind)
	if entry.decoded != nil {
		if err := line.Decode(entry.decoded); err != nil {
			return err
		}
	}
	switch decoded := entry.decoded.(type) {
	case *record.RunStart:
		b.Start = decoded
	case *record.Patch:
		b.patchBytes += len(decoded.Diff)
	case *record.RunEnd:
		b.Ended = true
		if fillMissingOutcome(decoded) {
			line.JSON = record.Rewrite(line.JSON, decoded)
		}
	}
	entry.position = RecordPosition{N: line.N, I: line.I}
	if line.N <= 0 {
		entry.position = b.Last
		entry.position.K++
	}
	entry.start = len(b.lines)
	if entry.isEvent || entry.isRaw {
		b.lines = appendLogLine(b.lines, line)
	}
	entry.end = len(b.lines)
	b.Last = entry.position
	b.entries = append(b.entries, entry)
	return nil
}

// newBatchEntry returns an entry that says where a record of this kind is stored, and into what it is decoded.
func newBatchEntry(kind string) batchEntry {
	switch kind {
	case record.KindRaw, record.KindAnswer:
		return batchEntry{isRaw: true}
	case record.KindPatch:
		return batchEntry{decoded: new(record.Patch)}
	case record.KindDelivered:
		return batchEntry{isRaw: true, decoded: new(record.Control)}
	case record.KindHeartbeat:
		return batchEntry{decoded: new(record.Heartbeat)}
	case record.KindMergeResult:
		return batchEntry{isEvent: true, isRaw: true, decoded: new(record.MergeResult)}
	case record.KindRunStart:
		return batchEntry{isEvent: true, isRaw: true, decoded: new(record.RunStart)}
	case record.KindRunEnd:
		return batchEntry{isEvent: true, isRaw: true, decoded: new(record.RunEnd)}
	case record.KindMetadata, record.KindApprovalRequest, record.KindApprovalResolved, record.KindUsageLimit:
		return batchEntry{isEvent: true, decoded: new(record.Event)}
	}
	return batchEntry{isEvent: true}
}

// fillMissingOutcome ensures that end has a valid Outcome, and an Error if it has failed.
// It reports whether it changed end.
func fillMissingOutcome(end *record.RunEnd) bool {
	switch end.Outcome {
	case record.Succeeded, record.Cancelled, record.Suspended:
		return false
	case record.Failed:
		if end.Error != nil {
			return false
		}
		end.Error = &record.Failure{Class: record.ClassTransient, Message: "the run failed"}
		return true
	}
	end.Outcome = record.Failed
	end.Error = &record.Failure{Class: record.ClassRuntime, Message: "its run-end has no outcome; put convoy-normalize before convoy-append"}
	return true
}
