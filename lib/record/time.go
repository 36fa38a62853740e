package record

import "time"

// Time is an instant in Unix milliseconds. Zero means unset. In JSON it is an
// RFC 3339 string.
type Time int64

// TimeOf converts t to a Time, with millisecond precision.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// Time converts t to a time.Time in the local zone.
func (t Time) Time() time.Time { return time.UnixMilli(int64(t)) }

// Add returns the instant d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns the duration t-u.
func (t Time) Sub(u Time) time.Duration { return DurationFromMs(int64(t - u)) }

// DurationFromMs converts a record's field in milliseconds to a time.Duration.
func DurationFromMs(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// MarshalText implements encoding.TextMarshaler.
func (t Time) MarshalText() ([]byte, error) {
	return t.Time().UTC().AppendFormat(nil, "2006-01-02T15:04:05.000Z"), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339, string(text))
	*t = TimeOf(parsed)
	return err
}
