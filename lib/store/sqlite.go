package store

// This file opens a SQLite database and runs its transactions.

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	_ "github.com/mattn/go-sqlite3" // registers the driver

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// busyTimeout is how long a write waits for the write lock.
const busyTimeout = 30 * time.Second

// sqliteOptions apply to each connection. LIKE is case-sensitive, as in PostgreSQL. Deleted
// keys and secrets are overwritten where that needs no additional I/O.
var sqliteOptions = fmt.Sprintf("mode=rw&_busy_timeout=%d&_sync=NORMAL&_cslike=1&_secure_delete=FAST&_stmt_cache_size=128&_mutex=no",
	busyTimeout.Milliseconds())

// sqliteTranslator converts PostgreSQL's dialect. SQLite recompiles a statement on each execution
// if its planner has inspected a parameter's value. A unary plus prevents that inspection, which
// only LIKE needs. Row locks are unnecessary, because there is only one writer at a time.
var sqliteTranslator = strings.NewReplacer(
	"DEFAULT 'null'", "DEFAULT X'6E756C6C'", // the JSON value null, as a BLOB
	"LIKE $", "LIKE ?",
	"$", "+?",
	" FOR UPDATE SKIP LOCKED", "",
	" FOR UPDATE", "",
	"BYTEA", "BLOB",
	"BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT",
)

type sqlite struct {
	path         string
	fileInfo     fs.FileInfo // identifies the file that path named when it was opened
	translations sync.Map    // the translation of each query

	// writeSemaphore is full while this process holds or waits for the write lock.
	// It guards the two fields that follow it.
	writeSemaphore      chan struct{}
	walEnabled          bool
	durableByConnection map[any]bool // the current commit mode of each driver connection

	mu         sync.Mutex // guards the fields below
	topicFiles [topicCount]*os.File
	watchers   []*fsnotify.Watcher
}

func openSQLite(path string, create bool) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !create:
		return nil, newDatabaseNotFoundError(path)
	case errors.Is(err, fs.ErrNotExist):
		err = createPrivateFile(path)
	case err == nil && info.IsDir():
		err = errors.New("it is a directory")
	}
	if err == nil { // SQLite resolves symlinks too, and every path to a database must use the same topic files
		path, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		info, err = os.Stat(path)
	}
	if err != nil {
		return nil, exitcode.IO.Errorf("cannot open the database: %w", err).Hintf("--db or CONVOY_DB must name a file in a writable directory")
	}
	pool, err := sql.Open("sqlite3", "file:"+(&url.URL{Path: path}).EscapedPath()+"?"+sqliteOptions)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	engine := &sqlite{path: path, fileInfo: info, writeSemaphore: make(chan struct{}, 1), durableByConnection: map[any]bool{}}
	return &DB{Name: path, sql: pool, engine: engine}, nil
}

// createPrivateFile creates the database file with mode 0600. SQLite would make it readable by other users.
func createPrivateFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// getErrorHint matches the error's text, because the driver defines its error codes only in builds with cgo.
func (s *sqlite) getErrorHint(err error) string {
	text := err.Error()
	switch {
	case strings.Contains(text, "readonly database"), strings.Contains(text, "permission denied"):
		return "you must be able to write the file and its directory; --db or CONVOY_DB names another"
	case strings.Contains(text, "is not a database"):
		return "--db or CONVOY_DB must name a file that Convoy made, or a new one"
	case IsDiskFull(err):
		return "free some space on its disk; what was stored before is safe"
	}
	return ""
}

func (s *sqlite) translateQuery(query string) string {
	translation, ok := s.translations.Load(query)
	if !ok {
		translation = sqliteTranslator.Replace(query)
		s.translations.Store(query, translation)
	}
	return translation.(string)
}

func (s *sqlite) getTime(*tx) record.Time { return record.TimeOf(time.Now()) }

// getLogWatermark sets no limit: writers are serialized, so rows are committed in the order of their ids.
func (s *sqlite) getLogWatermark(*tx) int64 { return math.MaxInt64 }

func (s *sqlite) getLastID(tx *tx, t *table) (id int64) {
	tx.queryRows(`SELECT seq FROM sqlite_sequence WHERE name = $1`, t.name).scanOne(&id)
	return id
}

func (s *sqlite) setLastID(tx *tx, t *table, id int64) {
	tx.execSQL(`DELETE FROM sqlite_sequence WHERE name = $1`, t.name)
	tx.execSQL(`INSERT INTO sqlite_sequence VALUES ($1, $2)`, t.name, id)
}

func (s *sqlite) prepareRetry(*tx, *retryState, bool) bool { return false }

func (s *sqlite) runTransaction(tx *tx, body func(*tx)) {
	unlock := s.beginWrite(tx)
	s.runAndCommit(tx, body)
	unlock()
	for topic, isRequested := range tx.notifications {
		if isRequested && tx.err == nil {
			s.notifyTopic(NotificationTopic(topic))
		}
	}
}

func (s *sqlite) runLongTransaction(tx *tx, mode accessMode, body func(*tx)) {
	if mode == exclusiveWrite {
		s.runTransaction(tx, body)
		return
	}
	tx.execSQL(`BEGIN`)
	s.runAndCommit(tx, body)
}

// runAndCommit runs body in a transaction that has begun, and then commits or rolls back.
func (s *sqlite) runAndCommit(tx *tx, body func(*tx)) {
	if tx.err == nil {
		body(tx)
	}
	tx.execSQL(`COMMIT`)
	if tx.err != nil {
		_, _ = tx.conn.ExecContext(context.Background(), `ROLLBACK`) // SQLite may already have rolled back
	}
}

// beginWrite acquires the write lock and begins a transaction. The caller calls unlock even if tx has failed.
func (s *sqlite) beginWrite(tx *tx) (unlock func()) {
	unlock, err := s.acquireWriteLock()
	if !tx.checkError(err) {
		return func() {}
	}
	if !s.walEnabled {
		s.enableWAL(tx)
	}
	s.setCommitMode(tx)
	tx.execSQL(`BEGIN IMMEDIATE`)
	return unlock
}

// setCommitMode sets the connection's synchronous pragma according to tx.durable, unless it is already set.
func (s *sqlite) setCommitMode(tx *tx) {
	var connection any
	tx.checkError(tx.conn.Raw(func(driverConnection any) error {
		connection = driverConnection
		return nil
	}))
	wasDurable, isConfigured := s.durableByConnection[connection]
	if isConfigured && wasDurable == tx.durable {
		return
	}
	if !isConfigured {
		// A long read can make the WAL grow, and the size limit lets it shrink again.
		// On macOS, only a full fsync reaches the disk.
		tx.execSQL(`PRAGMA journal_size_limit = 16777216; PRAGMA fullfsync = ON`)
	}
	if tx.durable {
		tx.execSQL(`PRAGMA synchronous = FULL`)
	} else {
		tx.execSQL(`PRAGMA synchronous = NORMAL`)
	}
	if tx.err != nil {
		delete(s.durableByConnection, connection)
		return
	}
	s.durableByConnection[connection] = tx.durable
}

// enableWAL switches a new file to WAL mode. It retries in a loop, because a concurrent
// reader makes the switch fail immediately, regardless of the busy timeout.
func (s *sqlite) enableWAL(tx *tx) {
	var mode string
	tx.queryRows(`PRAGMA journal_mode`).scanOne(&mode)
	if mode != "wal" && tx.hasRows(`SELECT 1 FROM sqlite_schema`) && !tx.hasRows(`SELECT 1 FROM sqlite_schema WHERE name = 'convoy'`) {
		tx.checkError(errors.New("it belongs to another program"))
	}
	deadline := time.Now().Add(busyTimeout)
	for mode != "wal" && tx.err == nil {
		_, _ = tx.conn.ExecContext(context.Background(), `PRAGMA auto_vacuum = INCREMENTAL`) // if this fails, so does the next statement
		err := tx.conn.QueryRowContext(context.Background(), `PRAGMA journal_mode = WAL`).Scan(&mode)
		if err != nil && strings.Contains(err.Error(), "locked") && time.Now().Before(deadline) {
			time.Sleep(2 * time.Millisecond)
		} else if mode != "wal" {
			tx.checkError(cmp.Or(err, errors.New("its file system does not allow WAL mode")))
		}
	}
	s.walEnabled = tx.err == nil
}

func (s *sqlite) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, watcher := range s.watchers {
		go watcher.Close() // closing an inotify descriptor takes several milliseconds
	}
	for _, file := range s.topicFiles {
		if file != nil {
			_ = file.Close()
		}
	}
}
