package spawn

import (
	"testing"
	"testing/synctest"
	"time"

	"convoy/lib/record"
)

func TestLeaseCountsFromWhenRecordWasEmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		l := newLease(&record.Order{LeaseMs: 60_000, Follow: true}, start)
		for _, number := range []int64{1, 5, 9} {
			l.trackRecord(number)
			time.Sleep(10 * time.Second)
		}
		for _, renewal := range []struct {
			number, ttlMs int64
			expected      time.Duration
		}{
			{0, 90_000, 59 * time.Second},
			{4, 70_000, 69 * time.Second},
			{5, 60_000, 69 * time.Second},
			{5, 1000, 69 * time.Second},
			{2, 90_000, 69 * time.Second},
			{99, 60_000, 79 * time.Second},
		} {
			l.applyRenewal(record.Control{Head: record.Head{N: renewal.number}, TTLMs: renewal.ttlMs})
			if actual := l.deadline.Sub(start); actual != renewal.expected {
				t.Errorf("renewal of record %d: expected the deadline at %v, actual %v", renewal.number, renewal.expected, actual)
			}
		}
	})
}
