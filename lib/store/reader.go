package store

// A LogReader reads the log in short queries. Each query is complete before its records are
// passed to the caller, so a slow consumer never keeps a transaction open.

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

const (
	// One query stops after maxReadRows rows, or once it has read maxReadBytes.
	maxReadRows  = 1000
	maxReadBytes = 1 << 20

	// endOfRow is the line of a logPosition that follows all lines of its row.
	endOfRow = math.MaxInt32
)

// A LogQuery selects records from the log.
type LogQuery struct {
	Thread        string // "" for all threads
	Raw           bool   // read spawn's records instead of events
	All           bool   // include retracted runs and late output
	Kinds         []string
	Last          *int   // start this many records before the end
	After, Before int64  // exclusive bounds on seq; 0 for no bound
	Cursor        string // start after this record

	// IncludesThread, if not nil, selects threads by name. The rows of all threads are still scanned.
	IncludesThread func(name string) bool
}

// A LogEntry is a record of the log. Its JSON is valid only until the next entry is read.
type LogEntry struct {
	Kind, Run, Thread, Cursor string
	Seq                       int64
	JSON                      []byte
}

// A logPosition is the id of a row, and the number of its lines that have been read.
type logPosition struct{ row, line int64 }

// A LogReader returns each record exactly once. It omits the runs that were already retracted
// when it was created. For a run that is retracted later, it returns the records and then the retraction.
type LogReader struct {
	db               *DB
	query            LogQuery
	threadID         string
	position         logPosition
	retractionCutoff int64 // a run is omitted if it was retracted in this row or an earlier one
	lastRow          int64 // the last row that query.Before allows
	buffer           []byte
}

type logRow struct {
	id, seq       int64
	retractionRow int64 // of its run
	thread, run   string
	storedAt      record.Time
	late          bool
	lines         []byte
}

// NewLogReader returns a reader that is positioned before the first record of query.
func (db *DB) NewLogReader(ctx context.Context, query LogQuery) (*LogReader, error) {
	if query.Thread == "" && query.After+query.Before > 0 {
		return nil, exitcode.Usage.Errorf("--after and --before need a thread, because each thread has its own seq").
			Hintf("--cursor works across threads")
	}
	position, err := parseCursor(query.Cursor)
	if err != nil {
		return nil, err
	}
	r := &LogReader{db: db, query: query, position: position, lastRow: math.MaxInt64}
	return r, db.runQueries(ctx, r.seekToStart)
}

func parseCursor(cursor string) (position logPosition, err error) {
	if cursor == "" {
		return logPosition{}, nil
	}
	_, err = fmt.Sscanf(cursor+"\n", "%d.%d\n", &position.row, &position.line)
	if err != nil || position.row < 1 || position.line < 0 {
		return logPosition{}, exitcode.Usage.Errorf("%q is not a cursor", textutil.TruncateUTF8(cursor, 80)).
			Hintf("give the cursor field of an event, unchanged")
	}
	return position, nil
}

// seekToStart resolves the thread and the bounds of r.query to row ids.
func (r *LogReader) seekToStart(tx *tx) {
	query := &r.query
	if query.Thread != "" {
		r.threadID = tx.resolveThreadID(query.Thread)
	}
	if r.position.row > 0 && !tx.hasLogReached(r.position.row) {
		tx.setError(exitcode.Usage.Errorf("cursor %s is past the end of this log", query.Cursor).
			Hintf("it comes from another database, or from after the dump that this one was restored from; read again without it"))
	}
	switch {
	case query.Cursor != "":
		r.retractionCutoff = r.position.row
	case query.Thread != "":
		tx.queryRows(`SELECT id FROM log WHERE thread = $1 ORDER BY id DESC LIMIT 1`, r.threadID).scanOne(&r.retractionCutoff)
	default:
		tx.queryRows(`SELECT COALESCE(MAX(id), 0) FROM log WHERE id <= $1`, r.db.engine.getLogWatermark(tx)).scanOne(&r.retractionCutoff)
	}
	const selectRowOfSeq = `SELECT id FROM log WHERE thread = $1 AND seq < $2 ORDER BY seq DESC, id DESC LIMIT 1`
	if query.After > 0 {
		var row int64
		tx.queryRows(selectRowOfSeq, r.threadID, query.After).scanOne(&row)
		if row > r.position.row {
			r.position = logPosition{row: row}
		}
	}
	if query.Before > 0 {
		tx.queryRows(selectRowOfSeq, r.threadID, query.Before).scanOne(&r.lastRow)
	}
	if query.Last != nil {
		r.seekFromEnd(tx, *query.Last)
	}
}

// hasLogReached reports whether the log has generated this row id. A reader that is positioned
// beyond the last id would skip the rows that are added next.
func (tx *tx) hasLogReached(row int64) bool {
	return tx.hasRows(`SELECT 1 FROM log WHERE id >= $1`, row) || row <= tx.db.engine.getLastID(tx, &table{name: "log", serialColumn: "id"})
}

// loadRows returns up to limit rows with ids from firstID to lastID inclusive. Rows that the query omits have no lines.
func (r *LogReader) loadRows(tx *tx, firstID, lastID int64, descending bool, limit int) (rows []logRow) {
	if r.threadID == "" { // rows are committed in the order of their ids only within one thread
		lastID = min(lastID, r.db.engine.getLogWatermark(tx))
	}
	args := []any{firstID, lastID, limit}
	var threadCondition, direction string
	if r.threadID != "" {
		threadCondition = ` AND l.thread = $4`
		args = append(args, r.threadID)
	}
	if descending {
		direction = " DESC"
	}
	column := "events"
	if r.query.Raw {
		column = "raw"
	}
	var row logRow
	totalBytes := 0
	tx.queryRows(`SELECT l.id, l.seq, t.name, l.run, l.at, l.late, COALESCE(r.retracted, 0), l.`+column+`
		FROM log l CROSS JOIN threads t LEFT JOIN runs r ON r.id = l.run
		WHERE t.id = l.thread AND l.id >= $1 AND l.id <= $2`+threadCondition+` ORDER BY l.id`+direction+` LIMIT $3`, args...).
		scanEach([]any{&row.id, &row.seq, &row.thread, &row.run, &row.storedAt, &row.late, &row.retractionRow, &row.lines}, func() bool {
			isRetracted := row.retractionRow != 0 && row.retractionRow <= r.retractionCutoff
			isLateEvent := row.late && !r.query.Raw
			if !r.query.All && (isRetracted || isLateEvent) {
				row.lines = nil
			}
			if r.query.IncludesThread != nil && !r.query.IncludesThread(row.thread) {
				row.lines = nil
			}
			rows = append(rows, row)
			totalBytes += len(row.lines)
			return totalBytes < maxReadBytes
		})
	return rows
}

// matchesLine reports whether a line of row is unread and matches the query. Line numbers start at 1.
func (r *LogReader) matchesLine(row *logRow, lineNumber int64, line []byte) bool {
	query := &r.query
	if row.id <= r.position.row && lineNumber <= r.position.line {
		return false
	}
	if len(query.Kinds) > 0 && !slices.Contains(query.Kinds, parseKind(line)) {
		return false
	}
	seq := row.seq + lineNumber
	return query.Raw || seq > query.After && (query.Before == 0 || seq < query.Before)
}

// seekFromEnd advances the reader so that at most count matching records remain.
func (r *LogReader) seekFromEnd(tx *tx, count int) {
	if count == 0 && r.query.Cursor == "" {
		r.position = logPosition{row: r.retractionCutoff, line: endOfRow} // without a cursor, that is the newest row
		return
	}
	lastID := r.lastRow
	for batchSize := min(count, maxReadRows-1) + 1; ; batchSize = min(2*batchSize, maxReadRows) {
		rows := r.loadRows(tx, r.position.row, lastID, true, batchSize)
		if len(rows) == 0 {
			return
		}
		for _, row := range rows {
			lines := slices.Collect(bytes.Lines(row.lines))
			for index, line := range slices.Backward(lines) {
				lineNumber := int64(index + 1)
				if !r.matchesLine(&row, lineNumber, line) {
					continue
				}
				switch count {
				case 0:
					r.position = logPosition{row.id, lineNumber}
					return
				case 1:
					r.position = logPosition{row.id, lineNumber - 1}
					return
				}
				count--
			}
			lastID = row.id - 1
		}
	}
}

// Read calls handleEntry for each record from the reader's position to the current end of the log.
func (r *LogReader) Read(ctx context.Context, handleEntry func(*LogEntry) error) error {
	for {
		firstID := r.position.row
		if r.position.line == endOfRow {
			firstID++
		}
		var rows []logRow
		err := r.db.runQueries(ctx, func(tx *tx) { rows = r.loadRows(tx, firstID, r.lastRow, false, maxReadRows) })
		if err != nil || len(rows) == 0 {
			return err
		}
		for i := range rows {
			if err := r.emitRow(&rows[i], handleEntry); err != nil {
				return err
			}
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
}

// emitRow adds thread, at, cursor and seq to each matching line of row, and passes it to handleEntry.
func (r *LogReader) emitRow(row *logRow, handleEntry func(*LogEntry) error) error {
	storedAt, _ := row.storedAt.MarshalText()
	rowFields := slices.Concat([]byte(`,"thread":`), record.Marshal(row.thread), []byte(`,"at":"`), storedAt, []byte(`","cursor":"`))
	cursorPrefix := strconv.FormatInt(row.id, 10) + "."
	entry := LogEntry{Run: row.run, Thread: row.thread}
	var lineNumber int64
	for line := range bytes.Lines(row.lines) {
		lineNumber++
		if !r.matchesLine(row, lineNumber, line) {
			continue
		}
		entry.Kind = parseKind(line)
		entry.Cursor = cursorPrefix + strconv.FormatInt(lineNumber, 10)
		data := append(r.buffer[:0], line[:len(line)-len("}\n")]...)
		data = append(data, rowFields...)
		data = append(data, entry.Cursor...)
		data = append(data, '"')
		if !r.query.Raw {
			entry.Seq = row.seq + lineNumber
			data = append(data, `,"seq":`...)
			data = strconv.AppendInt(data, entry.Seq, 10)
		}
		data = append(data, '}')
		r.buffer = data
		entry.JSON = data
		if err := handleEntry(&entry); err != nil {
			return err
		}
		r.position = logPosition{row.id, lineNumber}
	}
	r.position = logPosition{row.id, endOfRow}
	return nil
}

// Follow is like Read, but continues as the log grows, until ctx is canceled. It calls onIdle before each wait.
func (r *LogReader) Follow(ctx context.Context, handleEntry func(*LogEntry) error, onIdle func() error) error {
	return r.db.WatchTopic(ctx, LogTopic, func() (bool, error) {
		err := r.Read(ctx, handleEntry)
		return false, cmp.Or(err, onIdle())
	})
}

// Cursor returns the reader's position, or "" at the start of the log.
func (r *LogReader) Cursor() string {
	if r.position.row == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d", r.position.row, r.position.line)
}

// GetCheckpoint returns the cursor that is stored under name, or "".
func (db *DB) GetCheckpoint(ctx context.Context, name string) (cursor string, err error) {
	if err := ValidateName("checkpoint", name); err != nil {
		return "", err
	}
	err = db.runQueries(ctx, func(tx *tx) { tx.queryRows(`SELECT cursor FROM checkpoints WHERE name = $1`, name).scanOne(&cursor) })
	return cursor, err
}

// SetCheckpoint stores cursor under name.
func (db *DB) SetCheckpoint(ctx context.Context, name, cursor string) error {
	return db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		tx.execSQL(`INSERT INTO checkpoints VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET cursor = $2`, name, cursor)
	})
}
