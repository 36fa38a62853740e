package transcript

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// FormatTokens formats a count as 950, 12.3k or 1.2M, and zero as "".
func FormatTokens(n int64) string {
	switch {
	case n <= 0:
		return ""
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// FormatCost formats US dollars as $1.23 or $0.0042, and zero as "".
func FormatCost(usd float64) string {
	switch {
	case usd <= 0:
		return ""
	case usd < 0.0001:
		return "<$0.0001"
	case usd < 0.01:
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// FormatDuration formats a duration as 120ms, 4.2s, 42s, 3m05s, 2h10m or 3d04h, and zero as "".
func FormatDuration(d time.Duration) string {
	s := int64(d / time.Second)
	switch {
	case d <= 0:
		return ""
	case s < 1:
		return fmt.Sprintf("%dms", max(1, d.Milliseconds()))
	case s < 10:
		return fmt.Sprintf("%d.%ds", s, d.Milliseconds()%1000/100)
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	}
	return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
}

// wrapNonEmpty returns s between prefix and suffix, or "" if s is empty.
func wrapNonEmpty(prefix, s, suffix string) string {
	if s == "" {
		return ""
	}
	return prefix + s + suffix
}

// FormatTotals returns the run's duration, token count and cost.
func (m *Message) FormatTotals() string {
	usage := cmp.Or(m.Usage, &record.Usage{})
	return textutil.JoinNonEmpty(" · ",
		FormatDuration(record.DurationFromMs(m.DurationMs)),
		wrapNonEmpty("", FormatTokens(usage.TotalTokens()), " tokens"),
		FormatUsageCost(*usage))
}

// FormatFailure returns the reason that the run failed or was cancelled.
func (m *Message) FormatFailure() string {
	if m.Outcome == record.Suspended {
		return ""
	}
	if m.Error == nil {
		return m.Why
	}
	text := m.Error.Message
	if m.Error.RetryAt != 0 {
		text += " (until " + formatTimestamp(m.Error.RetryAt) + ")"
	}
	return text
}

func formatTimestamp(t record.Time) string { return t.Time().Format("Jan 2 15:04") }

// FormatToolCall returns the tool name and the target of p. Paths inside m.Cwd are made relative.
func (m *Message) FormatToolCall(p *Part) (name, target string) {
	target = cmp.Or(strings.Join(p.Targets, " "), p.Target)
	if m.Cwd != "" && p.Action != record.ActionCommand {
		target = strings.ReplaceAll(" "+target, " "+strings.TrimSuffix(m.Cwd, "/")+"/", " ")[1:]
	}
	if target == p.ToolName {
		target = ""
	}
	if target == "" && p.InputJSON != "{}" {
		target = p.InputJSON
	}
	return cmp.Or(p.ToolName, p.Action, "tool"), target
}

// FormatResult returns a one-line summary of a tool call's result.
func (p *Part) FormatResult() string {
	if p.State != StateDone {
		return cmp.Or(textutil.FormatOneLine(p.ErrorText, 300), p.State)
	}
	if p.Diff != "" {
		count := func(sign string) int {
			diff := "\n" + p.Diff
			return strings.Count(diff, "\n"+sign) - strings.Count(diff, "\n"+sign+sign+sign+" ")
		}
		return fmt.Sprintf("+%d -%d", count("+"), count("-"))
	}
	output := strings.TrimSpace(p.OutputJSON)
	first, _, isMultiline := strings.Cut(output, "\n")
	lines := fmt.Sprintf("%d lines", strings.Count(output, "\n")+1)
	switch {
	case output == "" || p.Action == record.ActionEdit:
		return "done"
	case !isMultiline && p.Action == record.ActionRead:
		return "1 line"
	case !isMultiline:
		return textutil.FormatOneLine(first, 300)
	case p.Action == record.ActionRead || p.Action == record.ActionSearch:
		return lines
	}
	return textutil.JoinNonEmpty(": ", lines, textutil.FormatOneLine(first, 300))
}

// formatVerdict returns the decision of v and who made it.
func formatVerdict(v record.Verdict) string {
	decision := "denied"
	switch {
	case v.IsAllowed() && len(v.Answers) > 0:
		return "answered: " + strings.Join(v.Answers, "; ")
	case v.Decision == record.DecisionAlways:
		decision = "always allowed"
	case v.IsAllowed():
		decision = "allowed"
	}
	switch v.By {
	case record.ByUser:
		return decision + " by a user"
	case record.ByRule:
		return textutil.JoinNonEmpty(" ", decision, "by rule", v.Rule)
	case record.ByMode:
		return decision + " by the mode"
	case record.ByTimeout:
		return decision + ": no answer before the timeout"
	case record.ByNobody:
		return decision + ": no user could be asked"
	case record.ByRunEnd:
		return "withdrawn"
	}
	return decision
}

// FormatDecision returns the decision on a request, who made it, and the reason.
func (p *Part) FormatDecision() string {
	return textutil.JoinNonEmpty(": ", formatVerdict(p.Verdict), p.Reason)
}

// FormatRequest returns what the approval part p requests, on one or more lines.
func (m *Message) FormatRequest(p *Part) string {
	if p.Ask == record.RequestChanges || p.Ask == record.RequestPlan && p.Durable { // the text is complete
		return p.Text
	}
	if p.Ask == record.RequestPlan {
		return textutil.JoinNonEmpty("\n", "approve this plan", p.Text)
	}
	var lines []string
	for _, q := range p.Questions {
		lines = append(lines, q.Question+wrapNonEmpty(" [", strings.Join(q.Options, " | "), "]"))
	}
	name, target := m.FormatToolCall(p)
	return cmp.Or(strings.Join(lines, "\n"), textutil.JoinNonEmpty(" ", name, target))
}

// formatAnswerCommand returns the command line that answers an open request.
func (p *Part) formatAnswerCommand() string {
	arguments := "allow|always|deny"
	switch p.Ask {
	case record.RequestQuestion:
		arguments = strings.TrimSpace(strings.Repeat("TEXT ", max(1, len(p.Questions))))
	case record.RequestPlan, record.RequestChanges:
		arguments = "allow|deny"
	}
	return "convoy-answer " + p.ApprovalID + " " + arguments
}

// FormatDenial returns the tool call that d denied, and who denied it.
func (m *Message) FormatDenial(d record.Denial) string {
	name, target := m.FormatToolCall(&Part{ToolName: d.ToolName, Action: d.Action, Target: d.Target})
	decision := formatVerdict(record.Verdict{Decision: record.DecisionDeny, By: d.By})
	return textutil.JoinNonEmpty(" ", name, textutil.FormatOneLine(target, 300)) + " (" + decision + ")"
}
