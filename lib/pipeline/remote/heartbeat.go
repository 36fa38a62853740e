package remote

import (
	"context"
	"time"

	"convoy/lib/record"
)

// acknowledgeControl adds seq to the next heartbeat, and triggers that heartbeat immediately.
func (w *worker) acknowledgeControl(seq int64) {
	w.ackMu.Lock()
	defer w.ackMu.Unlock()
	w.pendingAcks = append(w.pendingAcks, seq)
	select {
	case w.ackAdded <- struct{}{}:
	default:
	}
}

// sendHeartbeats sends a heartbeat periodically and after each acknowledgeControl, until ctx is canceled.
func (w *worker) sendHeartbeats(ctx context.Context) {
	ticks := time.Tick(record.DurationFromMs(w.Session.HeartbeatIntervalMs()))
	for {
		select {
		case <-ticks:
		case <-w.ackAdded:
		case <-ctx.Done():
			return
		}
		session := w.Session
		w.ackMu.Lock()
		session.AcknowledgedControls = w.pendingAcks
		w.pendingAcks = nil
		w.ackMu.Unlock()
		// If the server rejects this worker, the order stream reports that too.
		_ = w.retryRequest(ctx, func() error {
			return w.postRequest(ctx, "heartbeat", record.Marshal(session), decodeInto(&record.RemoteSession{}))
		})
	}
}
