package backlog

// This file resolves dependencies, and sorts the tasks topologically.

import (
	"path"
	"slices"
	"strings"
)

const maxCycleNames = 10 // in an error message

type scopedName struct{ scope, name string }

// A taskIndex finds tasks by the names that a dependency can use.
type taskIndex struct {
	tasks   []*task
	byID    map[scopedName]*task
	byAlias map[scopedName]*task // built on first use; the task is nil for an ambiguous alias
}

// indexTasks numbers the tasks that have the same title and no id, and fails for a duplicate id.
func indexTasks(tasks []*task) (*taskIndex, error) {
	index := &taskIndex{tasks: tasks, byID: map[scopedName]*task{}}
	lastByTitle := map[scopedName]*task{}
	for _, t := range tasks {
		name := scopedName{t.scope, t.id}
		if t.idKind == idTitle {
			if previous := lastByTitle[name]; previous != nil {
				previous.hasRepeatedTitle = true
				t.occurrence = previous.occurrence + 1
			}
			lastByTitle[name] = t
		} else if first := index.byID[name]; first == nil {
			index.byID[name] = t
		} else if !t.isArchived {
			return nil, t.errorf("duplicate id %s, which %s also has", quoteValue(t.id), first.location)
		}
	}
	return index, nil
}

// findTask returns the task in scope with this id, or else the only one with this title, file name or number.
func (x *taskIndex) findTask(scope, text string) *task {
	name := scopedName{scope, normalizeID(strings.TrimSuffix(strings.Trim(text, " \t\n\u00a0[]\"'"), ".md"))}
	if t := x.byID[name]; t != nil {
		return t
	}
	if x.byAlias == nil {
		x.indexAliases()
	}
	if t := x.byAlias[scopedName{scope, normalizeID(text)}]; t != nil {
		return t
	}
	parentID, subtaskID, _ := strings.Cut(name.name, ".")
	if parent := x.byID[scopedName{scope, parentID}]; parent != nil && parent.hasSubtasks && strings.Trim(subtaskID, "0123456789") == "" {
		return parent
	}
	return x.byAlias[name]
}

func (x *taskIndex) indexAliases() {
	x.byAlias = map[scopedName]*task{}
	for _, t := range x.tasks {
		aliases := []string{t.title}
		if t.idKind == idFileName {
			aliases = append(aliases, path.Base(t.id))
		} else if number, hasPrefix := strings.CutPrefix(t.id, "task-"); hasPrefix {
			aliases = append(aliases, normalizeID(number)) // Backlog.md accepts 7 for task-7
		}
		for _, alias := range aliases {
			name := scopedName{t.scope, alias}
			if other, exists := x.byAlias[name]; exists && other != t {
				x.byAlias[name] = nil
			} else if alias != "" {
				x.byAlias[name] = t
			}
		}
	}
}

// resolveNames returns the tasks that text lists, and the names in it that match no task.
// An id or a title can contain a separator, so text is split only if it matches nothing as a whole.
func (x *taskIndex) resolveNames(scope, text string) (found []*task, unknownNames []string) {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;|\n", r) })
	if len(parts) > 1 {
		found, unknownNames = x.resolveParts(scope, parts)
		if len(unknownNames) == 0 {
			return found, nil
		}
	}
	if t := x.findTask(scope, text); t != nil {
		return []*task{t}, nil
	}
	if len(parts) > 1 || isPlaceholder(text) {
		return found, unknownNames
	}
	words := strings.Fields(strings.Join(parts, ""))
	if !slices.Equal(words, []string{text}) {
		words = slices.DeleteFunc(words, func(word string) bool { return word == "and" })
		if found, unknownNames = x.resolveParts(scope, words); len(unknownNames) == 0 {
			return found, nil
		}
	}
	return nil, []string{text}
}

func (x *taskIndex) resolveParts(scope string, parts []string) (found []*task, unknownNames []string) {
	for _, part := range parts {
		partTasks, partNames := x.resolveNames(scope, part)
		found = append(found, partTasks...)
		unknownNames = append(unknownNames, partNames...)
	}
	return found, unknownNames
}

// resolveReferences sets the prerequisites of every unfinished task.
func (b *Backlog) resolveReferences() error {
	index, err := indexTasks(b.tasks)
	if err != nil {
		return err
	}
	for _, t := range b.tasks {
		for _, reference := range t.references {
			found, unknownNames := index.resolveNames(t.scope, reference.text)
			switch {
			case len(unknownNames) == 0 || reference.isDependent:
			case reference.isLink:
				b.warnOnce("link", t.location, "dependency %s is not listed, so it counts as met, as does any other such link", quoteValue(reference.text))
			default:
				return t.errorf("unknown dependency %s: no task, or more than one, has that id or title", quoteValue(unknownNames[0])).
					Hintf("include that task, even if it is finished, or remove the dependency")
			}
			for _, other := range found {
				switch {
				case other.state == stateFinished:
				case reference.isDependent:
					other.prerequisites = append(other.prerequisites, t)
				default:
					t.prerequisites = append(t.prerequisites, other)
				}
			}
		}
		t.references = nil
	}
	return nil
}

// A visitState is the progress of the depth-first search at one task.
type visitState uint8

const (
	unvisited visitState = iota
	visiting
	visited
)

// A searchFrame is a task on the search stack, and the index of its next prerequisite.
type searchFrame struct {
	task      *task
	nextIndex int
}

// orderTasks sets b.order. It keeps the input order, except that prerequisites move before their dependents.
func (b *Backlog) orderTasks() error {
	if err := b.resolveReferences(); err != nil {
		return err
	}
	var stack []searchFrame
	pushTask := func(t *task) {
		if t.visit == unvisited && t.state != stateFinished {
			t.visit = visiting
			t.prerequisites = removeDuplicates(t.prerequisites)
			stack = append(stack, searchFrame{task: t})
		}
	}
	for _, root := range b.tasks {
		pushTask(root)
		for len(stack) > 0 {
			frame := &stack[len(stack)-1]
			if frame.nextIndex == len(frame.task.prerequisites) {
				b.completeVisit(frame.task)
				stack = stack[:len(stack)-1]
				continue
			}
			prerequisite := frame.task.prerequisites[frame.nextIndex]
			frame.nextIndex++
			if prerequisite.visit == visiting {
				return newCycleError(stack, prerequisite)
			}
			pushTask(prerequisite)
		}
	}
	return nil
}

// completeVisit appends t to b.order, unless it or one of its prerequisites is deferred.
func (b *Backlog) completeVisit(t *task) {
	t.visit = visited
	if slices.ContainsFunc(t.prerequisites, func(needed *task) bool { return needed.state == stateDeferred }) {
		t.state = stateDeferred
	}
	if t.state == stateDeferred {
		b.warnOnce("deferred "+t.id, t.location, "%s is skipped, because it or a prerequisite is deferred", quoteValue(t.id))
	} else {
		b.order = append(b.order, t)
	}
}

func removeDuplicates(tasks []*task) []*task {
	isListed := map[*task]bool{}
	return slices.DeleteFunc(tasks, func(t *task) bool {
		isDuplicate := isListed[t]
		isListed[t] = true
		return isDuplicate
	})
}

// newCycleError describes the cycle from first to the top of stack.
func newCycleError(stack []searchFrame, first *task) error {
	cycle := stack[slices.IndexFunc(stack, func(frame searchFrame) bool { return frame.task == first }):]
	names := []string{quoteValue(first.id)}
	for _, frame := range cycle[1:min(len(cycle), maxCycleNames)] {
		names = append(names, quoteValue(frame.task.id)+" ("+frame.task.String()+")")
	}
	if len(cycle) > maxCycleNames {
		names = append(names, "…")
	}
	return first.errorf("dependency cycle: %s needs %s", strings.Join(names, " needs "), names[0])
}
