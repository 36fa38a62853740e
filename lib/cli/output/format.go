package output

// This file formats single values for tables and status lines.

import (
	"cmp"
	"strconv"
	"time"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
	"convoy/lib/transcript"
)

// maxLineLength is the length at which a one-line summary is truncated.
const maxLineLength = 500

// FormatAge returns the time since t in one unit, such as "5m". It returns "" if t is 0.
func FormatAge(t record.Time) string {
	if t == 0 {
		return ""
	}
	age := max(time.Since(t.Time()), 0)
	switch {
	case age < time.Minute:
		return strconv.Itoa(int(age.Seconds())) + "s"
	case age < time.Hour:
		return strconv.Itoa(int(age.Minutes())) + "m"
	case age < 48*time.Hour:
		return strconv.Itoa(int(age.Hours())) + "h"
	}
	return strconv.Itoa(int(age.Hours()/24)) + "d"
}

// FormatClockTime returns t in the local zone, with its date unless that is today.
func FormatClockTime(t record.Time) string {
	if t.Time().Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Time().Format("15:04")
	}
	return t.Time().Format("2006-01-02 15:04")
}

// FormatNumber returns n in decimal, or "" if n is 0.
func FormatNumber(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// FormatUsage returns the token count and the cost, or "" if no tokens were used.
func FormatUsage(usage record.Usage) string {
	if usage.TotalTokens() == 0 {
		return ""
	}
	return textutil.JoinNonEmpty(", ", transcript.FormatTokens(usage.TotalTokens())+" tokens", transcript.FormatUsageCost(usage))
}

// FormatRunEnd returns one line with a run's thread, outcome, duration, usage and error.
func FormatRunEnd(end *record.RunEnd) string {
	var usage, errorMessage string
	if end.Usage != nil {
		usage = FormatUsage(*end.Usage)
	}
	if end.Error != nil {
		errorMessage = end.Error.Message
	}
	duration := transcript.FormatDuration(record.DurationFromMs(end.DurationMs))
	details := textutil.JoinNonEmpty(", ", formatOutcome(end), end.DescribeEmptyBranch(), duration, usage)
	return textutil.FormatOneLine(textutil.JoinNonEmpty(": ", end.Thread, details, errorMessage), maxLineLength)
}

// formatOutcome never says "succeeded" about work whose check has not passed yet.
func formatOutcome(end *record.RunEnd) string {
	isCheck := policy.IsCheck(end.GetPhase())
	switch {
	case end.GetPhase() == record.PhaseCheck && end.Outcome == record.Succeeded && len(end.UnacceptedFiles) > 0:
		return "check passed, base-check follows"
	case end.GetPhase() == record.PhaseMerge && end.Outcome == record.Succeeded:
		return "merge finished"
	case isCheck && end.Outcome == record.Succeeded && end.Unreviewed:
		return string(end.GetPhase()) + " passed, review follows"
	case policy.IsReview(end.GetPhase()):
		return "review " + cmp.Or(end.Verdict, end.Outcome)
	case isCheck && end.Outcome == record.Succeeded:
		return string(end.GetPhase()) + " passed"
	case isCheck:
		return string(end.GetPhase()) + " " + end.Outcome
	case end.Unchecked && end.Outcome == record.Succeeded:
		return "to be checked"
	}
	return end.Outcome
}
