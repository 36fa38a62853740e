package backlog

// This file maps the names and values that trackers use, in columns, JSON keys and front matter.

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The normalized names of each field. If a task has several, the first that is not empty applies.
var (
	idNames       = []string{"issuekey", "identifier", "number", "id", "key", "taskid", "issueid", "ticketid", "storyid", "workitemkey", "ticket", "no", "nr", "#"}
	titleNames    = []string{"title", "summary", "taskname", "tasktitle", "issuetitle", "subject", "task", "name", "cardname", "todo", "story", "issue", "item"}
	priorityNames = []string{"priority", "prio"}
	statusNames   = []string{"status", "state", "statuscategory", "resolution"}
)

// The normalized names of the fields of which every one applies.
var (
	bodyNames       = []string{"description", "taskdescription", "carddescription", "desc", "body", "prompt", "content", "text"}
	completionNames = []string{"done", "completed", "complete", "finished", "closed", "checked", "passes", "completedat", "canceled", "cancelled"}
	dependencyNames = []string{
		"dependson", "dependencies", "dependency", "depends", "deps", "needs", "requires", "prerequisites", "predecessors",
		"blockedby", "isblockedby", "blockedbydependencies", "inwardissuelinkblocks", "outwardissuelinkdependson",
	}
	dependentNames = []string{"blocks", "outwardissuelinkblocks"}
)

// sections lists the fields that follow the body in a prompt, under a label.
var sections = []struct{ name, label string }{
	{"details", "Details"},
	{"design", "Design"},
	{"steps", "Steps"},
	{"acceptancecriteria", "Acceptance criteria"},
	{"customfieldacceptancecriteria", "Acceptance criteria"},
	{"teststrategy", "Test strategy"},
	{"subtasks", "Subtasks"},
	{"notes", "Notes"},
	{"note", "Notes"},
	{"comments", "Comments"},
	{"comment", "Comments"},
}

// fields has the values of one task by normalized name. A value is a string, a []any or a fields.
type fields map[string][]any

// normalizeName keeps only the letters and digits of name, in lower case.
func normalizeName(name string) string {
	if strings.TrimSpace(name) == "#" {
		return "#"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func isTextName(name string) bool {
	return slices.Contains(titleNames, name) || slices.Contains(bodyNames, name)
}

func isKnownName(name string) bool {
	for _, section := range sections {
		if section.name == name {
			return true
		}
	}
	return slices.Contains(slices.Concat(idNames, titleNames, priorityNames, statusNames, bodyNames, completionNames, dependencyNames, dependentNames), name)
}

// addValue adds value, or each element if it is a list. It ignores nil and blank strings.
func (f fields) addValue(name string, value any) {
	switch value := value.(type) {
	case nil:
	case []any:
		for _, element := range value {
			f.addValue(name, element)
		}
	case string:
		if strings.TrimSpace(value) != "" {
			f[name] = append(f[name], value)
		}
	default:
		f[name] = append(f[name], value)
	}
}

// getText returns the first value of the first of names that has one. For an object, that is its name.
func (f fields) getText(names ...string) string {
	for _, name := range names {
		for _, value := range f[name] {
			if object, isObject := value.(fields); isObject {
				value = object.getText("name")
			}
			if text, _ := value.(string); text != "" {
				return strings.TrimSpace(text)
			}
		}
	}
	return ""
}

// A taskState says whether a task is to be queued.
type taskState uint8

const (
	stateOpen     taskState = iota
	stateDeferred           // not queued, and neither are its dependents
	stateFinished           // not queued, and met as a prerequisite
)

// parseStatus returns stateOpen and false for a status that it does not know.
func parseStatus(status string) (state taskState, isKnown bool) {
	switch normalizeName(status) {
	case "done", "closed", "completed", "complete", "finished", "resolved", "fixed", "merged", "shipped", "released", "x",
		"cancelled", "canceled", "wontdo", "wontfix", "notplanned", "rejected", "duplicate", "archived", "removed", "tombstone":
		return stateFinished, true
	case "deferred", "onhold", "postponed", "draft", "pinned":
		return stateDeferred, true
	case "":
		return stateOpen, status == "" || status == "-"
	case "open", "opened", "reopened", "todo", "new", "pending", "ready", "backlog", "triage", "planned", "notstarted", "unstarted", "unresolved",
		"selectedfordevelopment", "started", "inprogress", "doing", "active", "wip", "blocked", "review", "inreview":
		return stateOpen, true
	}
	return stateOpen, false
}

// parseCompletion parses the value of a field such as Done or Completed: a boolean, a mark or a date.
func parseCompletion(value string) (state taskState, isKnown bool) {
	switch strings.ToLower(value) {
	case "true", "yes", "y", "1", "1.0", "100%", "[x]", "✓", "✔", "☑", "✅", "checked":
		return stateFinished, true
	case "false", "no", "n", "0", "0.0", "[ ]", "☐", "unchecked":
		return stateOpen, true
	}
	const minDateLength = len("1/1/27")
	if len(value) >= minDateLength && strings.ContainsAny(value, "123456789") && !strings.Contains(value, "%") {
		return stateFinished, true
	}
	return parseStatus(value)
}

// parsePriority converts a tracker's priority to Convoy's, in which the highest starts first and 0 is
// the default. In a tracker the lowest number is the most urgent, and P2 is the default.
func parsePriority(value string) (priority *int64, isKnown bool) {
	const defaultRank = 2
	number, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(value), "p"), " ")
	if rank, err := strconv.ParseInt(strings.TrimSuffix(number, ".0"), 10, 32); err == nil {
		return new(defaultRank - rank), true
	}
	switch normalizeName(value) {
	case "highest", "critical", "urgent", "blocker":
		return new(int64(2)), true
	case "high", "major":
		return new(int64(1)), true
	case "medium", "med", "normal":
		return new(int64(0)), true
	case "low", "minor":
		return new(int64(-1)), true
	case "lowest", "trivial":
		return new(int64(-2)), true
	case "nopriority":
		return nil, true
	}
	return nil, isPlaceholder(value)
}

// isPlaceholder reports whether value is one of the ways to write an empty cell.
func isPlaceholder(value string) bool {
	return slices.Contains([]string{"", "none", "na", "null", "nan"}, normalizeName(value))
}
