package output

import (
	"cmp"
	"time"

	"convoy/lib/store"
)

// PrintSchedules prints schedules. The table shows each next time in the schedule's own time zone.
func PrintSchedules(format Format, schedules []*store.Schedule) error {
	return PrintList(format, schedules, "SCHEDULE CRON ZONE NEXT LAST STATE PROMPT", formatScheduleRow, "LAST")
}

func formatScheduleRow(schedule *store.Schedule) []string {
	nextTime := ""
	if zone, err := time.LoadLocation(schedule.Timezone); err == nil && schedule.NextAt != 0 {
		nextTime = schedule.NextAt.Time().In(zone).Format("Mon 2006-01-02 15:04")
	}
	return []string{
		schedule.Schedule,
		schedule.Cron,
		schedule.Timezone,
		nextTime,
		schedule.Thread,
		cmp.Or(schedule.Outcome, schedule.State),
		schedule.Prompt,
	}
}
