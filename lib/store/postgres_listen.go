package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var listenSQL = [topicCount]string{
	QueueTopic: `LISTEN convoy_queue`,
	LogTopic:   `LISTEN convoy_log; SELECT pg_advisory_lock_shared(` + listenerLockKey + `, 0)`,
}

// listenToTopic reconnects after errors and otherwise ignores them, because every listener also polls.
func (p *postgres) listenToTopic(topic NotificationTopic, onNotification func()) {
	go func() {
		for p.listenContext.Err() == nil {
			p.listenOnConnection(topic, onNotification)
			time.Sleep(FallbackPollInterval / 4)
		}
	}()
}

// listenOnConnection opens a connection, and listens on it until it fails or the engine is closed.
func (p *postgres) listenOnConnection(topic NotificationTopic, onNotification func()) {
	config := p.config.Config.Copy()
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { onNotification() }
	ctx := context.Background()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	socket := conn.Conn()
	unregister := context.AfterFunc(p.listenContext, func() { _ = socket.Close() })
	defer unregister()
	if err := conn.Exec(ctx, listenSQL[topic]).Close(); err != nil {
		return
	}
	onNotification() // a notification may have been sent before LISTEN took effect
	for {
		if conn.WaitForNotification(ctx) == nil {
			continue
		}
		// The I/O timeout also expires on a healthy connection that has no notifications.
		if conn.IsClosed() || conn.Ping(ctx) != nil {
			return
		}
	}
}
