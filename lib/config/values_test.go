package config_test

import (
	"testing"
	"time"

	"convoy/lib/config"
)

func TestTimeExpression(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2027, 3, 27, 22, 0, 0, 0, zone) // daylight saving time starts that night
	for text, expected := range map[config.TimeExpression]string{
		"07:00":                  "2027-03-28T05:00:00Z",
		" 7 am":                  "2027-03-28T05:00:00Z",
		"11:30PM":                "2027-03-27T22:30:00Z",
		"22:00":                  "2027-03-28T20:00:00Z",
		"+2h":                    "2027-03-27T23:00:00Z",
		"1d":                     "2027-03-28T21:00:00Z",
		"+90":                    "2027-03-27T21:01:30Z",
		"2027-04-01":             "2027-03-31T22:00:00Z",
		"2027/4/1 7:00":          "2027-04-01T05:00:00Z",
		"2027-04-01t07:00:00.5z": "2027-04-01T07:00:00Z",
		"2027-04-01 07:00 -0500": "2027-04-01T12:00:00Z",
		"2027-04-01 07:00 UTC":   "2027-04-01T07:00:00Z",
		"April 1, 2027 7am":      "2027-04-01T05:00:00Z",
		"1 apr 2027":             "2027-03-31T22:00:00Z",
	} {
		resolved, err := text.ResolveFuture(now)
		if actual := resolved.UTC().Format(time.RFC3339); err != nil || actual != expected {
			t.Errorf("ResolveFuture(%q): expected %s, actual %s with error %v", text, expected, actual, err)
		}
	}
	for _, text := range []config.TimeExpression{"7", "25:00", "01/04/2027", "1.4.2027", "2027-02-30", "-2h", ""} {
		if actual, err := text.ResolveFuture(now); err == nil {
			t.Errorf("ResolveFuture(%q): expected an error, actual %v", text, actual)
		}
	}
	for text, age := range map[config.TimeExpression]time.Duration{"12h": 12 * time.Hour, "21:00": time.Hour, "23:00": 23 * time.Hour} {
		expected := now.Add(-age)
		if actual, err := text.ResolvePast(now); err != nil || !actual.Equal(expected) {
			t.Errorf("ResolvePast(%q): expected %v, actual %v with error %v", text, expected, actual, err)
		}
	}
}

func TestDuration(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"90":     90 * time.Second,
		"0":      0,
		"0.5":    500 * time.Millisecond,
		"10M":    10 * time.Minute,
		"1h 30m": 90 * time.Minute,
		"2d":     48 * time.Hour,
		"1.5d1h": 37 * time.Hour,
	} {
		var actual config.Duration
		if err := actual.UnmarshalText([]byte(text)); err != nil || actual.Duration != expected {
			t.Errorf("%q: expected %v, actual %v with error %v", text, expected, actual, err)
		}
	}
	for _, text := range []string{"", "-1", "1d-1h", "nan", "inf", "d", "1d5", "1,5", "5x", "99999d"} {
		var actual config.Duration
		if err := actual.UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q: expected an error, actual %v", text, actual)
		}
	}
}

func TestCount(t *testing.T) {
	for text, expected := range map[string]config.Count{"5M": 5e6, "1.5m": 1.5e6, "500k": 5e5, "20_000": 2e4, "7": 7} {
		var actual config.Count
		if err := actual.UnmarshalText([]byte(text)); err != nil || actual != expected {
			t.Errorf("%q: expected %d, actual %d with error %v", text, expected, actual, err)
		}
	}
	for _, text := range []string{"1,000", "1.5", "0", "-3", "NaN", "lots"} {
		var actual config.Count
		if err := actual.UnmarshalText([]byte(text)); err == nil || actual != 0 {
			t.Errorf("%q: expected 0 and an error, actual %d with error %v", text, actual, err)
		}
	}
}
