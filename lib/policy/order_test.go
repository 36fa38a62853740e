package policy

import (
	"reflect"
	"testing"

	"convoy/lib/record"
)

func TestEverySettingDeclaresItsPhases(t *testing.T) {
	if _, err := parsePhaseTags(reflect.TypeFor[record.Settings]()); err != nil {
		t.Errorf("record.Settings: %v", err)
	}
}

func TestInvalidPhaseTagIsRejected(t *testing.T) {
	type undeclared struct{ Sandbox bool }
	type misspelled struct {
		Sandbox bool `phases:"agent,chek"`
	}
	for _, structType := range []reflect.Type{reflect.TypeFor[undeclared](), reflect.TypeFor[misspelled]()} {
		if kinds, err := parsePhaseTags(structType); err == nil {
			t.Errorf("%v: expected an error, actual %v", structType, kinds)
		}
	}
}

func TestPhaseTableIsComplete(t *testing.T) {
	for index, definition := range phases {
		if findPhaseIndex(definition.phase) != index {
			t.Errorf("phase %s: expected one entry, actual several", definition.phase)
		}
		if definition.kind == "" || definition.selectRuntime == nil || definition.buildOrder == nil || definition.evaluateEnd == nil {
			t.Errorf("phase %s: expected a kind and three functions, actual %+v", definition.phase, definition)
		}
	}
}

func TestBuildOrder(t *testing.T) {
	settings := record.Settings{
		Runtime:           "codex",
		Cwd:               "/src",
		Model:             "large",
		Args:              []string{"--flag"},
		TimeoutMs:         1,
		NoOutputTimeoutMs: 2,
		GraceMs:           3,
		PTY:               true,
		Worktree:          "main",
		Setup:             "npm ci",
		Check:             "make",
	}
	checkSettings := record.Settings{Runtime: record.ShellRuntime, Cwd: "/src", TimeoutMs: 1, GraceMs: 3, Worktree: "main", Setup: "npm ci"}
	task := Task{Settings: settings, Prompt: "prompt", Files: []record.File{{Name: "a"}}, Feedback: "feedback"}
	for _, expected := range []record.Order{
		{PhaseFields: record.PhaseFields{Phase: record.PhaseTurn}, Settings: settings, Prompt: "prompt", Files: task.Files},
		{PhaseFields: record.PhaseFields{Phase: record.PhaseFix}, Settings: settings, Prompt: "feedback", CommitSubject: "Fix after feedback: prompt"},
		{PhaseFields: record.PhaseFields{Phase: record.PhaseCheck, Checking: true}, Settings: checkSettings, Prompt: "make"},
	} {
		if actual := BuildOrder(expected.Phase, task); !reflect.DeepEqual(actual, expected) {
			t.Errorf("expected %s, actual %s", record.Marshal(expected), record.Marshal(actual))
		}
	}
}

func TestReplacedCheckRunsBeforeTheFix(t *testing.T) {
	previous := record.Settings{Check: "make"}
	for command, expected := range map[string]record.Phase{"make": record.PhaseFix, "make test": record.PhaseCheck} {
		if actual := SelectRetryPhase(record.PhaseFix, previous, record.Settings{Check: command}); actual != expected {
			t.Errorf("check %q: expected phase %s, actual %s", command, expected, actual)
		}
	}
}
