package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"convoy/lib/store"
)

func TestCron(t *testing.T) {
	for _, c := range []struct{ cron, zone, after, expected string }{
		{"30 2 * * *", "America/New_York", "2027-03-13T12:00:00-05:00", "03-14 03:00 EDT, 03-15 02:30 EDT"},
		{"30 1 * * *", "America/New_York", "2027-11-06T12:00:00-04:00", "11-07 01:30 EDT, 11-08 01:30 EST"},
		{"30 * * * *", "America/New_York", "2027-11-07T01:00:00-04:00", "11-07 01:30 EDT, 11-07 01:30 EST, 11-07 02:30 EST"},
		{"30 * * * *", "America/New_York", "2027-03-14T01:00:00-05:00", "03-14 01:30 EST, 03-14 03:30 EDT"},
		{"0,30 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00:00+01:00", "03-28 03:00 CEST, 03-28 03:30 CEST, 03-29 02:00 CEST"},
		{"@Daily", "America/Santiago", "2027-09-04T12:00:00-04:00", "09-05 01:00 -03, 09-06 00:00 -03"},
		{"CRON_TZ=Asia/Kolkata  0 9 * * 7", "", "2027-01-05T00:00:00Z", "01-10 09:00 IST, 01-17 09:00 IST"},
		{"0 9 * * mon-7/2", "utc", "2027-01-05T00:00:00Z", "01-06 09:00 UTC, 01-08 09:00 UTC, 01-10 09:00 UTC, 01-11 09:00 UTC"},
		{"0 9 * * 4-sun/2", "utc", "2027-01-05T00:00:00Z", "01-07 09:00 UTC, 01-09 09:00 UTC, 01-14 09:00 UTC"},
		{"0 9 * * SAT-SUN", "utc", "2027-01-05T00:00:00Z", "01-09 09:00 UTC, 01-10 09:00 UTC, 01-16 09:00 UTC"},
		{"0 12 31 12 *", "Europe/Berlin", "2040-12-30T00:00:00Z", "12-31 12:00 CET, 12-31 12:00 CET"},
		{"@every 90m", "Europe/Berlin", "2027-03-28T01:00:00+01:00", "03-28 03:30 CEST, 03-28 05:00 CEST"},
	} {
		rule, err := store.ParseCron(c.cron, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, c.after)
		var actual []string
		for range strings.SplitSeq(c.expected, ",") {
			at = rule.Next(at)
			actual = append(actual, at.In(rule.Zone).Format("01-02 15:04 MST"))
		}
		if actual := strings.Join(actual, ", "); actual != c.expected {
			t.Errorf("%s in %s: actual %s, expected %s", c.cron, c.zone, actual, c.expected)
		}
	}
}

func TestParseCronErrors(t *testing.T) {
	for cron, expected := range map[string]string{"": "5 fields", "TZ=UTC": "5 fields", "* * * * * *": "5 fields", "61 * * * *": "above maximum",
		"0 0 30 2 *": "no such day", "@every -1h": "whole seconds", "@reboot": "unrecognized", "TZ=Mars/Base @daily": "unknown time zone", ", * * * *": "no such day"} {
		if _, err := store.ParseCron(cron, ""); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: actual %v, expected %s", cron, err, expected)
		}
	}
}

// Next must agree with a minute-by-minute simulation of the wall clock around offset changes.
func TestCronMatchesSimulatedClock(t *testing.T) {
	zones := []string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Havana", "Africa/Casablanca", "Antarctica/Troll"}
	rapid.Check(t, func(t *rapid.T) {
		hour, minute := rapid.IntRange(-2, 3).Draw(t, "hour"), 15*rapid.IntRange(0, 3).Draw(t, "minute")
		hours := fmt.Sprint((hour + 24) % 24)
		if hour == -2 {
			hours = "*"
		}
		rule, err := store.ParseCron(fmt.Sprint(minute, " ", hours, " * * *"), rapid.SampledFrom(zones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		_, change := time.Date(rapid.IntRange(2020, 2045).Draw(t, "year"), time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, rule.Zone).ZoneBounds()
		if change.IsZero() {
			t.Skip("the zone has no further offset change")
		}
		change = change.Truncate(time.Minute) // zone files have one in 2038 that changes nothing
		after := change.Add(time.Duration(rapid.IntRange(-200, 200).Draw(t, "after")) * time.Minute)
		wall := func(at time.Time) time.Time {
			_, offset := at.In(rule.Zone).Zone()
			return at.UTC().Add(time.Duration(offset) * time.Second)
		}
		at := change.Add(-5 * time.Hour)
		for seen, fires := wall(at), false; !fires || !at.After(after); {
			at, fires = at.Add(time.Minute), false
			for ; seen.Before(wall(at)); fires = fires || seen.Minute() == minute && fmt.Sprint(seen.Hour()) == hours {
				seen = seen.Add(time.Minute)
			}
			fires = fires || hours == "*" && wall(at).Minute() == minute
		}
		if actual := rule.Next(after); !actual.Equal(at) {
			t.Fatalf("after %v: actual %v, expected %v", after, actual.In(rule.Zone), at)
		}
	})
}
