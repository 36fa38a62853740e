package store

// Reads and writes on a connection fail after the I/O timeout (connect_timeout in the URL,
// default 20s). An operation that fails for a transient reason is retried for that long again.

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"convoy/lib/exitcode"
)

const (
	defaultIOTimeout = 20 * time.Second
	// firstConnectTimeout limits the retries until a connection has succeeded, because the URL may be wrong.
	firstConnectTimeout = 3 * time.Second
	maxConflictRetries  = 50
)

// SQLSTATE codes.
const (
	uniqueViolation            = "23505"
	readOnlyTransaction        = "25006"
	idleInTransactionTimeout   = "25P03"
	invalidAuthorization       = "28000"
	invalidPassword            = "28P01"
	invalidCatalogName         = "3D000"
	invalidSchemaName          = "3F000"
	serializationFailure       = "40001"
	deadlockDetected           = "40P01"
	insufficientPrivilege      = "42501"
	undefinedTable             = "42P01"
	duplicateTable             = "42P07"
	tooManyConnections         = "53300"
	lockNotAvailable           = "55P03"
	connectionExceptionPrefix  = "08"
	operatorInterventionPrefix = "57P"
)

func getSQLState(err error) string {
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverErr.Code
	}
	return ""
}

// isConflictError reports whether err was caused by a concurrent transaction. If two transactions
// insert the same name or key, the second finds the row of the first when it is retried.
func isConflictError(err error) bool {
	switch getSQLState(err) {
	case uniqueViolation, serializationFailure, deadlockDetected, lockNotAvailable:
		return true
	}
	return false
}

// isConnectionError reports whether the connection was lost, or the server currently accepts none.
func isConnectionError(err error) bool {
	if code := getSQLState(err); code != "" {
		return strings.HasPrefix(code, connectionExceptionPrefix) || strings.HasPrefix(code, operatorInterventionPrefix) ||
			code == tooManyConnections || code == idleInTransactionTimeout
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	_, isConnectError := errors.AsType[*pgconn.ConnectError](err)
	return isNetworkError || isConnectError || pgconn.SafeToRetry(err) || pgconn.Timeout(err) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone)
}

func (p *postgres) getErrorHint(err error) string {
	switch getSQLState(err) {
	case invalidPassword:
		return "the password comes from the URL, PGPASSWORD or ~/.pgpass"
	case invalidAuthorization:
		return "check the user's name, and that the server's pg_hba.conf admits it from this host"
	case invalidCatalogName:
		return "createdb makes the database, and Convoy its tables"
	case duplicateTable:
		return "another program uses this database; give Convoy its own, or a schema with ?search_path=NAME"
	case insufficientPrivilege:
		return "connect as the database's owner, or as a user who may make and use Convoy's tables"
	case invalidSchemaName:
		return "search_path must name a schema that exists, and that this user may use"
	case readOnlyTransaction:
		return "name the primary server, and not a standby"
	case tooManyConnections:
		return "run fewer workers with a larger -j, or raise the server's max_connections"
	}
	return ""
}

// wrapOpenError shortens the error of the first query on a PostgreSQL database, and adds a hint.
func (db *DB) wrapOpenError(err error) error {
	hint := cmp.Or(db.engine.getErrorHint(err), "check the URL, and that the server is running and can be reached")
	if connectErr, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		// It has one line for each address, with and without TLS. Keep only the last.
		lines := strings.Split(connectErr.Unwrap().Error(), "\n")
		err = errors.New(strings.Replace(err.Error(), connectErr.Error(), lines[len(lines)-1], 1))
	}
	return exitcode.IO.Errorf("%w", err).Hintf("%s", hint)
}

// A retryState tracks the failures of one query or transaction.
type retryState struct {
	failureCount int
	firstFailure time.Time
}

// prepareRetry retries three times as long if commitInDoubt is set, because giving up leaves the
// caller unsure whether its write was stored. After tx.ctx is canceled, it still retries often
// enough to replace every stale connection in the pool, so that an interrupted command can clean up.
func (p *postgres) prepareRetry(tx *tx, retries *retryState, commitInDoubt bool) bool {
	timeout := p.ioTimeout
	if commitInDoubt {
		timeout *= 3
	} else if !p.hasConnected.Load() {
		timeout = min(timeout, firstConnectTimeout)
	}
	if retries.failureCount == 0 {
		retries.firstFailure = time.Now()
	}
	for tx.err != nil {
		retries.failureCount++
		switch {
		case time.Since(retries.firstFailure) > timeout:
			return false
		case isConnectionError(tx.err):
			if tx.ctx.Err() != nil && !commitInDoubt && retries.failureCount > maxConnections+1 {
				return false
			}
		case !isConflictError(tx.err) || retries.failureCount > maxConflictRetries:
			return false
		}
		tx.releaseConnection()
		time.Sleep(rand.N(time.Millisecond << min(retries.failureCount, 9)))
		tx.err = nil
		tx.acquireConnection()
	}
	return true
}

// addIOTimeout wraps each connection that dial opens in a timeoutConn.
func addIOTimeout(dial pgconn.DialFunc, timeout time.Duration) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &timeoutConn{conn, timeout}, nil
	}
}

// A timeoutConn fails a read or a write that makes no progress for timeout.
type timeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c *timeoutConn) Read(data []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout)) // if the connection is closed, Read reports it
	return c.Conn.Read(data)
}

// Write renews the deadline for each 256 KiB, so that a slow connection does not time out.
func (c *timeoutConn) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, 256<<10) {
		_ = c.SetDeadline(time.Now().Add(c.timeout))
		n, err := c.Conn.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
