package ingest

import (
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

const (
	// maxBatchBytes is the size at which reading blocks until the batch is taken. It keeps
	// transactions short, so that other writers can acquire the database lock.
	maxBatchBytes  = 2 << 20
	maxRunIDLength = 128
)

// A batcher reads and decodes the next batch of records while the previous one is being stored.
type batcher struct {
	Options
	ready chan struct{} // signals that there may be a batch to take

	mu             sync.Mutex
	spaceAvailable sync.Cond
	batches        []*store.RunBatch
	batchByRun     map[string]*store.RunBatch      // the element of batches that receives each run's next record
	openRuns       map[string]store.RecordPosition // the position of the last record of each run that has not ended
	pendingBytes   int
	aborted        bool
}

func newBatcher(options Options) *batcher {
	b := &batcher{
		Options:    options,
		ready:      make(chan struct{}, 1),
		batchByRun: map[string]*store.RunBatch{},
		openRuns:   map[string]store.RecordPosition{},
	}
	b.spaceAvailable.L = &b.mu
	return b
}

// readRecords reads in until it ends, and then marks each open run as interrupted, unless
// PartialInput is set. The caller must still take the last batches.
func (b *batcher) readRecords(in io.Reader) error {
	reader := record.NewLineReader(in, func() error {
		b.signalReady()
		return nil
	})
	err := record.Read(reader, b.ReportError, b.addRecord)
	if b.PartialInput {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, runID := range slices.Sorted(maps.Keys(b.openRuns)) {
		b.getOrCreateBatch(runID).Interrupted = true
	}
	return err
}

func (b *batcher) signalReady() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// takeBatches returns the records that have been read since the previous call.
func (b *batcher) takeBatches() []*store.RunBatch {
	b.mu.Lock()
	defer b.mu.Unlock()
	batches := b.batches
	b.batches = nil
	b.pendingBytes = 0
	clear(b.batchByRun)
	b.spaceAvailable.Signal()
	return batches
}

// abortReading makes readRecords return at its next record.
func (b *batcher) abortReading() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.aborted = true
	b.spaceAvailable.Signal()
}

// getOrCreateBatch returns the batch for the run's next record. The caller must hold b.mu.
func (b *batcher) getOrCreateBatch(runID string) *store.RunBatch {
	batch := b.batchByRun[runID]
	if batch == nil {
		batch = &store.RunBatch{Run: runID, Thread: b.Thread, Last: b.openRuns[runID]}
		b.batchByRun[runID] = batch
		b.batches = append(b.batches, batch)
	}
	return batch
}

func (b *batcher) addRecord(line *record.Line) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.pendingBytes >= maxBatchBytes && !b.aborted {
		b.signalReady()
		b.spaceAvailable.Wait()
	}
	if b.aborted {
		return io.ErrClosedPipe
	}
	if err := b.validateRecord(line); err != nil {
		return err
	}
	batch := b.getOrCreateBatch(line.Run)
	previousSize := batch.Size()
	err := batch.Add(line)
	b.pendingBytes += batch.Size() - previousSize
	if batch.Ended {
		delete(b.openRuns, line.Run)
		delete(b.batchByRun, line.Run)
	} else {
		b.openRuns[line.Run] = batch.Last
	}
	if line.Kind == record.KindRunStart && err == nil {
		fillDraft(batch)
	}
	return err
}

// validateRecord rejects a record that cannot be stored in the log.
func (b *batcher) validateRecord(line *record.Line) error {
	switch line.Kind {
	case record.KindRun, record.KindLease, record.KindRelease, record.KindCancel,
		record.KindSteer, record.KindInput, record.KindResize:
		return line.Errorf("a %s record is for convoy-spawn, and is not stored", line.Kind).
			Hintf("the pipeline is convoy-claim | convoy-spawn | convoy-normalize | convoy-append")
	}
	if _, isOpen := b.openRuns[line.Run]; isOpen {
		return nil
	}
	switch {
	case line.Run == "":
		return line.Errorf(`record of kind %q is missing the required field "run"`, textutil.FormatOneLine(line.Kind, 40))
	case len(line.Run) > maxRunIDLength || store.ValidateName("run", line.Run) != nil:
		return line.Errorf(`invalid "run" value: must be a name of at most %d bytes`, maxRunIDLength)
	case b.AuthorizeRun != nil:
		return b.AuthorizeRun(line.Run)
	}
	return nil
}

// shellSafeCharacters need no quoting in a shell word.
const shellSafeCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@%"

// fillDraft derives a message from the batch's run-start record, so that a run that no worker
// claimed can be listed and retried. A plain command becomes a shell script.
func fillDraft(batch *store.RunBatch) {
	batch.Draft.Prompt = batch.Start.Prompt
	batch.Draft.Settings = batch.Start.Settings
	batch.Draft.Solo = batch.Start.Script
	if len(batch.Start.Command) == 0 {
		return
	}
	words := slices.Clone(batch.Start.Command)
	for i, word := range words {
		if word == "" || strings.Trim(word, shellSafeCharacters) != "" {
			words[i] = textutil.QuoteShellWord(word)
		}
	}
	batch.Draft.Prompt = strings.Join(words, " ")
	batch.Draft.Settings.Runtime = record.ShellRuntime
}
