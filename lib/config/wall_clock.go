package config

import "time"

// listInstants returns the instants at which the clocks of location show wallClock, whose own zone is
// UTC. A time that a change of offset repeats has two, in ascending order. For a time that it skips,
// the result is the instant of the change.
func listInstants(wallClock time.Time, location *time.Location) []time.Time {
	getOffset := func(instant time.Time) time.Duration {
		_, seconds := instant.In(location).Zone()
		return time.Duration(seconds) * time.Second
	}
	offsetBefore := getOffset(wallClock.AddDate(0, 0, -1))
	offsets := []time.Duration{offsetBefore}
	if offsetAfter := getOffset(wallClock.AddDate(0, 0, 1)); offsetAfter != offsetBefore {
		offsets = append(offsets, offsetAfter)
	}
	var instants []time.Time
	for _, offset := range offsets {
		if instant := wallClock.Add(-offset); getOffset(instant) == offset {
			instants = append(instants, instant.In(location))
		}
	}
	if len(instants) > 0 {
		return instants
	}
	change, _ := wallClock.Add(-offsetBefore).In(location).ZoneBounds()
	return []time.Time{change}
}

// resolveLocalDate returns the first instant at which the clocks of now's location show wallClock.
// If a future time is expected and only its repetition is still to come, it returns that.
func resolveLocalDate(wallClock, now time.Time, direction int) time.Time {
	instants := listInstants(wallClock, now.Location())
	last := instants[len(instants)-1]
	if direction == directionFuture && instants[0].Before(now) && last.After(now) {
		return last
	}
	return instants[0]
}
