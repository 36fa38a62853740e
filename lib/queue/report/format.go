package report

// This file writes a report in each format. Write errors are returned by Flush.

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"

	"convoy/lib/cli"
	"convoy/lib/cli/output"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
	"convoy/lib/transcript"
)

const (
	pageWidth          = cli.DefaultTerminalWidth
	maxTextBytes       = 1000 // of a request or a reason
	maxAnswerLineCount = 2    // in the text format
	maxListedNameCount = 5    // threads of an action, and protected files in the text format
)

// WriteJSON writes one record for each action and thread, and one for the totals.
func (r *Report) WriteJSON(w io.Writer) error {
	writer := record.NewWriter(w)
	for _, action := range r.Actions {
		writer.Write(action)
	}
	for _, thread := range r.Threads {
		writer.Write(thread)
	}
	writer.Write(&r.Totals)
	return writer.Flush()
}

// WriteText writes the report as plain text of at most 80 columns. Only a command's word that is longer exceeds that.
func (r *Report) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	writeWrapped := func(firstIndent, indent, text string) {
		for i, line := range cli.WrapText(textutil.FormatOneLine(text, maxTextBytes), pageWidth-len(indent)) {
			if i > 0 {
				firstIndent = indent
			}
			fmt.Fprintln(out, firstIndent+line)
		}
	}
	if len(r.Actions) > 0 {
		fmt.Fprintln(out, "NEEDS YOU")
		for _, action := range r.Actions {
			writeWrapped("", "  ", action.formatSubject(formatPlainName)+": "+action.Why)
			fmt.Fprintln(out, action.formatCommands("    "))
		}
		fmt.Fprintln(out)
	}
	if len(r.Threads) > 0 {
		fmt.Fprintln(out, "THREADS")
		for _, thread := range r.Threads {
			writeWrapped("", "  ", thread.Thread+": "+thread.formatFacts(formatPlainName))
			if !thread.hasAction {
				writeWrapped("  ", "  ", thread.Why)
			}
			if len(thread.Protected) > 0 {
				writeWrapped("  ", "    ", "protected: "+formatNames(thread.Protected, maxListedNameCount, formatPlainName))
			}
			for _, line := range thread.wrapAnswer(pageWidth-len("  > "), maxAnswerLineCount) {
				fmt.Fprintln(out, "  > "+line)
			}
		}
		fmt.Fprintln(out)
	}
	writeWrapped("", "  ", r.Totals.formatSummary())
	return out.Flush()
}

// WriteMarkdown writes the report as the text of a pull request, and so does not suggest merging. Whatever
// a user or an agent wrote is code, in which nothing is markup, mentions a user or closes an issue.
func (r *Report) WriteMarkdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	writeBlock := func(text string) {
		if text != "" {
			fmt.Fprint(out, text, "\n\n")
		}
	}
	writeCodeBlock := func(lines []string) { writeBlock(transcript.FormatCodeBlock("text", strings.Join(lines, "\n"))) }
	heading := "## Needs you"
	for _, action := range r.Actions {
		if action.Type != policy.ActionMerge {
			writeBlock(heading)
			heading = ""
			writeBlock(action.formatSubject(transcript.FormatCodeSpan) + ": " + transcript.FormatCodeSpan(action.Why))
			writeBlock(transcript.FormatCodeBlock("sh", action.formatCommands("")))
		}
	}
	for _, thread := range r.Threads {
		writeBlock("## " + transcript.FormatCodeSpan(thread.Thread))
		var items []string
		for _, item := range [][2]string{
			{"Task", transcript.FormatCodeSpan(thread.Title)},
			{"Result", thread.formatFacts(transcript.FormatCodeSpan)},
			{"Why", transcript.FormatCodeSpan(thread.Why)},
			{"Protected files", formatNames(thread.Protected, 10*maxListedNameCount, transcript.FormatCodeSpan)},
		} {
			if item[1] != "" {
				items = append(items, "- **"+item[0]+":** "+item[1])
			}
		}
		writeBlock(strings.Join(items, "\n"))
		writeCodeBlock(thread.wrapAnswer(pageWidth, maxTextBytes))
	}
	fmt.Fprintln(out, "**Total:**", strings.ReplaceAll(r.Totals.formatSummary(), "<", "&lt;"))
	return out.Flush()
}

func formatPlainName(name string) string { return name }

// formatNames lists the first limit names, and counts the others.
func formatNames(names []string, limit int, formatName func(string) string) string {
	var formatted []string
	for _, name := range names[:min(len(names), limit)] {
		formatted = append(formatted, formatName(name))
	}
	text := strings.Join(formatted, ", ")
	if len(names) > limit {
		text += fmt.Sprintf(" and %d more", len(names)-limit)
	}
	return text
}

func (a *Action) formatSubject(formatName func(string) string) string {
	subject := formatNames(a.Threads, maxListedNameCount, formatName)
	if a.Since != 0 {
		subject += " has asked since " + output.FormatClockTime(a.Since)
	}
	return subject
}

// formatCommands returns a line for each command. A long command continues after a backslash, so it can still be pasted.
func (a *Action) formatCommands(indent string) string {
	var lines []string
	for _, words := range a.commandWords {
		line := indent + words[0]
		for _, word := range words[1:] {
			word = textutil.EscapeControlCharacters(word)
			if runewidth.StringWidth(line+" "+word+` \`) > pageWidth {
				lines = append(lines, line+` \`)
				line = indent + " "
			}
			line += " " + word
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// formatFacts returns the thread's result, changes, verdicts and cost.
func (t *Thread) formatFacts(formatName func(string) string) string {
	facts := []string{t.Result, output.FormatChanges(t.Changes)}
	if t.Result == output.StateMerged {
		facts[0] += " into " + formatName(t.MergedInto)
	}
	baseCheck := t.BaseCheck
	if baseCheck == record.Failed && (t.Result == record.Succeeded || t.Result == output.StateMerged) {
		baseCheck += " but accepted"
	}
	for _, verdict := range [][2]string{{"check", t.Check}, {"base-check", baseCheck}, {"review", t.Review}} {
		if verdict[1] != "" {
			facts = append(facts, verdict[0]+" "+verdict[1])
		}
	}
	return textutil.JoinNonEmpty(", ", append(facts, transcript.FormatUsageCost(t.Usage))...)
}

// wrapAnswer returns the first maxLineCount lines of the answer. It returns none if the answer is also the reason of a failure.
func (t *Thread) wrapAnswer(width, maxLineCount int) []string {
	if t.Answer == t.Why {
		return nil
	}
	lines := cli.WrapText(textutil.FormatOneLine(t.Answer, maxTextBytes), width)
	if len(lines) > maxLineCount {
		lines = lines[:maxLineCount]
		lines[maxLineCount-1] = runewidth.Truncate(lines[maxLineCount-1]+"…", width, "…")
	}
	return lines
}

func (t *Totals) formatSummary() string {
	if t.ThreadCount == 0 {
		return "no threads"
	}
	changes := ""
	if t.Changes.Files > 0 {
		changes = output.FormatChanges(&t.Changes)
	}
	counts := textutil.FormatCount(t.ThreadCount, "thread") + ": " + output.FormatStateCounts(t.Results)
	return textutil.JoinNonEmpty("; ", counts, changes, output.FormatUsage(t.Usage))
}
