package policy

// This file builds the order of a phase from a message.

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"convoy/lib/record"
)

// A Task is the content of the messages that one run processes.
type Task struct {
	Settings record.Settings // unfiltered
	Prompt   string
	Files    []record.File
	Feedback string // the Decision.Feedback of the last rejection

	// These fields are set only for a review.
	ThreadPrompts []string        // of all messages that the thread has worked on, oldest first
	LastCheck     *record.RunEnd  // as in Input
	LastFailure   *record.Failure // as in Input
}

// BuildOrder returns the phase, settings, prompt and files of the order that runs task in phase.
// The caller adds the run's identity, lease and session.
func BuildOrder(phase record.Phase, task Task) record.Order {
	definition := getDefinition(phase)
	order := record.Order{
		Settings:    filterSettings(task.Settings, definition.kind),
		PhaseFields: NewPhaseFields(phase),
	}
	order.Runtime = definition.selectRuntime(task.Settings)
	definition.buildOrder(&order, task)
	return order
}

// filterSettings returns settings with the zero value in each field that does not apply to kind.
func filterSettings(settings record.Settings, kind RunKind) record.Settings {
	fields := reflect.ValueOf(&settings).Elem()
	for index, kinds := range getSettingKinds() {
		if !slices.Contains(kinds, kind) {
			fields.Field(index).SetZero()
		}
	}
	return settings
}

// getSettingKinds returns the run kinds that each field of record.Settings applies to, by field
// index. It panics on an invalid declaration, so that no setting is ever dropped silently.
var getSettingKinds = sync.OnceValue(func() [][]RunKind {
	kinds, err := parsePhaseTags(reflect.TypeFor[record.Settings]())
	if err != nil {
		panic(err)
	}
	return kinds
})

// parsePhaseTags returns the run kinds in the "phases" tag of each field of structType.
func parsePhaseTags(structType reflect.Type) ([][]RunKind, error) {
	var allKinds []RunKind
	for _, definition := range phases {
		allKinds = append(allKinds, definition.kind)
	}
	kindsByField := make([][]RunKind, structType.NumField())
	for index := range kindsByField {
		field := structType.Field(index)
		tag := field.Tag.Get("phases")
		if tag == "all" {
			kindsByField[index] = allKinds
			continue
		}
		for name := range strings.SplitSeq(tag, ",") {
			if !slices.Contains(allKinds, RunKind(name)) {
				return nil, fmt.Errorf(`field %s has the tag phases:%q: expected "all" or a list of run kinds`, field.Name, tag)
			}
			kindsByField[index] = append(kindsByField[index], RunKind(name))
		}
	}
	return kindsByField, nil
}
