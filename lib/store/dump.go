package store

// A dump consists of a header, every row of one snapshot in primary key order, and a trailer with
// the number of rows. It is identical on both engines. Restore rejects a dump without the trailer.

import (
	"context"

	"convoy/lib/record"
	"convoy/schema"
)

// Kinds of the records in a dump.
const (
	KindDump    = "dump"
	KindRow     = "row"
	KindDumpEnd = "dump-end"
)

type dumpHeader struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	// LastIDs has the highest generated id of each table. It includes deleted rows, because a cursor can refer to one.
	LastIDs map[string]int64 `json:"lastIds"`
}

type dumpTrailer struct {
	Kind string `json:"kind"`
	Rows int64  `json:"rows"`
}

// Dump writes the whole database to out. Unless includeSecrets is set, it omits the values of
// environment variables, and returns the number of rows that had any.
func (db *DB) Dump(ctx context.Context, out *record.Writer, includeSecrets bool) (redactedCount int, err error) {
	tables, err := listTables(ctx, len(schema.Migrations))
	if err != nil {
		return 0, err
	}
	trailer := dumpTrailer{Kind: KindDumpEnd}
	err = db.runLongTransaction(ctx, snapshotRead, func(tx *tx) {
		// The first query takes the snapshot. The last ids are read after it, so they cover all of its rows.
		tx.queryRows(`SELECT version FROM convoy`).scanOne(new(int))
		header := dumpHeader{Kind: KindDump, Version: len(schema.Migrations), LastIDs: map[string]int64{}}
		for _, t := range tables {
			if t.serialColumn != "" {
				header.LastIDs[t.name] = db.engine.getLastID(tx, t)
			}
		}
		out.Write(header)
		for _, t := range tables {
			if t.name == "controls" && !includeSecrets { // they can contain keystrokes for a PTY
				continue
			}
			rowCount, redacted := tx.dumpTable(t, out, includeSecrets)
			trailer.Rows += rowCount
			redactedCount += redacted
		}
	})
	if err != nil {
		return 0, err
	}
	out.Write(trailer)
	return redactedCount, out.Flush()
}

func (tx *tx) dumpTable(t *table, out *record.Writer, includeSecrets bool) (rowCount int64, redactedCount int) {
	values := make([]any, len(t.columns))
	for i, c := range t.columns {
		values[i] = c.newValue()
	}
	var line []byte
	tx.queryRows(`SELECT `+t.formatColumnList()+` FROM `+t.name+` ORDER BY `+t.orderBy).scanEach(values, func() bool {
		line = append(line[:0], `{"kind":"`+KindRow+`","table":"`+t.name+`","row":{`...)
		for i, c := range t.columns {
			env, isBlob := values[i].(*blobValue)
			if isBlob && c.name == secretColumn && !includeSecrets && tx.redactEnv(env) {
				redactedCount++
			}
			line = append(line, `"`+c.name+`":`...)
			line = appendJSONValue(line, values[i])
			line = append(line, ',')
		}
		out.WriteLine(append(line[:len(line)-1], "}}"...))
		rowCount++
		tx.setError(out.Err())
		return tx.err == nil
	})
	return rowCount, redactedCount
}

// redactEnv replaces the values in an env column, and reports whether it had any. The names
// remain, so that restored work fails instead of running without its variables.
func (tx *tx) redactEnv(value *blobValue) bool {
	var env map[string]string
	if !tx.checkError(jsonColumn{&env}.Scan(value.data)) {
		value.data = nil // the dump fails, but this row can still be written
	}
	if len(env) == 0 {
		return false
	}
	for name := range env {
		env[name] = record.OmittedValue
	}
	value.data = record.Marshal(env)
	return true
}
