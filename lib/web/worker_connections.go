package web

// This file ensures that a remote worker has at most one claimer at a time: that of its
// latest request, and only while its heartbeats arrive.

import (
	"context"
	"sync"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// releasedConnectionLifetime is how long a released connection's attempt number is kept.
// After that time, no earlier request can still arrive.
const releasedConnectionLifetime = 2 * bodyTimeout

// workerConnections holds the latest connection of each remote worker. The zero value is ready to use.
type workerConnections struct {
	mu         sync.Mutex
	byWorkerID map[string]*workerConnection
}

type workerConnection struct {
	attempt          int64 // the RemoteSession.Attempt of its request
	cancel           context.CancelFunc
	released         chan struct{} // closed when its handler has finished
	heartbeatTimeout time.Duration
	heartbeatTimer   *time.Timer // calls cancel
}

// acquireConnection cancels the previous connection of workerID, and waits until that is released.
// The returned context is canceled when the worker connects again or has missed two heartbeats.
// It fails if session.Attempt is out of date, because session.Held then is too.
func (c *workerConnections) acquireConnection(
	ctx context.Context, workerID string, session *record.RemoteSession,
) (connectionCtx context.Context, release func(), err error) {
	c.mu.Lock()
	previous := c.byWorkerID[workerID]
	if previous != nil && session.Attempt != 0 && session.Attempt <= previous.attempt {
		c.mu.Unlock()
		return nil, nil, exitcode.TempFail.Errorf("attempt %d of this session is out of date: attempt %d has already arrived",
			session.Attempt, previous.attempt)
	}
	connectionCtx, cancel := context.WithCancel(ctx)
	heartbeatTimeout := 2*record.DurationFromMs(session.HeartbeatIntervalMs()) + time.Second
	connection := &workerConnection{
		attempt:          session.Attempt,
		cancel:           cancel,
		released:         make(chan struct{}),
		heartbeatTimeout: heartbeatTimeout,
		heartbeatTimer:   time.AfterFunc(heartbeatTimeout, cancel),
	}
	if c.byWorkerID == nil {
		c.byWorkerID = map[string]*workerConnection{}
	}
	c.byWorkerID[workerID] = connection
	c.mu.Unlock()

	if previous != nil {
		previous.cancel()
		<-previous.released
	}
	release = func() {
		cancel()
		close(connection.released)
		time.AfterFunc(releasedConnectionLifetime, func() { c.removeConnection(workerID, connection) })
	}
	return connectionCtx, release, nil
}

// removeConnection deletes the entry for workerID, unless a newer connection has replaced it.
func (c *workerConnections) removeConnection(workerID string, connection *workerConnection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byWorkerID[workerID] == connection {
		delete(c.byWorkerID, workerID)
	}
}

// resetHeartbeatTimer restarts the heartbeat timeout of the connection of workerID, if there is one.
func (c *workerConnections) resetHeartbeatTimer(workerID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if connection := c.byWorkerID[workerID]; connection != nil {
		connection.heartbeatTimer.Reset(connection.heartbeatTimeout)
	}
}
