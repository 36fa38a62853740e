package backlog

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"convoy/lib/textutil"
)

// An idKind says where the id of a task comes from. Its value is part of the task's key.
type idKind uint8

const (
	idExplicit    idKind = 0
	idIssueNumber idKind = 1
	idTitle       idKind = 2 // the only kind that can repeat
	idFileName    idKind = 3
)

// A task is what remains in memory of one entry of a backlog.
type task struct {
	location
	scope         string // the Task Master tag or the Ralph branch in which id is unique
	id            string // normalized
	title         string // normalized
	heading       string // of the section of a checklist
	prompt        promptRange
	priority      *int64
	references    []reference
	prerequisites []*task // the unfinished tasks that it needs

	occurrence       int32 // the number of earlier tasks with the same id
	idKind           idKind
	state            taskState
	visit            visitState
	hasRepeatedTitle bool
	hasSubtasks      bool
	isArchived       bool // another task may have reused its id
}

// A reference names other tasks, as the backlog spells them.
type reference struct {
	text        string
	isDependent bool // the other tasks need this one
	isLink      bool // a tracker has validated it, so the other task exists even if it is not listed
}

// normalizeID returns the form in which ids and titles are compared.
func normalizeID(id string) string {
	id = strings.Join(strings.Fields(strings.ToLower(norm.NFC.String(id))), " ")
	// Spreadsheets drop leading zeros, and data frames add a fraction.
	number := strings.TrimSuffix(strings.TrimPrefix(id, "#"), ".0")
	if number != "" && strings.Trim(number, "0123456789") == "" {
		id = cmp.Or(strings.TrimLeft(number, "0"), "0")
	}
	return strings.Clone(id) // a substring would retain the whole input record
}

// addTask adds t, which is identified by the first line of prompt if it has no id.
func (b *Backlog) addTask(t *task, prompt string) (err error) {
	switch {
	case len(b.tasks) == maxTaskCount:
		return t.errorf("more than %d tasks", maxTaskCount).Hintf("split the backlog")
	case len(prompt) > maxTaskBytes:
		return t.errorf("the task is longer than %d MiB", maxTaskBytes>>20)
	case prompt == "" && t.state != stateFinished:
		return t.errorf("the task has no title or description").Hintf("with gh, use: --json number,title,body")
	}
	title, _, _ := strings.Cut(prompt, "\n")
	t.title = normalizeID(strings.Trim(title, "~")) // finished items are often struck through
	if t.id == "" {
		t.id = t.title
		t.idKind = idTitle
	}
	b.tasks = append(b.tasks, t)
	if t.state != stateFinished {
		t.prompt, err = b.prompts.addPrompt(prompt)
	}
	return err
}

// addFields sets the fields of t from values, and adds it.
func (b *Backlog) addFields(t *task, values fields) error {
	if id := values.getText(idNames...); id != "" {
		t.id = normalizeID(id)
		t.idKind = idExplicit
		if id == values.getText("number") {
			t.idKind = idIssueNumber
		}
	}
	t.hasSubtasks = len(values["subtasks"]) > 0
	state, unknownStatus := values.getState()
	t.state = max(t.state, state)
	if t.state != stateFinished {
		if unknownStatus != "" {
			b.warnOnce("status "+unknownStatus, t.location, "unknown status %s, so tasks that have it count as open", quoteValue(unknownStatus))
		}
		priority := values.getText(priorityNames...)
		var isKnown bool
		if t.priority, isKnown = parsePriority(priority); !isKnown {
			b.warnOnce("priority "+priority, t.location, "unknown priority %s is ignored; use high, medium, low or a number", quoteValue(priority))
		}
		t.references = values.listReferences()
	}
	return b.addTask(t, values.formatPrompt())
}

// getState returns the most final state that any field of f indicates, and a value that it does not know.
func (f fields) getState() (state taskState, unknownValue string) {
	applyFields := func(names []string, parse func(string) (taskState, bool)) {
		for _, name := range names {
			value := f.getText(name)
			fieldState, isKnown := parse(value)
			state = max(state, fieldState)
			if !isKnown {
				unknownValue = value
			}
		}
	}
	applyFields(statusNames, parseStatus)
	applyFields(completionNames, parseCompletion)
	return state, unknownValue
}

func (f fields) listReferences() (references []reference) {
	for _, name := range dependencyNames {
		references = appendReferences(references, f[name], false)
	}
	for _, name := range dependentNames {
		references = appendReferences(references, f[name], true)
	}
	return references
}

// appendReferences appends values, each of which is a text, a link of beads, or an issue or a list of issues of gh.
func appendReferences(references []reference, values []any, isDependent bool) []reference {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			references = append(references, reference{text: strings.Clone(value), isDependent: isDependent})
		case fields:
			references = appendReferences(references, value["nodes"], isDependent)
			linkType := normalizeName(value.getText("dependencytype", "type"))
			state, _ := value.getState()
			id := cmp.Or(value.getText("dependsonid"), value.getText(idNames...))
			if id != "" && state != stateFinished && slices.Contains([]string{"", "blocks", "waitsfor"}, linkType) {
				references = append(references, reference{text: id, isDependent: isDependent, isLink: value["dependsonid"] != nil})
			}
		}
	}
	return references
}

// formatPrompt returns the title, the body and the sections of f.
func (f fields) formatPrompt() string {
	prompt := f.getText(titleNames...)
	if summary := f.getText("summary"); summary != prompt {
		prompt = textutil.JoinNonEmpty("\n\n", prompt, summary)
	}
	for _, name := range bodyNames {
		prompt = textutil.JoinNonEmpty("\n\n", prompt, formatValues(f[name]))
	}
	for _, section := range sections {
		prompt = appendSection(prompt, section.label, formatValues(f[section.name]))
	}
	return textutil.NormalizeTextFile(prompt)
}

func appendSection(prompt, label, text string) string {
	if text == "" {
		return prompt
	}
	return textutil.JoinNonEmpty("\n\n", prompt, label+":\n"+text)
}

// formatValues returns a single string as it is, and anything else as a Markdown list.
func formatValues(values []any) string {
	var items []string
	for _, value := range values {
		text, isText := value.(string)
		if isText && len(values) == 1 {
			return trimBlankLines(text)
		}
		if object, isObject := value.(fields); isObject {
			text = object.formatPrompt()
			if state, _ := object.getState(); state == stateFinished {
				text = "[x] " + text
			}
		}
		items = append(items, "- "+strings.NewReplacer("\n\n", "\n\n  ", "\n", "\n  ").Replace(strings.TrimSpace(text)))
	}
	return strings.Join(items, "\n")
}

// trimBlankLines removes the white space around text, except the indentation of a code block at its start.
func trimBlankLines(text string) string {
	trimmed := strings.TrimSpace(text)
	start := strings.Index(text, trimmed)
	indentation := text[strings.LastIndexByte(text[:start], '\n')+1 : start]
	if indentation == "\t" || len(indentation) >= 4 && strings.Trim(indentation, " ") == "" && trimmed != "" {
		return indentation + trimmed
	}
	return trimmed
}
