package store

// This file lets callers wait for commits by any process.

import (
	"context"
	"sync"
	"time"
)

// A NotificationTopic is notified after each commit that may concern its subscribers.
type NotificationTopic int

// The topics.
const (
	QueueTopic NotificationTopic = iota // a thread changed state, or a worker has a control to forward
	LogTopic                            // a row was added to the log

	topicCount = iota
)

// FallbackPollInterval is the longest time between two checks of a subscriber that gets no notification.
const FallbackPollInterval = time.Second

// maxConnectionErrors is the number of consecutive connection errors that WatchTopic tolerates.
const maxConnectionErrors = 15

// A broadcaster distributes the notifications of one topic within this process.
type broadcaster struct {
	startListening sync.Once
	mu             sync.Mutex
	next           chan struct{} // closed and replaced at each notification
}

func (b *broadcaster) wakeSubscribers() {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.next)
	b.next = make(chan struct{})
}

// SubscribeOnce returns a channel that is closed at the next notification on topic.
// To miss no change, call it before reading the database.
func (db *DB) SubscribeOnce(topic NotificationTopic) <-chan struct{} {
	b := &db.broadcasters[topic]
	b.startListening.Do(func() {
		b.next = make(chan struct{})
		db.engine.listenToTopic(topic, b.wakeSubscribers)
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.next
}

// WatchTopic calls check immediately, after each notification on topic, and every
// FallbackPollInterval. It returns when check reports done or fails, or ctx is canceled.
func (db *DB) WatchTopic(ctx context.Context, topic NotificationTopic, check func() (done bool, err error)) error {
	if done, err := check(); done || err != nil { // starting to listen costs more than one check
		return err
	}
	ticker := time.NewTicker(FallbackPollInterval)
	defer ticker.Stop()
	connectionErrors := 0
	for {
		notified := db.SubscribeOnce(topic)
		done, err := check()
		switch {
		case isConnectionError(err) && connectionErrors < maxConnectionErrors:
			connectionErrors++
		case done || err != nil:
			return err
		default:
			connectionErrors = 0
		}
		select {
		case <-notified:
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
