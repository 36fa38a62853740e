package store

// Restore accepts a dump of any format up to the current one. For an older format, it replaces
// the empty tables with those of that format, loads the rows, and applies the remaining
// migrations, all in one transaction. A new migration therefore needs no code here.

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
	"convoy/schema"
)

const (
	maxDumpLineBytes = 1 << 30

	// One INSERT takes rows until it has maxInsertRows or maxInsertBytes.
	maxInsertRows  = 64
	maxInsertBytes = 1 << 20

	restoreFailedHint = "nothing was restored"
)

// A dumpLine is any record of a dump.
type dumpLine struct {
	dumpHeader
	Rows  int64                     `json:"rows"`
	Table string                    `json:"table"`
	Row   map[string]record.RawJSON `json:"row"`
}

type restorer struct {
	tx         *tx
	tables     []*table // as they currently exist in tx
	header     *dumpHeader
	rowCount   int64
	hasTrailer bool

	// The rows for the next INSERT.
	batchTable *table
	batchArgs  []any
	batchBytes int
}

// Restore loads a dump into an empty database in one transaction, and returns its number of rows.
func (db *DB) Restore(ctx context.Context, in io.Reader) (rowCount int64, err error) {
	tables, err := listTables(ctx, len(schema.Migrations))
	if err != nil {
		return 0, err
	}
	r := &restorer{tables: tables}
	err = db.runLongTransaction(ctx, exclusiveWrite, func(tx *tx) {
		r.tx = tx
		for _, t := range tables {
			if tx.hasRows(`SELECT 1 FROM ` + t.name) {
				tx.setError(exitcode.Conflict.Errorf("database %s is not empty: table %s has rows", db.Name, t.name).
					Hintf("restore into a new database, before any worker uses it"))
			}
		}
		r.readDump(in)
		if tx.err != nil {
			return
		}
		r.restoreLastIDs()
		tx.applyMigrations(r.header.Version, len(schema.Migrations))
		tx.notifyOnCommit(QueueTopic)
		tx.notifyOnCommit(LogTopic)
	})
	return r.rowCount, err
}

func (r *restorer) readDump(in io.Reader) {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, 256<<10), maxDumpLineBytes)
	scanner.Split(newLineSplitter())
	for lineNumber := 1; r.tx.err == nil && scanner.Scan(); lineNumber++ {
		line := record.TrimLine(scanner.Bytes())
		if len(line) == 0 {
			continue
		}
		if err := r.handleLine(line); err != nil {
			r.tx.setError(exitcode.Usage.Errorf("line %d: %w", lineNumber, err).Hintf(restoreFailedHint))
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		r.tx.setError(exitcode.Usage.Errorf("a line is longer than %d MiB", maxDumpLineBytes>>20).Hintf(restoreFailedHint))
	}
	r.tx.setError(scanner.Err())
	if !r.hasTrailer {
		r.tx.setError(exitcode.Usage.Errorf("the dump is truncated: it has no %s record", KindDumpEnd).Hintf(restoreFailedHint))
	}
}

// newLineSplitter returns a function like bufio.ScanLines that searches each byte only once.
// bufio.ScanLines searches an incomplete line again after each read, which takes quadratic time.
func newLineSplitter() bufio.SplitFunc {
	searchedBytes := 0
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		if !atEOF && bytes.IndexByte(data[searchedBytes:], '\n') < 0 {
			searchedBytes = len(data)
			return 0, nil, nil
		}
		searchedBytes = 0
		return bufio.ScanLines(data, atEOF)
	}
}

func (r *restorer) handleLine(data []byte) error {
	var line dumpLine
	err := decodeDumpJSON(data, &line)
	switch {
	case r.header == nil && bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return errors.New("the input is compressed; pipe it through gunzip")
	case r.header == nil && bytes.HasPrefix(data, []byte("SQLite format 3")):
		return errors.New("the input is a database, not a dump; convoy-dump --db FILE dumps it")
	case r.header == nil && line.Kind != KindDump:
		return fmt.Errorf("expected the %q record with which the output of convoy-dump starts", KindDump)
	case err != nil:
		return fmt.Errorf("the record is corrupt or truncated: %w", err)
	case r.hasTrailer:
		return fmt.Errorf("unexpected data after the %s record", KindDumpEnd)
	case r.header == nil:
		return r.handleHeader(&line.dumpHeader)
	case line.Kind == KindRow:
		return r.addRow(&line, len(data))
	case line.Kind != KindDumpEnd:
		return fmt.Errorf("unexpected record of kind %q", textutil.TruncateUTF8(line.Kind, maxNameBytes))
	case line.Rows != r.rowCount:
		return fmt.Errorf("the dump declares %d rows, but contains %d", line.Rows, r.rowCount)
	}
	r.hasTrailer = true
	r.flushBatch()
	return nil
}

// handleHeader makes the database's tables match the format of the dump.
func (r *restorer) handleHeader(header *dumpHeader) error {
	latest := len(schema.Migrations)
	if header.Version < 1 || header.Version > latest {
		return fmt.Errorf("the dump has format %d, and this Convoy reads formats 1 to %d; restore it with the version that wrote it",
			header.Version, latest)
	}
	r.header = header
	if header.Version == latest {
		return nil
	}
	for _, t := range r.tables {
		r.tx.execSQL(`DROP TABLE ` + t.name)
	}
	r.tx.applyMigrations(0, header.Version)
	tables, err := listTables(r.tx.ctx, header.Version)
	r.tx.setError(err)
	r.tables = tables
	return nil
}

func (r *restorer) addRow(line *dumpLine, size int) error {
	index := slices.IndexFunc(r.tables, func(t *table) bool { return t.name == line.Table })
	if index < 0 {
		return fmt.Errorf("unknown table %q", textutil.TruncateUTF8(line.Table, maxNameBytes))
	}
	t := r.tables[index]
	if t != r.batchTable || len(r.batchArgs) >= maxInsertRows*len(t.columns) || r.batchBytes >= maxInsertBytes {
		r.flushBatch()
	}
	for _, c := range t.columns {
		value, err := c.parseValue(line.Row[c.name])
		if err != nil {
			return fmt.Errorf("%s.%s: %w", t.name, c.name, err)
		}
		r.batchArgs = append(r.batchArgs, value)
		delete(line.Row, c.name)
	}
	for name := range line.Row {
		return fmt.Errorf("table %s has no column %q", t.name, textutil.TruncateUTF8(name, maxNameBytes))
	}
	r.batchTable = t
	r.batchBytes += size
	r.rowCount++
	return nil
}

func (r *restorer) flushBatch() {
	if len(r.batchArgs) == 0 {
		return
	}
	t := r.batchTable
	columns := t.formatColumnList()
	var tuples []string
	for first := 1; first <= len(r.batchArgs); first += len(t.columns) {
		tuples = append(tuples, "("+formatPlaceholders(columns, first)+")")
	}
	r.tx.execSQL(`INSERT INTO `+t.name+` (`+columns+`) VALUES `+strings.Join(tuples, ", "), r.batchArgs...)
	if isUniqueViolation(r.tx.err) {
		r.tx.err = exitcode.Usage.Errorf("the dump has two rows of %s with one key: %w", t.name, r.tx.err).Hintf(restoreFailedHint)
	}
	r.batchArgs = nil
	r.batchBytes = 0
}

func isUniqueViolation(err error) bool {
	return err != nil && (getSQLState(err) == uniqueViolation || strings.Contains(err.Error(), "UNIQUE constraint"))
}

// restoreLastIDs makes each table generate ids above all that it had generated before the dump.
func (r *restorer) restoreLastIDs() {
	for _, t := range r.tables {
		if t.serialColumn == "" {
			continue
		}
		var maxID int64
		r.tx.queryRows(`SELECT COALESCE(MAX(` + t.serialColumn + `), 0) FROM ` + t.name).scanOne(&maxID)
		r.tx.db.engine.setLastID(r.tx, t, max(maxID, r.header.LastIDs[t.name]))
	}
}
