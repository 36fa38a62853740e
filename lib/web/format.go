package web

// This file formats values as plain text for the templates, which escape it.

import (
	"cmp"
	"strings"
	"time"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/lib/transcript"
)

func formatLine(text string) string { return textutil.FormatOneLine(text, 300) }

// shortenID returns the end of id, because IDs that were created at similar times start alike.
func shortenID(id string) string { return textutil.TailUTF8(id, 8) }

func formatDuration(milliseconds int64) string {
	return transcript.FormatDuration(record.DurationFromMs(milliseconds))
}

// formatTime returns the time of day of t, with the date unless that is today. It returns "" if t is 0.
func formatTime(t record.Time) string {
	if t == 0 {
		return ""
	}
	if t.Time().Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Time().Format("15:04")
	}
	return t.Time().Format("Jan 2 15:04")
}

// formatAge returns the time since t. It is coarse, so that an idle page rarely needs a live update.
func formatAge(t record.Time) string {
	age := time.Since(t.Time())
	switch {
	case age < time.Minute:
		return "now"
	case age < time.Hour:
		return strings.TrimSuffix(age.Truncate(time.Minute).String(), "0s") + " ago"
	case age < 24*time.Hour:
		return strings.TrimSuffix(age.Truncate(time.Hour).String(), "0m0s") + " ago"
	}
	return t.Time().Format("Jan 2")
}

// formatReason returns thread.Why without its convoy-answer command, because a page has buttons for answering.
func formatReason(thread *store.Thread) string {
	if index := strings.LastIndex(thread.Why, "; convoy-answer "); thread.Asking && index >= 0 {
		return thread.Why[:index]
	}
	return thread.Why
}

// getDisplayState returns the state that the dashboard shows for thread. It also selects the CSS class "is-STATE".
func getDisplayState(thread *store.Thread) string {
	switch {
	case thread.Asking:
		return "asking"
	case thread.State == record.StateClaimed || thread.State == record.StateStreaming:
		return "running"
	case thread.State == record.StatePending:
		return "queued"
	case thread.State == record.StateIdle:
		return cmp.Or(thread.Outcome, thread.State)
	}
	return thread.State
}

// A diffLine is a line of a unified diff, with its CSS class.
type diffLine struct{ Class, Text string }

func splitDiff(diff string) []diffLine {
	var lines []diffLine
	for line := range strings.Lines(textutil.StripControlCharacters(diff)) {
		class := ""
		switch {
		case strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "@@"):
			class = "dim"
		case line[0] == '+':
			class = "added"
		case line[0] == '-':
			class = "removed"
		}
		lines = append(lines, diffLine{Class: class, Text: line})
	}
	return lines
}

// maxJSONBrackets limits the opening brackets in JSON that is indented. Each can indent all
// following lines, so the output could otherwise be quadratic in the length of the input.
const maxJSONBrackets = 200

// indentJSON returns text without control characters, and indented if it is JSON.
func indentJSON(text string) string {
	if strings.Count(text, "[")+strings.Count(text, "{") <= maxJSONBrackets {
		if indented, err := record.IndentJSON([]byte(text)); err == nil {
			text = string(indented)
		}
	}
	return textutil.StripControlCharacters(text)
}

// truncateStart returns at most the last maxBytes of text. If a line starts in the first half of those, so does the result.
func truncateStart(text string, maxBytes int) string {
	suffix := textutil.TailUTF8(text, maxBytes)
	if len(suffix) == len(text) {
		return text
	}
	if index := strings.IndexByte(suffix, '\n'); index >= 0 && index < maxBytes/2 {
		return suffix[index+1:]
	}
	return suffix
}

// applyCarriageReturns keeps only the last version of each line of output that was overwritten
// after a carriage return, such as a progress bar. It also removes control characters.
func applyCarriageReturns(output string) string {
	var out strings.Builder
	for line := range strings.Lines(output) {
		content := strings.TrimRight(line, "\r\n")
		out.WriteString(content[strings.LastIndexByte(content, '\r')+1:])
		out.WriteString(line[len(content):])
	}
	return textutil.StripControlCharacters(out.String())
}
