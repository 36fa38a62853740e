package config

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestTimeExpressionAcrossOffsetChanges(t *testing.T) {
	for _, test := range []struct {
		zone, now  string
		expression TimeExpression
		direction  int
		expected   string
	}{
		{"America/New_York", "2037-01-01T00:00:00Z", "2037-03-08 02:30", directionFuture, "2037-03-08T07:00:00Z"},
		{"America/New_York", "2037-03-08T06:45:00Z", "02:30", directionFuture, "2037-03-08T07:00:00Z"},
		{"America/New_York", "2037-03-08T07:10:00Z", "02:30", directionFuture, "2037-03-09T06:30:00Z"},
		{"America/New_York", "2037-11-01T05:00:00Z", "01:30", directionFuture, "2037-11-01T05:30:00Z"},
		{"America/New_York", "2037-11-01T06:10:00Z", "01:30", directionFuture, "2037-11-01T06:30:00Z"},
		{"America/New_York", "2037-11-01T06:10:00Z", "2037-11-01 01:30", directionFuture, "2037-11-01T06:30:00Z"},
		{"America/New_York", "2037-11-01T06:40:00Z", "01:30", directionPast, "2037-11-01T06:30:00Z"},
		{"America/New_York", "2037-01-01T00:00:00Z", "2037-03-08 02:30Z", directionFuture, "2037-03-08T02:30:00Z"},
		{"Europe/Berlin", "2025-01-01T00:00:00Z", "2025-03-30 02:30", directionFuture, "2025-03-30T01:00:00Z"},
		{"Europe/Berlin", "2025-01-01T00:00:00Z", "2025-10-26 02:30", directionFuture, "2025-10-26T00:30:00Z"},
		{"America/Santiago", "2025-01-01T00:00:00Z", "2025-09-07", directionFuture, "2025-09-07T04:00:00Z"},
	} {
		location, err := time.LoadLocation(test.zone)
		if err != nil {
			t.Fatal(err)
		}
		now, err := time.Parse(time.RFC3339, test.now)
		if err != nil {
			t.Fatal(err)
		}
		resolved, err := test.expression.resolveTime(now.In(location), test.direction)
		if actual := resolved.UTC().Format(time.RFC3339); err != nil || actual != test.expected {
			t.Errorf("%q at %s in %s: expected %s, actual %s (error %v)", test.expression, test.now, test.zone, test.expected, actual, err)
		}
	}
}
