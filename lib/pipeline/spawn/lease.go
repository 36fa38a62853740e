package spawn

import (
	"cmp"
	"slices"
	"time"

	"convoy/lib/record"
)

// defaultHeartbeatInterval applies to an order without a lease.
const defaultHeartbeatInterval = 10 * time.Second

// A lease schedules a run's heartbeats and, if its order has Follow set, tracks its deadline.
type lease struct {
	heartbeatInterval time.Duration
	nextHeartbeat     time.Time
	forcedGracePeriod time.Duration   // the grace period when another worker may soon lease the thread
	deadline          time.Time       // when to send SIGTERM, so that no process outlives the lease
	emitted           []emittedRecord // the run-start and heartbeats, from the last acknowledged one on
	lastAcknowledged  int64           // the record number in the last renewal
}

type emittedRecord struct {
	number int64
	at     time.Time
}

func newLease(order *record.Order, now time.Time) lease {
	l := lease{
		heartbeatInterval: defaultHeartbeatInterval,
		forcedGracePeriod: min(getGracePeriod(order.Settings), maxForcedGracePeriod),
	}
	if duration := resolveDuration(order.LeaseMs, 0); duration > 0 {
		l.heartbeatInterval = max(duration/6, time.Millisecond)
		l.forcedGracePeriod = min(l.forcedGracePeriod, duration/12)
		if order.Follow {
			l.deadline = now.Add(duration - l.getSafetyMargin())
		}
	}
	l.nextHeartbeat = now.Add(l.heartbeatInterval)
	return l
}

// getSafetyMargin returns how long before the lease expires the deadline is: the forced grace
// period, and the same time again for SIGKILL to take effect.
func (l *lease) getSafetyMargin() time.Duration {
	return min(l.heartbeatInterval, 2*maxForcedGracePeriod)
}

func (l *lease) scheduleHeartbeatWithin(delay time.Duration) {
	if at := time.Now().Add(delay); at.Before(l.nextHeartbeat) {
		l.nextHeartbeat = at
	}
}

// trackRecord stores the current time as that at which the record with this number was emitted.
func (l *lease) trackRecord(number int64) {
	if !l.deadline.IsZero() {
		l.emitted = append(l.emitted, emittedRecord{number: number, at: time.Now()})
	}
}

// applyRenewal applies a lease control, and reports whether the deadline changed. The lease was
// renewed after record renewal.N was emitted, so a TTL counted from that time never ends too late.
func (l *lease) applyRenewal(renewal record.Control) bool {
	firstLater, _ := slices.BinarySearchFunc(l.emitted, renewal.N, func(emitted emittedRecord, number int64) int {
		return cmp.Or(cmp.Compare(emitted.number, number), -1)
	})
	// A repeated renewal has a smaller TTL, which must not shorten the lease.
	if firstLater == 0 || renewal.N <= l.lastAcknowledged {
		return false
	}
	l.emitted = l.emitted[firstLater-1:]
	l.lastAcknowledged = renewal.N
	l.deadline = l.emitted[0].at.Add(resolveDuration(renewal.TTLMs, 0) - l.getSafetyMargin())
	return true
}
