package convoy

import (
	"fmt"
	"slices"
	"strings"
)

// everydayVerbs are listed first, in the order of a typical workflow.
var everydayVerbs = []string{"run", "import", "send", "work", "ls", "tail", "answer", "report", "diff", "merge"}

// formatUsage returns the help text. It omits the verbs that are not in installedVerbs, and empty groups.
func formatUsage(installedVerbs []string) string {
	everydayLines := make([]string, len(everydayVerbs))
	var otherSections string
	for _, group := range verbGroups {
		var lines []string
		for _, verb := range group.verbs {
			if !slices.Contains(installedVerbs, verb.name) {
				continue
			}
			line := fmt.Sprintf("  %-14s%s\n", verb.name, verb.description)
			if index := slices.Index(everydayVerbs, verb.name); index >= 0 {
				everydayLines[index] = line
			} else {
				lines = append(lines, line)
			}
		}
		otherSections += formatSection(group.title, lines)
	}
	return "Usage: convoy VERB [ARG...]\n\nRun coding agents unattended from a durable queue, and record everything that they do.\n" +
		formatSection("Everyday verbs", everydayLines) + otherSections +
		"\nconvoy help VERB shows a verb's flags, and man 7 convoy how they fit together.\n"
}

// formatSection returns lines under title, or "" if they are all empty.
func formatSection(title string, lines []string) string {
	body := strings.Join(lines, "")
	if body == "" {
		return ""
	}
	return "\n" + title + ":\n" + body
}
