package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Duration is a length of time as a user enters it: 90s, 10m, 1h30m, 2d, or a number of
// seconds. Every flag, config key and JSONL field that takes a duration has this type.
type Duration struct{ time.Duration }

// maxDuration keeps sums of times and durations far from overflow.
const maxDuration = 100 * 365 * 24 * time.Hour

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	normalized := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	seconds, err := strconv.ParseFloat(normalized, 64)
	if err != nil {
		seconds, err = parseSecondsWithUnits(normalized)
	}
	if err != nil || math.IsNaN(seconds) || strings.Contains(normalized, "-") {
		return fmt.Errorf("%q is not a duration such as 90s, 10m, 1h30m or 2d", text)
	}
	if seconds > maxDuration.Seconds() {
		return fmt.Errorf("%q is more than 100 years", text)
	}
	d.Duration = time.Duration(math.Round(seconds * float64(time.Second)))
	return nil
}

// parseSecondsWithUnits returns the number of seconds in text, which is in the format of
// time.ParseDuration with an optional leading number of days.
func parseSecondsWithUnits(text string) (float64, error) {
	var days float64
	if daysText, remainder, found := strings.Cut(text, "d"); found {
		var err error
		days, err = strconv.ParseFloat(daysText, 64)
		if err != nil {
			return 0, err
		}
		text = "0s" + remainder // remainder may be empty
	}
	duration, err := time.ParseDuration(text)
	return days*24*60*60 + duration.Seconds(), err
}

// UnmarshalJSON accepts a string or a number of seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	return d.UnmarshalText(trimQuotes(data))
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// ToSettingMs converts d to milliseconds for a field of record.Settings. It returns 0
// (use the default) if d is nil, and -1 (disabled) if d is zero.
func (d *Duration) ToSettingMs() int64 {
	switch {
	case d == nil:
		return 0
	case d.Duration == 0:
		return -1
	}
	return max(1, d.Milliseconds())
}
