package store

// Only the SHA-256 hash of each API key is stored. Keys are random, so the hash need not be slow.

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// KindKey is the kind of an APIKey.
const KindKey = "key"

// An APIKey authorizes requests to the HTTP API.
type APIKey struct {
	Kind      string      `json:"kind"`
	ID        string      `json:"-"`
	Name      string      `json:"name"`
	Role      string      `json:"role"`
	Secret    string      `json:"key,omitempty"` // only AddKey returns it
	CreatedAt record.Time `json:"createdAt"`
	ExpiresAt record.Time `json:"expiresAt,omitempty"`
}

// NewSecret returns 130 random bits, with a prefix that secret scanners can recognize.
func NewSecret() string { return "convoy_" + rand.Text() }

func hashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// AddKey creates a key that expires after lifetime or, if that is 0, is valid until it is revoked.
func (db *DB) AddKey(ctx context.Context, name, role string, lifetime time.Duration) (*APIKey, error) {
	if name == "" {
		return nil, exitcode.Usage.Errorf("a key needs a name")
	}
	if err := ValidateName("key", name); err != nil {
		return nil, err
	}
	key := &APIKey{Kind: KindKey, ID: record.NewID(), Name: name, Role: role, Secret: NewSecret()}
	return key, db.runTransaction(ctx, durableCommit, func(tx *tx) {
		key.CreatedAt = tx.getTime()
		if lifetime > 0 {
			key.ExpiresAt = key.CreatedAt.Add(lifetime)
		}
		tx.execSQL(`DELETE FROM api_keys WHERE due > 0 AND due <= $1`, tx.getTime())
		rowCount := tx.execSQL(`INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (name) DO NOTHING`,
			key.ID, name, role, hashSecret(key.Secret), key.CreatedAt, key.ExpiresAt)
		if rowCount == 0 {
			tx.setError(exitcode.Conflict.Errorf("there is a key named %s", name).Hintf("choose another name, or revoke that key first"))
		}
	})
}

// queryKeys returns the unexpired keys that match condition, which is "" or starts with AND. Its placeholders start at $2.
func (tx *tx) queryKeys(condition string, args ...any) []*APIKey {
	args = append([]any{tx.getTime()}, args...)
	rows := tx.queryRows(`SELECT id, name, role, created, due FROM api_keys WHERE (due = 0 OR due > $1) `+condition+` ORDER BY id`, args...)
	keys := collectRows(rows, func(key *APIKey) []any { return []any{&key.ID, &key.Name, &key.Role, &key.CreatedAt, &key.ExpiresAt} })
	for _, key := range keys {
		key.Kind = KindKey
	}
	return keys
}

// ListKeys lists the unexpired keys, oldest first.
func (db *DB) ListKeys(ctx context.Context) (keys []*APIKey, err error) {
	err = db.runQueries(ctx, func(tx *tx) { keys = tx.queryKeys("") })
	return keys, err
}

// FindKeyBySecret returns the unexpired key that has this secret, or the zero APIKey.
func (db *DB) FindKeyBySecret(ctx context.Context, secret string) (key APIKey, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		if keys := tx.queryKeys(`AND hash = $2`, hashSecret(secret)); len(keys) > 0 {
			key = *keys[0]
		}
	})
	return key, err
}

// RevokeKey deletes the named key, and returns it.
func (db *DB) RevokeKey(ctx context.Context, name string) (key *APIKey, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		key = cmp.Or(tx.queryKeys(`AND name = $2`, sanitizeText(name))...)
		if key == nil {
			tx.setError(exitcode.NoResult.Errorf("no key named %q", textutil.TruncateUTF8(name, maxNameBytes)).Hintf("convoy-serve key ls lists them"))
			return
		}
		tx.execSQL(`DELETE FROM api_keys WHERE id = $1`, key.ID)
		tx.notifyOnCommit(QueueTopic)
	})
	return key, err
}
