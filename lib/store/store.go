// Package store holds all SQL and every transaction, for SQLite and PostgreSQL. Each query is
// written once, in PostgreSQL's dialect. A write locks its thread's row first, and changes the
// log and the state in the same transaction. Package policy makes the decisions that it applies.
package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// An engine is everything that differs between SQLite and PostgreSQL.
type engine interface {
	// translateQuery converts query to the engine's dialect.
	translateQuery(query string) string
	// runTransaction runs body in a write transaction, retries it if necessary, and sends
	// tx.notifications after the commit.
	runTransaction(tx *tx, body func(*tx))
	// runLongTransaction runs body once, with no time limit.
	runLongTransaction(tx *tx, mode accessMode, body func(*tx))
	// prepareRetry reports whether the error in tx is worth another attempt. If so, it clears
	// the error and reconnects. commitInDoubt says that a COMMIT got no reply.
	prepareRetry(tx *tx, retries *retryState, commitInDoubt bool) bool
	// getTime returns the time of the database's clock.
	getTime(tx *tx) record.Time
	// getLogWatermark returns an id such that no log row with that id or a lower one is committed later.
	getLogWatermark(tx *tx) int64
	// getLastID returns the highest id that t has generated, and setLastID changes it.
	getLastID(tx *tx, t *table) int64
	setLastID(tx *tx, t *table, id int64)
	// listenToTopic calls onNotification after each notification on topic, until the engine is closed.
	listenToTopic(topic NotificationTopic, onNotification func())
	// reclaimSpace returns the space of deleted rows to the file system.
	reclaimSpace(tx *tx)
	// getErrorHint returns what a user can do about err, or "".
	getErrorHint(err error) string
	Close()
}

// A DB is an open database. It is safe for concurrent use.
type DB struct {
	Name      string // the path or URL with which another process can open it, without a password
	LocalHost LocalHost

	sql          *sql.DB
	engine       engine
	broadcasters [topicCount]broadcaster
}

// Clock replaces the database's clock if it is not nil. Only tests set it.
var Clock func() time.Time

// Open opens the database with this path or URL, and creates it if it does not exist.
func Open(ctx context.Context, name string) (*DB, error) { return openDatabase(ctx, name, true) }

// OpenExisting is like Open, but fails with exitcode.NoResult if the database does not exist.
func OpenExisting(ctx context.Context, name string) (*DB, error) {
	return openDatabase(ctx, name, false)
}

func openDatabase(ctx context.Context, name string, create bool) (db *DB, err error) {
	if record.IsDatabaseURL(name) {
		db, err = openPostgres(name)
	} else {
		db, err = openSQLite(name, create)
	}
	if err != nil {
		return nil, err
	}
	if err := db.migrateSchema(ctx, create); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close closes the database's connections and stops its listeners.
func (db *DB) Close() {
	_ = db.sql.Close() // every write has already been committed or rolled back
	db.engine.Close()
}

func newDatabaseNotFoundError(name string) error {
	return exitcode.NoResult.Errorf("no database at %s", name).Hintf("convoy-send makes one; --db or CONVOY_DB names another")
}

// wrapError adds the database's name, and a hint if there is one, to an error from the engine.
func (db *DB) wrapError(err error) error {
	if hint := db.engine.getErrorHint(err); hint != "" {
		return exitcode.IO.Errorf("database %s: %w", db.Name, err).Hintf("%s", hint)
	}
	return fmt.Errorf("database %s: %w", db.Name, err)
}

// Now returns the time of the database's clock.
func (db *DB) Now(ctx context.Context) (now record.Time, err error) {
	err = db.runQueries(ctx, func(tx *tx) { now = tx.getTime() })
	return now, err
}
