package web

// This file lets event streams with the same query and cursor share one read of the log. Each stream
// keeps its own cursor, so a slow client delays no other, and retains at most one batch in memory.

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"convoy/lib/store"
)

const (
	maxBatchBytes = 256 << 10
	batchLifetime = store.FallbackPollInterval / 2
)

// A feedCacheKey is a comparable form of a store.LogQuery, with the role for which events are redacted.
type feedCacheKey struct {
	thread string
	kinds  string // separated by commas
	cursor string
	after  int64
	raw    bool
	all    bool
	role   Role
}

func newFeedCacheKey(query store.LogQuery, role Role, cursor string) feedCacheKey {
	key := feedCacheKey{
		thread: query.Thread,
		kinds:  strings.Join(query.Kinds, ","),
		cursor: cursor,
		raw:    query.Raw,
		all:    query.All,
		role:   role,
	}
	if cursor == "" {
		key.after = query.After
	}
	return key
}

func (k feedCacheKey) toLogQuery() store.LogQuery {
	query := store.LogQuery{Thread: k.thread, Raw: k.raw, All: k.all, After: k.after, Cursor: k.cursor}
	if k.kinds != "" {
		query.Kinds = strings.Split(k.kinds, ",")
	}
	return query
}

// An eventBatch holds the events that followed the cursor of a feedCacheKey when it was loaded.
type eventBatch struct {
	loadOnce  sync.Once
	frames    []byte          // the events, encoded as server-sent events
	endCursor string          // the position after the last event
	stale     <-chan struct{} // closed when more events may follow endCursor
	err       error
}

// A feedCache keeps each eventBatch for batchLifetime.
type feedCache struct {
	batches sync.Map // feedCacheKey to *eventBatch
}

var errBatchFull = errors.New("the event batch has reached maxBatchBytes")

// getBatch returns the events that follow key.cursor. A batch that is stale and does not
// advance the cursor is evicted, so that the next call with the same key reads the log again.
func (c *feedCache) getBatch(ctx context.Context, db *store.DB, key feedCacheKey) *eventBatch {
	value, cached := c.batches.LoadOrStore(key, &eventBatch{})
	batch := value.(*eventBatch)
	if !cached {
		time.AfterFunc(batchLifetime, func() { c.batches.CompareAndDelete(key, batch) })
	}
	// Other streams use the result, so the cancellation of this stream must not interrupt the read.
	batch.loadOnce.Do(func() { batch.err = batch.loadEvents(context.WithoutCancel(ctx), db, key) })
	select {
	case <-batch.stale:
		if batch.endCursor == key.cursor {
			c.batches.CompareAndDelete(key, batch)
		}
	default:
	}
	return batch
}

// loadEvents reads events into b until the log ends or b.frames has reached maxBatchBytes.
func (b *eventBatch) loadEvents(ctx context.Context, db *store.DB, key feedCacheKey) error {
	b.stale = db.SubscribeOnce(store.LogTopic)
	reader, err := db.NewLogReader(ctx, key.toLogQuery())
	if err != nil {
		return err
	}
	err = reader.Read(ctx, func(entry *store.LogEntry) error {
		if len(b.frames) >= maxBatchBytes {
			return errBatchFull
		}
		b.frames = appendEventFrame(b.frames, entry.Cursor, redactEvent(key.role, entry))
		return nil
	})
	b.endCursor = reader.Cursor()
	if errors.Is(err, errBatchFull) {
		alreadyStale := make(chan struct{})
		close(alreadyStale)
		b.stale = alreadyStale
		return nil
	}
	return err
}
