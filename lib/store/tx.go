package store

// This file holds the transaction type and the helpers that build, run and scan SQL statements.

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A tx is one use of a connection: a transaction, or a series of independent queries. It keeps
// its first error. After an error, its statements do nothing and its queries return no rows.
type tx struct {
	db            *DB
	ctx           context.Context // its cancellation stops retries, but never interrupts a statement
	conn          *sql.Conn
	inTransaction bool // if set, a single statement cannot be retried
	durable       bool
	err           error
	cachedTime    record.Time
	notifications [topicCount]bool // the topics to notify after the commit
}

// The values of the durable parameter of runTransaction.
const (
	durableCommit = true  // the commit survives a power loss
	asyncCommit   = false // the commit need only survive a crash of the process
)

// An accessMode is the kind of access that runLongTransaction takes.
type accessMode int

const (
	snapshotRead   accessMode = iota // a consistent snapshot, which blocks no writer
	exclusiveWrite                   // no other transaction writes at the same time
)

// runQueries runs body outside a transaction, so each of its queries sees the latest commit.
func (db *DB) runQueries(ctx context.Context, body func(*tx)) error {
	tx := &tx{db: db, ctx: ctx}
	defer tx.releaseConnection()
	tx.acquireConnection()
	if tx.err == nil || db.engine.prepareRetry(tx, &retryState{}, false) {
		body(tx)
	}
	return tx.err
}

// runTransaction runs body in a write transaction, and rolls back if it fails. Body can be called
// several times, so it must reset its results on each call and have no other side effects.
func (db *DB) runTransaction(ctx context.Context, durable bool, body func(*tx)) error {
	return db.runQueries(ctx, func(tx *tx) {
		tx.inTransaction = true
		tx.durable = durable
		db.engine.runTransaction(tx, body)
	})
}

// runLongTransaction runs body exactly once, in a transaction that has no time limit.
func (db *DB) runLongTransaction(ctx context.Context, mode accessMode, body func(*tx)) error {
	return db.runQueries(ctx, func(tx *tx) {
		tx.inTransaction = true
		tx.durable = durableCommit
		db.engine.runLongTransaction(tx, mode, body)
	})
}

func (tx *tx) acquireConnection() {
	var err error
	tx.conn, err = tx.db.sql.Conn(context.Background())
	tx.checkError(err)
}

func (tx *tx) releaseConnection() {
	if tx.conn != nil {
		_ = tx.conn.Close() // this only returns it to the pool
		tx.conn = nil
	}
}

// setError fails tx with err, unless err is nil or tx has already failed.
func (tx *tx) setError(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// checkError fails tx with err, an error from the engine, and reports whether err is nil.
func (tx *tx) checkError(err error) (ok bool) {
	if err != nil {
		tx.setError(tx.db.wrapError(err))
	}
	return err == nil
}

// getTime returns the database's time, which is constant throughout tx.
func (tx *tx) getTime() record.Time {
	switch {
	case tx.cachedTime != 0:
	case Clock != nil:
		tx.cachedTime = record.TimeOf(Clock())
	default:
		tx.cachedTime = tx.db.engine.getTime(tx)
	}
	return tx.cachedTime
}

func (tx *tx) notifyOnCommit(topic NotificationTopic) { tx.notifications[topic] = true }

// execSQL executes a statement, and returns the number of rows that it changed.
func (tx *tx) execSQL(query string, args ...any) (rowCount int64) {
	if tx.err != nil {
		return 0
	}
	result, err := tx.conn.ExecContext(context.Background(), tx.db.engine.translateQuery(query), args...)
	if tx.checkError(err) {
		rowCount, _ = result.RowsAffected() // both drivers support it
	}
	return rowCount
}

// A resultSet is the result of queryRows. It must be consumed before the next statement of its tx.
type resultSet struct {
	tx   *tx
	rows *sql.Rows // nil if the query failed
}

// queryRows runs a query. Outside a transaction, it retries after a connection error.
func (tx *tx) queryRows(query string, args ...any) resultSet {
	var retries retryState
	for tx.err == nil {
		rows, err := tx.conn.QueryContext(context.Background(), tx.db.engine.translateQuery(query), args...) //nolint:rowserrcheck // scanEach checks it
		if tx.checkError(err) || tx.inTransaction || !tx.db.engine.prepareRetry(tx, &retries, false) {
			return resultSet{tx, rows}
		}
	}
	return resultSet{}
}

// scanEach scans each row into dest and calls handleRow, until that returns false.
func (r resultSet) scanEach(dest []any, handleRow func() bool) {
	if r.rows == nil {
		return
	}
	for r.rows.Next() {
		if !r.tx.checkError(r.rows.Scan(dest...)) || !handleRow() {
			break
		}
	}
	r.tx.checkError(r.rows.Err())
	r.tx.checkError(r.rows.Close())
}

// scanOne scans the first row into dest, and reports whether there was one.
func (r resultSet) scanOne(dest ...any) (found bool) {
	r.scanEach(dest, func() bool {
		found = true
		return false
	})
	return found
}

// collectRows scans each row into a new T. getFields returns the scan destinations within a T.
func collectRows[T any](r resultSet, getFields func(*T) []any) (items []*T) {
	var item, zero T
	r.scanEach(getFields(&item), func() bool {
		items = append(items, new(item))
		item = zero
		return true
	})
	return items
}

// collectStrings returns the values of a result that has one text column.
func (r resultSet) collectStrings() (values []string) {
	var value string
	r.scanEach([]any{&value}, func() bool {
		values = append(values, value)
		return true
	})
	return values
}

// hasRows reports whether query returns at least one row.
func (tx *tx) hasRows(query string, args ...any) (found bool) {
	tx.queryRows(`SELECT EXISTS (`+query+`)`, args...).scanOne(&found)
	return found
}

// formatPlaceholders returns one placeholder for each of the comma-separated columns, numbered from first.
func formatPlaceholders(columns string, first int) string {
	placeholders := make([]string, strings.Count(columns, ",")+1)
	for i := range placeholders {
		placeholders[i] = "$" + strconv.Itoa(first+i)
	}
	return strings.Join(placeholders, ", ")
}

func buildInsert(table, columns string) string {
	return `INSERT INTO ` + table + ` (` + columns + `) VALUES (` + formatPlaceholders(columns, 1) + `)`
}

// buildUpdateByID returns an UPDATE whose arguments are the row's id and then the values of columns.
func buildUpdateByID(table, columns string) string {
	return `UPDATE ` + table + ` SET (` + columns + `) = (` + formatPlaceholders(columns, 2) + `) WHERE id = $1`
}

// A jsonColumn stores and scans the value at pointer as JSON. Scanning null leaves the value unchanged.
type jsonColumn struct{ pointer any }

// Value implements driver.Valuer.
func (c jsonColumn) Value() (driver.Value, error) { return record.Marshal(c.pointer), nil }

// Scan implements sql.Scanner.
func (c jsonColumn) Scan(src any) error {
	data, ok := src.([]byte)
	if !ok {
		return fmt.Errorf("JSON column has a value of type %T, expected []byte", src)
	}
	if string(data) == "null" {
		return nil
	}
	return record.Unmarshal(data, c.pointer)
}

// toBlob converts data to an argument for a BYTEA column. It never returns nil, which would be NULL.
func toBlob[T string | []byte](data T) []byte {
	if len(data) == 0 {
		return []byte{}
	}
	return []byte(data)
}

// sanitizeText converts text to one line for a TEXT column. PostgreSQL rejects NUL and invalid UTF-8 there.
func sanitizeText(text string) string {
	return textutil.FormatOneLine(strings.ToValidUTF8(text, "\ufffd"), 4096)
}
