package store

// A row of the log holds records as JSON lines. Each line starts with its kind, so that readers
// can filter without parsing. Lines omit thread, seq, cursor and at, which readers add.

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxLogRowBytes is the size at which a row of the log takes no further record.
const maxLogRowBytes = 128 << 10

const kindPrefix = `{"kind":"`

// insertLogRow adds a row with eventCount lines in events, and advances t.seq. The caller saves t.
func (tx *tx) insertLogRow(t *thread, runID string, late bool, events []byte, eventCount int64, raw []byte) {
	tx.execSQL(`INSERT INTO log (thread, run, seq, at, late, events, raw) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		t.id, runID, t.seq, tx.getTime(), late, toBlob(events), toBlob(raw))
	t.seq += eventCount
	tx.notifyOnCommit(LogTopic)
}

// logEvent logs an event that the store has created. If runID is not "", retracting that run hides the event.
func (tx *tx) logEvent(t *thread, runID string, event any) {
	tx.insertLogRow(t, runID, false, append(record.Marshal(event), '\n'), 1, nil)
}

// appendLogLine appends line to lines, in the form in which the log stores it.
func appendLogLine(lines []byte, line *record.Line) []byte {
	data := line.JSON
	hasReaderFields := line.Thread != "" || line.Seq != 0 || line.Cursor != "" || line.At != 0
	if hasReaderFields || parseKind(data) != line.Kind {
		head := record.Head{Kind: line.Kind, Run: line.Run, N: line.N, I: line.I}
		rest, startsWithHead := bytes.CutPrefix(data, marshalHeadPrefix(line.Head))
		if startsWithHead && (rest[0] == ',' || rest[0] == '}') { // spawn writes this form, and it needs no parsing
			lines = append(lines, marshalHeadPrefix(head)...)
			data = rest
		} else {
			data = record.Rewrite(data, head, "thread", "seq", "cursor", "at")
		}
	}
	lines = append(lines, data...)
	return append(lines, '\n')
}

// marshalHeadPrefix returns head as a JSON object without its closing brace.
func marshalHeadPrefix(head record.Head) []byte {
	return bytes.TrimSuffix(record.Marshal(&head), []byte("}"))
}

// parseKind returns the kind of a line of the log, or "" if line does not start with its kind.
func parseKind(line []byte) string {
	rest, hasPrefix := bytes.CutPrefix(line, []byte(kindPrefix))
	if end := bytes.IndexByte(rest, '"'); hasPrefix && end >= 0 {
		return string(rest[:end])
	}
	return ""
}

// decodeEvents yields the events in lines that have one of kinds. It skips malformed lines.
func decodeEvents(lines []byte, kinds ...string) iter.Seq[*record.Event] {
	return func(yield func(*record.Event) bool) {
		for line := range bytes.Lines(lines) {
			if !slices.Contains(kinds, parseKind(line)) {
				continue
			}
			event := new(record.Event)
			if record.Unmarshal(line, event) == nil && !yield(event) {
				return
			}
		}
	}
}

// formatTitle returns the start of prompt as one line, for listings.
func formatTitle(prompt string) string {
	start := strings.ToValidUTF8(textutil.TruncateUTF8(prompt, 4096), "\ufffd")
	return textutil.FormatOneLine(start, 120)
}
