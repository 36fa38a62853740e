package store

// On PostgreSQL, writers run concurrently under READ COMMITTED and lock their threads' rows.
// Every commit is durable: the agents keep running when the server crashes, so the server must
// not lose a lease or a record that they rely on.

import (
	"cmp"
	"context"
	"database/sql"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// maxConnections limits the pool of one process. Each topic that it listens to takes one more connection.
const maxConnections = 4

// The first keys of the advisory locks.
const (
	writerLockKey    = "1668247145" // held by each writer, with its transaction id as the second key
	exclusiveLockKey = "1668247146" // held during a migration or a restore
	listenerLockKey  = "1668247147" // shared by the listeners of LogTopic
)

const postgresNowSQL = `(date_part('epoch', clock_timestamp()) * 1000)::BIGINT`

// postgresTranslator makes TEXT columns sort by their bytes, as they do in SQLite.
var postgresTranslator = strings.NewReplacer(
	"TEXT NOT NULL", `TEXT COLLATE "C" NOT NULL`,
	"TEXT PRIMARY KEY", `TEXT COLLATE "C" PRIMARY KEY`,
)

type postgres struct {
	config       *pgx.ConnConfig
	ioTimeout    time.Duration
	hasConnected atomic.Bool
	commitTokens sync.Pool

	listenContext context.Context // canceled by Close
	stopListening context.CancelFunc
}

func openPostgres(url string) (*DB, error) {
	name := record.RedactDatabaseName(url)
	scheme, rest, _ := strings.Cut(url, "://")
	scheme = strings.ToLower(scheme)
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, exitcode.Usage.Errorf("database %s: a server's name must start with postgres://", name).
			Hintf("write postgres://USER:PASSWORD@HOST:PORT/NAME, or a file's path, such as ./convoy.db")
	}
	// With an unescaped delimiter before the last @, a part of the password would be parsed
	// as the host, and would appear in error messages.
	credentials, _, hasCredentials := strings.CutLast(rest, "@")
	config, err := pgx.ParseConfig(scheme + "://" + rest)
	if err != nil || hasCredentials && strings.ContainsAny(credentials, "/?#@") {
		return nil, newInvalidURLError(name)
	}
	p := &postgres{
		config:       config,
		ioTimeout:    cmp.Or(config.ConnectTimeout, defaultIOTimeout),
		commitTokens: sync.Pool{New: newCommitToken},
	}
	p.listenContext, p.stopListening = context.WithCancel(context.Background())
	p.configureSessions()
	pool := stdlib.OpenDB(*config,
		stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return false }),
		stdlib.OptionAfterConnect(func(context.Context, *pgx.Conn) error {
			p.hasConnected.Store(true)
			return nil
		}))
	pool.SetMaxOpenConns(maxConnections)
	pool.SetMaxIdleConns(maxConnections)
	return &DB{Name: name, sql: pool, engine: p}, nil
}

// newInvalidURLError includes the driver's error only if redactedURL, which has no password, also causes one.
func newInvalidURLError(redactedURL string) error {
	scheme, rest, _ := strings.Cut(redactedURL, "://")
	if _, err := pgx.ParseConfig(strings.ToLower(scheme) + "://" + rest); err != nil && strings.Contains(rest, "@") {
		return exitcode.Usage.Errorf("database: %w", err)
	}
	return exitcode.Usage.Errorf("the database's URL is malformed").
		Hintf("write postgres://USER:PASSWORD@HOST:PORT/NAME, with any @ / ? # or %% in a part as %%40 %%2F %%3F %%23 or %%25")
}

// configureSessions sets the timeouts, and each session parameter that the URL does not set.
func (p *postgres) configureSessions() {
	formatMs := func(duration time.Duration) string { return strconv.FormatInt(duration.Milliseconds(), 10) }
	for name, value := range map[string]string{
		"application_name":              "convoy",
		"client_encoding":               "UTF8",
		"default_transaction_isolation": "read committed",
		"synchronous_commit":            "on",
		"statement_timeout":             "0", // a dump takes as long as its reader does
		// The server releases the locks of an unresponsive client before the clients that wait for them time out.
		"idle_in_transaction_session_timeout": formatMs(p.ioTimeout / 2),
		"tcp_user_timeout":                    formatMs(p.ioTimeout / 2),
		"tcp_keepalives_idle":                 "10",
		"lock_timeout":                        formatMs(p.ioTimeout * 3 / 4),
		// Each statement is planned once, possibly while the tables are empty, and the plan must suit large tables too.
		"plan_cache_mode":   "force_generic_plan",
		"enable_seqscan":    "off",
		"enable_bitmapscan": "off",
		"jit":               "off",
	} {
		p.config.RuntimeParams[name] = cmp.Or(p.config.RuntimeParams[name], value)
	}
	p.config.ConnectTimeout = p.ioTimeout
	p.config.DialFunc = addIOTimeout(p.config.DialFunc, p.ioTimeout)
}

func (p *postgres) translateQuery(query string) string {
	if strings.Contains(query, " TABLE ") {
		return postgresTranslator.Replace(query)
	}
	return query
}

func (p *postgres) getTime(tx *tx) (now record.Time) {
	tx.queryRows(`SELECT ` + postgresNowSQL).scanOne(&now)
	return now
}

// getLogWatermark reads the highest visible id, and then waits for the active writers, because one
// of them may still commit a lower id. The query's snapshot is taken before it reads pg_locks.
func (p *postgres) getLogWatermark(tx *tx) (id int64) {
	tx.queryRows(`SELECT COALESCE(MAX(id), 0), (SELECT COUNT(pg_advisory_xact_lock_shared(`+writerLockKey+`, objid::INTEGER)) FROM pg_locks
		WHERE locktype = 'advisory' AND classid = `+writerLockKey+` AND mode = 'ExclusiveLock') FROM log`).scanOne(&id, new(int64))
	return id
}

func (p *postgres) getLastID(tx *tx, t *table) (id int64) {
	tx.queryRows(`SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM ` + t.name + `_` + t.serialColumn + `_seq`).scanOne(&id)
	return id
}

func (p *postgres) setLastID(tx *tx, t *table, id int64) {
	tx.execSQL(`SELECT setval(pg_get_serial_sequence($1, $2), $3, $4)`, t.name, t.serialColumn, max(id, 1), id > 0)
}

// reclaimSpace does nothing, because autovacuum reuses the space without blocking writers.
func (p *postgres) reclaimSpace(*tx) {}

func (p *postgres) Close() { p.stopListening() }

// sendBatch sends statements in one round trip.
func sendBatch(conn *sql.Conn, statements *pgx.Batch) error {
	return conn.Raw(func(driverConnection any) error {
		return driverConnection.(*stdlib.Conn).Conn().SendBatch(context.Background(), statements).Close()
	})
}
