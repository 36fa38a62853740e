package policy

// This file defines the status line, with which an agent reports a status in its final answer.

import (
	"cmp"
	"regexp"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// BlockedInstructions is the paragraph of the system prompt that lets an agent give up.
const BlockedInstructions = "If you cannot finish the task as it was specified, do not fake a result, and do not weaken or skip " +
	"tests or checks. Stopping is acceptable: say what you did and what is left, and make the last line of your answer " +
	`"CONVOY_BLOCKED: REASON", with the reason on that line. Do not write that line if the task is done.`

// A Status is the keyword of a status line.
type Status string

// The statuses. Only a reviewer's answer can approve or reject.
const (
	StatusBlocked  Status = "CONVOY_BLOCKED"
	StatusApproved Status = "CONVOY_APPROVED"
	StatusRejected Status = "CONVOY_REJECTED"
)

// maxBlockedReasonLength limits the reason in the failure of a blocked run.
const maxBlockedReasonLength = 2000

// emphasisMarkers are the Markdown characters that may surround a status line or a part of it.
const emphasisMarkers = "*_`"

// ParseStatusLine returns the status and the reason in the last non-blank line of answer, without
// the Markdown emphasis around them. The status is "" if that line is not a status line. The reason
// may be empty, and StatusApproved accepts none.
func ParseStatusLine(answer string) (status Status, reason string) {
	answer = strings.TrimSpace(answer)
	line := strings.TrimSpace(answer[strings.LastIndexByte(answer, '\n')+1:])
	if !strings.Contains(line, "CONVOY_") {
		return "", ""
	}
	// The groups are the opening markers, the keyword, the markers around the colon, and the reason.
	const markers = "([" + emphasisMarkers + "]*)"
	pattern := regexp.MustCompile(`^` + markers + `(CONVOY_(?:BLOCKED|APPROVED|REJECTED))` + markers + `(?::` + markers + `(.*))?$`)
	groups := pattern.FindStringSubmatch(line)
	if groups == nil {
		return "", ""
	}
	status, reason = Status(groups[2]), strings.TrimSpace(groups[5])
	if unclosedCount := len(groups[1]) - len(groups[3]) - len(groups[4]); unclosedCount > 0 {
		reason = reason[:max(len(reason)-unclosedCount, len(strings.TrimRight(reason, emphasisMarkers)))]
	}
	if status == StatusApproved && reason != "" {
		return "", ""
	}
	return status, strings.TrimSpace(reason)
}

// CanReportBlocked reports whether the run that start describes may give up with StatusBlocked.
// The output of a script or a check has no status line.
func CanReportBlocked(start *record.RunStart) bool {
	return !start.Script && IsAgent(start.GetPhase())
}

// FindBlockedFailure returns the failure of a run whose final answer reports StatusBlocked, or nil.
func FindBlockedFailure(start *record.RunStart, answer string) *record.Failure {
	if !CanReportBlocked(start) {
		return nil
	}
	status, reason := ParseStatusLine(answer)
	if status != StatusBlocked {
		return nil
	}
	message := cmp.Or(textutil.FormatOneLine(reason, maxBlockedReasonLength), "the agent gave no reason")
	return &record.Failure{Class: record.ClassPermanent, Code: record.CodeBlocked, Message: message}
}
