package web

import (
	"html/template"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jba/templatecheck"

	"convoy/lib/record"
	"convoy/lib/store"
)

// A typedPageRequest is a pageRequest whose Data has a static type, so that expressions on it can be checked.
type typedPageRequest[T any] struct {
	*pageRequest
	Data T
}

// newTemplateData returns a value of the type that the templates of a page with loadData receive.
func newTemplateData[T any](func(*pageRequest) (T, error)) any { return &typedPageRequest[T]{} }

// builtinStubs replace the built-in functions whose arguments templatecheck would not examine.
var builtinStubs = template.FuncMap{
	"and": func(any, ...any) any { return nil },
	"or":  func(any, ...any) any { return nil },
	"not": func(any) bool { return false },
}

// TestTemplatesTypeCheck checks the fields, methods and arguments of every branch, without executing the templates.
func TestTemplatesTypeCheck(t *testing.T) {
	dataBySetName := map[string]any{
		"agent":     newTemplateData(loadAgentPage),
		"agents":    newTemplateData(loadAgentListPage),
		"error":     &typedPageRequest[*record.APIError]{},
		"login":     "",
		"new":       newTemplateData(loadNewThreadPage),
		"notes":     newTemplateData(loadNoteListPage),
		"run":       newTemplateData(loadRunPage),
		"schedules": newTemplateData(loadScheduleListPage),
		"thread":    newTemplateData(loadThreadPage),
		"threads":   newTemplateData(loadThreadListPage),
		"usage":     newTemplateData(loadUsagePage),
		"workers":   newTemplateData(loadWorkerListPage),
	}
	sets := parseTemplates() // not getTemplates: executing a template modifies its parse tree
	expected := slices.Sorted(maps.Keys(sets))
	actual := slices.Sorted(maps.Keys(dataBySetName))
	if !slices.Equal(actual, expected) {
		t.Fatalf("expected data types for the templates %v, actual %v", expected, actual)
	}
	for setName, set := range sets {
		set.Funcs(builtinStubs)
		entryPoints := append([]string{"page"}, liveRegions...)
		if setName == "login" {
			entryPoints = []string{"login"}
		}
		for _, name := range entryPoints {
			assertTypeChecks(t, setName, set.Lookup(name), dataBySetName[setName])
		}
	}
}

func assertTypeChecks(t *testing.T, setName string, entryPoint *template.Template, data any) {
	t.Helper()
	if err := templatecheck.CheckHTML(entryPoint, data); err != nil {
		t.Errorf("templates/%s.html: expected no type error, actual: %v", setName, err)
	}
}

func TestRunsAreLabeledByPhase(t *testing.T) {
	for _, test := range []struct {
		phase           record.Phase
		expectedHeading string // on the run's page
		expectedLabel   string // in the thread's list of runs
	}{
		{record.PhaseTurn, " run ID</h1>", ">succeeded</span>"},
		{record.PhaseCheck, " check ID</h1>", ">check succeeded</span>"},
		{record.PhaseFix, " fix ID</h1>", ">fix succeeded</span>"},
	} {
		run := &store.Run{Outcome: record.Succeeded}
		run.Run = "ID"
		run.Phase = test.phase
		assertPageContains(t, "run", &runData{Run: run}, test.expectedHeading)
		thread := &threadData{Thread: &store.Thread{}, Transcript: &transcriptView{}, Runs: []*store.Run{run}}
		assertPageContains(t, "thread", thread, test.expectedLabel)
	}
}

func assertPageContains(t *testing.T, setName string, data any, expected string) {
	t.Helper()
	actual, err := renderTemplate(setName, "main", &pageRequest{Data: data})
	if err != nil || !strings.Contains(actual, expected) {
		t.Errorf("templates/%s.html: expected HTML that contains %q, actual %s (error %v)", setName, expected, actual, err)
	}
}
