package web

import (
	"testing"
	"testing/synctest"
	"time"

	"convoy/lib/record"
)

func TestWorkerConnectionIsCanceledAfterTwoMissedHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var connections workerConnections
		session := &record.RemoteSession{LeaseMs: 60_000}
		interval := record.DurationFromMs(session.HeartbeatIntervalMs())
		ctx, release, err := connections.acquireConnection(t.Context(), "worker", session)
		if err != nil {
			t.Fatalf("expected no error, actual: %v", err)
		}
		defer release()
		time.Sleep(2 * interval)
		connections.resetHeartbeatTimer("worker")
		lastHeartbeatAt := time.Now()
		<-ctx.Done()
		expected := 2*interval + time.Second
		if actual := time.Since(lastHeartbeatAt); actual != expected {
			t.Errorf("time from the last heartbeat to the cancellation: expected %v, actual %v", expected, actual)
		}
	})
}
