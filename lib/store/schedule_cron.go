package store

// A cron expression that names specific hours fires once for each matching wall-clock time,
// even across a change of the UTC offset. If the change skips that time, it fires at the change.
// If the change repeats that time, it fires only the first time. An expression that matches
// every hour follows elapsed time instead.

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a worker in a container may have no time zone database

	"github.com/robfig/cron/v3"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// A Cron is a cron expression in a time zone.
type Cron struct {
	Text string // normalized: lower case, single spaces, and no time zone
	Zone *time.Location

	schedule         cron.Schedule // evaluated in UTC, which represents wall-clock time without offset changes
	matchesEveryHour bool
}

const maxCronBytes = 1000

// ParseCron parses five fields or a descriptor such as @daily. Zone is an IANA name, which a
// CRON_TZ= prefix of expression can also supply. With neither, it uses this host's time zone.
func ParseCron(expression, zone string) (*Cron, error) {
	if len(expression) > maxCronBytes {
		return nil, newCronError(expression, fmt.Sprintf("longer than %d bytes", maxCronBytes))
	}
	fields := strings.Fields(expression)
	if len(fields) > 0 {
		name, value, _ := strings.Cut(fields[0], "=")
		if strings.EqualFold(name, "CRON_TZ") || strings.EqualFold(name, "TZ") {
			if zone != "" && zone != value {
				return nil, newCronError(expression, "its time zone is not "+zone)
			}
			zone = value
			fields = fields[1:]
		}
	}
	location, err := loadTimeZone(zone)
	if err != nil {
		return nil, err
	}
	c := &Cron{Text: strings.ToLower(strings.Join(fields, " ")), Zone: location}
	c.schedule, err = cron.ParseStandard("TZ=UTC " + normalizeSundays(c.Text))
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), ": strconv.")
		return nil, newCronError(expression, strings.Replace(cause, "failed to parse int from", "no such number or three-letter name:", 1))
	}
	if spec, ok := c.schedule.(*cron.SpecSchedule); ok {
		const allHours = 1<<24 - 1
		c.matchesEveryHour = spec.Hour&allHours == allHours
	} else {
		interval, _ := time.ParseDuration(fields[len(fields)-1])
		if interval < time.Second || interval%time.Second != 0 {
			return nil, newCronError(expression, "the interval must be one or more whole seconds")
		}
	}
	if c.Next(time.Now()).IsZero() {
		return nil, newCronError(expression, "there is no such day")
	}
	return c, nil
}

func newCronError(expression, cause string) error {
	return exitcode.Usage.Errorf("cron %q: %s", textutil.FormatOneLine(expression, 80), cause).
		Hintf("write minute, hour, day, month and weekday, as in '30 6 * * mon-fri'; or @hourly, @daily, @weekly, @monthly or '@every 90m'")
}

var weekdayNames = strings.Fields("0 1 2 3 4 5 6 sun mon tue wed thu fri sat")

// normalizeSundays rewrites the weekdays that cron(8) accepts and the library does not: 7, and ranges that end on Sunday.
func normalizeSundays(expression string) string {
	fields := strings.Fields(expression)
	if len(fields) != 5 {
		return expression
	}
	items := strings.Split(fields[4], ",")
	for i, item := range items {
		items[i] = normalizeWeekdayRange(item)
	}
	fields[4] = strings.Join(items, ",")
	return strings.Join(fields, " ")
}

// normalizeWeekdayRange rewrites one item, FROM[-TO][/STEP], of the weekday field.
func normalizeWeekdayRange(item string) string {
	dayRange, stepText, hasStep := strings.Cut(item, "/")
	step, err := strconv.Atoi(stepText)
	if !hasStep {
		step = 1
	} else if err != nil || step < 1 {
		return item
	}
	from, to, _ := strings.Cut(dayRange, "-")
	if from == "7" && (to == "" || to == "7") {
		return "0"
	}
	firstDay := slices.Index(weekdayNames, from) % 7
	endsOnSunday := to == "7" || to == "sun" && from != "sun"
	if firstDay < 0 || !endsOnSunday {
		return item
	}
	normalized := fmt.Sprintf("%d-6/%d", firstDay, step)
	if (7-firstDay)%step == 0 {
		normalized += ",0"
	}
	return normalized
}

// loadTimeZone never returns time.Local, which would differ between workers.
func loadTimeZone(name string) (*time.Location, error) {
	const hint = "name one such as Europe/Berlin or UTC with --timezone, or timezone: in a file"
	if name == "" || strings.EqualFold(name, "local") {
		name = findLocalZoneName()
	}
	if name == "" {
		return nil, exitcode.Usage.Errorf("this machine's time zone has no name").Hintf(hint)
	}
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, exitcode.Usage.Errorf("unknown time zone %q", textutil.FormatOneLine(name, 80)).Hintf(hint)
	}
	return zone, nil
}

// findLocalZoneName returns the IANA name of this host's time zone, or "" if it cannot be determined.
func findLocalZoneName() string {
	name, isSet := os.LookupEnv("TZ")
	if !isSet {
		name = "/etc/localtime"
	}
	name = strings.TrimPrefix(name, ":")
	if !strings.HasPrefix(name, "/") {
		return cmp.Or(name, "UTC")
	}
	target, _ := os.Readlink(name)
	if _, zone, found := strings.Cut(cmp.Or(target, name), "zoneinfo/"); found {
		return zone
	}
	if zone, _ := time.Now().Zone(); zone == "UTC" {
		return zone
	}
	return ""
}

// Next returns the first firing time that is later than after, or the zero time if there is none.
func (c *Cron) Next(after time.Time) time.Time {
	if interval, ok := c.schedule.(cron.ConstantDelaySchedule); ok {
		return interval.Next(after)
	}
	// Each iteration examines the period that contains instant, in which the UTC offset is constant.
	instant := after
	for {
		start, end := instant.In(c.Zone).ZoneBounds()
		if !end.IsZero() && !end.After(instant) { // ZoneBounds returns this on the last day of a leap year
			end = instant.Add(time.Hour)
		}
		offset := c.getOffset(instant)
		wallTime := after.UTC().Add(offset)
		if !c.matchesEveryHour && !start.IsZero() {
			// Skip the wall-clock times that already occurred in the previous period.
			previousOffset := c.getOffset(start.Add(-time.Nanosecond))
			if latestWallTime := start.UTC().Add(previousOffset - time.Nanosecond); latestWallTime.After(wallTime) {
				wallTime = latestWallTime
			}
		}
		wallTime = c.schedule.Next(wallTime)
		if wallTime.IsZero() {
			return time.Time{}
		}
		if next := wallTime.Add(-offset); end.IsZero() || next.Before(end) {
			return next
		}
		if !c.matchesEveryHour && wallTime.Add(-c.getOffset(end)).Before(end) { // the offset change skips wallTime
			return end
		}
		instant = end
		after = end.Add(-time.Nanosecond)
	}
}

// getOffset returns the UTC offset of c.Zone at instant.
func (c *Cron) getOffset(instant time.Time) time.Duration {
	_, seconds := instant.In(c.Zone).Zone()
	return time.Duration(seconds) * time.Second
}
