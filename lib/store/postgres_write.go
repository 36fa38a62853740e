package store

// A write is retried until it is known to be committed, and it is committed only once. Each
// attempt first stores the write's sequence number in a row of convoy_commits. A retry blocks on
// that row until the previous attempt has ended. If the number is then already stored, the
// previous attempt was committed and only the reply to its COMMIT was lost.

import (
	"errors"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// A commitToken owns a row of convoy_commits. One write uses it at a time.
type commitToken struct {
	id       string // the value of the column "pen"
	sequence int64
}

func newCommitToken() any { return &commitToken{id: record.NewID()} }

const (
	createCommitsTableSQL = `CREATE TABLE IF NOT EXISTS convoy_commits (pen TEXT PRIMARY KEY, count BIGINT NOT NULL, at BIGINT NOT NULL)`
	recordCommitSQL       = `INSERT INTO convoy_commits VALUES ($1, $2, ` + postgresNowSQL + `)
		ON CONFLICT (pen) DO UPDATE SET count = $2, at = EXCLUDED.at WHERE convoy_commits.count < $2
		RETURNING at, pg_advisory_xact_lock(` + writerLockKey + `, (txid_current() % 2147483648)::INTEGER)::TEXT`

	// On average, one new token in pruneCommitsInterval deletes the rows that have been unused for a day.
	pruneCommitsInterval = 100
	pruneCommitsSQL      = `DELETE FROM convoy_commits WHERE pen IN
		(SELECT pen FROM convoy_commits WHERE at < ` + postgresNowSQL + ` - 86400000 FOR UPDATE SKIP LOCKED)`
)

// Any notification wakes the sessions of all listeners, so LogTopic is notified only if it has a listener.
var notifySQL = [topicCount]string{
	QueueTopic: `NOTIFY convoy_queue`,
	LogTopic:   `SELECT pg_notify('convoy_log', '') WHERE NOT pg_try_advisory_xact_lock(` + listenerLockKey + `, 0)`,
}

var errCommitInDoubt = errors.New("the server was lost during a commit, so the change may have been stored")

func (p *postgres) runTransaction(tx *tx, body func(*tx)) {
	token := p.commitTokens.Get().(*commitToken)
	defer p.commitTokens.Put(token)
	token.sequence++
	commitInDoubt := false
	var retries retryState
	for {
		mustRun := p.beginWrite(tx, token)
		switch {
		case mustRun:
			tx.notifications = [topicCount]bool{}
			body(tx)
			commitInDoubt = p.endTransaction(tx)
		case tx.err == nil: // the previous attempt was committed, so the results of its body are valid
			p.endTransaction(tx)
			tx.err = nil
			return
		default:
			p.endTransaction(tx)
		}
		if tx.err == nil || !p.prepareRetry(tx, &retries, commitInDoubt) {
			break
		}
	}
	if commitInDoubt {
		tx.err = exitcode.IO.Errorf("%w", errors.Join(tx.err, errCommitInDoubt))
	}
}

// beginWrite begins a transaction. It returns false if that fails, or if the write of token is already committed.
func (p *postgres) beginWrite(tx *tx, token *commitToken) (mustRun bool) {
	var batch pgx.Batch
	var now int64
	batch.Queue(`BEGIN`)
	batch.Queue(recordCommitSQL, token.id, token.sequence).Query(func(rows pgx.Rows) error {
		mustRun = rows.Next()
		if !mustRun {
			return nil
		}
		return rows.Scan(&now, nil)
	})
	if token.sequence == 1 && rand.N(pruneCommitsInterval) == 0 {
		batch.Queue(pruneCommitsSQL)
	}
	ok := tx.checkError(sendBatch(tx.conn, &batch))
	tx.cachedTime = 0
	if Clock == nil {
		tx.cachedTime = record.Time(now)
	}
	return ok && mustRun
}

// endTransaction commits or, if tx has failed, rolls back. It reports whether the result of the
// commit is unknown. Notifications follow the commit, because commits that contain a NOTIFY wait
// for each other's WAL flush.
func (p *postgres) endTransaction(tx *tx) (commitInDoubt bool) {
	var batch pgx.Batch
	if tx.err != nil {
		batch.Queue(`ROLLBACK`)
		_ = sendBatch(tx.conn, &batch) // a connection that fails here is not reused
		return false
	}
	batch.Queue(`COMMIT`)
	for topic, isRequested := range tx.notifications {
		if isRequested {
			batch.Queue(notifySQL[topic])
		}
	}
	return !tx.checkError(sendBatch(tx.conn, &batch))
}

func (p *postgres) runLongTransaction(tx *tx, mode accessMode, body func(*tx)) {
	const disableTimeouts = `SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL tcp_user_timeout = 0`
	if mode == exclusiveWrite {
		tx.execSQL(`BEGIN; SELECT pg_advisory_xact_lock(` + exclusiveLockKey + `, 0); ` +
			createCommitsTableSQL + `; LOCK TABLE convoy_commits; ` + disableTimeouts)
		checkServerEncoding(tx)
	} else {
		tx.execSQL(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ` + disableTimeouts)
	}
	if tx.err == nil {
		body(tx)
	}
	commitInDoubt := p.endTransaction(tx)
	if commitInDoubt && mode == exclusiveWrite {
		tx.err = errors.Join(tx.err, errCommitInDoubt)
	}
}

// checkServerEncoding fails tx if the database's encoding cannot represent every name and title.
func checkServerEncoding(tx *tx) {
	var encoding string
	if tx.queryRows(`SHOW server_encoding`).scanOne(&encoding) && encoding != "UTF8" && encoding != "SQL_ASCII" {
		tx.setError(exitcode.IO.Errorf("database %s has the encoding %s, and Convoy needs UTF8", tx.db.Name, encoding).
			Hintf("make one with createdb --encoding UTF8 --template template0"))
	}
}
