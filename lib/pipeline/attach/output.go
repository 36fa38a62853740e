package attach

// This file prints the terminal output of an attached run.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// maxReplayBytes is how much of the log is replayed to rebuild the screen.
const maxReplayBytes = 256 << 10

var errRunEnded = errors.New("the run has ended")

// sideEffectPattern matches the sequences that must not be replayed: terminal queries, whose
// responses would be sent to the run as keys; bells; and commands such as setting the clipboard.
var sideEffectPattern = regexp.MustCompile(`\x1b\[[?>=]?[\d;]*([cnt]|\$p)|\x1b\[(\?u|>0?q)|\x1b[\]P_][^\a\x1b]*(\a|\x1b\\)|[\a\x05]`)

// An outputPrinter replays a run's recent output, and then prints its live output.
type outputPrinter struct {
	runID     string
	out       io.Writer
	truncated bool // the replay does not start at the beginning of the run's output

	buffer []byte
	isLive bool // the replay has been printed
	end    *record.RunEnd
}

// followLog prints the run's output until its run-end record, which it stores in p.end.
func (p *outputPrinter) followLog(ctx context.Context, log *store.LogReader) error {
	err := log.Follow(ctx, p.addLogEntry, p.flushBuffer)
	if errors.Is(err, errRunEnded) {
		return nil
	}
	return err
}

func (p *outputPrinter) addLogEntry(entry *store.LogEntry) error {
	if entry.Run != p.runID {
		return nil
	}
	if err := record.ForEachRecord(entry.JSON, 0, p.addRecord); err != nil {
		return err
	}
	if len(p.buffer) >= 2*maxReplayBytes {
		return p.flushBuffer()
	}
	return nil
}

func (p *outputPrinter) addRecord(line *record.Line) error {
	switch {
	case line.Kind == record.KindRunEnd:
		p.end = new(record.RunEnd)
		return cmp.Or(line.Decode(p.end), errRunEnded)
	case line.Stream == record.PTY:
		p.buffer = append(p.buffer, line.Bytes()...)
	case line.Kind == record.KindRaw: // This output, such as that of --setup, was not written to a terminal.
		text := textutil.StripControlCharacters(string(line.Bytes()))
		p.buffer = append(p.buffer, strings.ReplaceAll(text, "\n", "\r\n")...)
	}
	return nil
}

// flushBuffer writes the buffered output. Its first call writes the replay.
func (p *outputPrinter) flushBuffer() error {
	data := p.buffer
	if !p.isLive {
		// A truncated replay may start in the middle of an escape sequence.
		if index := bytes.IndexAny(data, "\n\x1b"); p.truncated && index > 0 {
			data = data[index:]
		}
		data = sideEffectPattern.ReplaceAll(data, nil)
		p.isLive = true
	}
	p.buffer = p.buffer[:0]
	_, err := p.out.Write(data)
	return err
}
