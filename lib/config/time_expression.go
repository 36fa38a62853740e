package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A TimeExpression is a time as a user enters it: a time of day (07:00, 7am), a duration (+2h),
// or a date with an optional time and zone. Without a zone, it is in local time.
type TimeExpression string

var (
	timeOfDayLayouts = []string{"15:04", "15:04:05", "3:04PM", "3PM"}
	dateLayouts      = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	zoneLayouts      = []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700"}
)

// The directions in which a relative expression is resolved. They equal the results of time.Time.Compare.
const (
	directionFuture = 1
	directionPast   = -1
)

// ResolveFuture returns the time that e denotes. A time of day is its next occurrence, and a duration is added to now.
func (e TimeExpression) ResolveFuture(now time.Time) (time.Time, error) {
	return e.resolveTime(now, directionFuture)
}

// ResolvePast returns the time that e denotes. A time of day is its previous occurrence, and a duration is subtracted from now.
func (e TimeExpression) ResolvePast(now time.Time) (time.Time, error) {
	return e.resolveTime(now, directionPast)
}

func (e TimeExpression) resolveTime(now time.Time, direction int) (time.Time, error) {
	text := e.normalizeText()
	// A bare number is rejected, because it could be an hour, a year or a number of seconds.
	isBareNumber := strings.Trim(text, "0123456789.") == ""
	var offset Duration
	if !isBareNumber && offset.UnmarshalText([]byte(strings.TrimPrefix(text, "+"))) == nil {
		return now.Add(time.Duration(direction) * offset.Duration), nil
	}
	for _, layout := range timeOfDayLayouts {
		if timeOfDay, err := time.Parse(layout, text); err == nil {
			return findOccurrence(timeOfDay, now, direction), nil
		}
	}
	if date, ok := parseDate(text, now, direction); ok {
		return date, nil
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 07:00, +2h or 2027-03-01 07:00 (year, month, day)", string(e))
}

// normalizeText converts e to the case and spacing that the layouts use.
func (e TimeExpression) normalizeText() string {
	text := strings.ToUpper(strings.ReplaceAll(string(e), ",", " "))
	text = strings.Join(strings.Fields(text), " ")
	return strings.NewReplacer(" AM", "AM", " PM", "PM", " UTC", "Z").Replace(text)
}

// findOccurrence returns the nearest occurrence of timeOfDay that is strictly after or before now, according to direction.
func findOccurrence(timeOfDay, now time.Time, direction int) time.Time {
	year, month, day := now.Date()
	hour, minute, second := timeOfDay.Clock()
	for ; ; day += direction {
		instants := listInstants(time.Date(year, month, day, hour, minute, second, 0, time.UTC), now.Location())
		if direction == directionPast {
			slices.Reverse(instants)
		}
		for _, instant := range instants {
			if instant.Compare(now) == direction {
				return instant
			}
		}
	}
}

// parseDate parses a date with an optional time of day and zone. Without a zone, the time is in the location of now.
func parseDate(text string, now time.Time, direction int) (time.Time, bool) {
	for _, date := range dateLayouts {
		layouts := []string{date}
		for _, timeOfDay := range timeOfDayLayouts {
			for _, zone := range zoneLayouts {
				layouts = append(layouts, date+" "+timeOfDay+zone, date+"T"+timeOfDay+zone)
			}
		}
		for _, layout := range layouts {
			parsed, err := time.Parse(layout, text)
			switch {
			case err != nil:
			case strings.Contains(layout, "Z07"):
				return parsed, true
			default:
				return resolveLocalDate(parsed, now, direction), true
			}
		}
	}
	return time.Time{}, false
}
