package report

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/store"
)

func TestLongCommandIsWrappedAndQuotedForAShell(t *testing.T) {
	var threads []*store.Thread
	expected := "--db=a b\n"
	for i := range 30 {
		name := fmt.Sprintf("%02d it's $(a) `b`", i)
		threads = append(threads, &store.Thread{Thread: name, State: record.StateIdle, Outcome: record.Succeeded, Branch: "b"})
		expected += name + "\n"
	}
	script := buildReport(threads, nil, []string{"--db=a b"}).Actions[0].formatCommands("    ")
	for line := range strings.SplitSeq(script, "\n") {
		if len(line) > pageWidth {
			t.Errorf("expected at most %d columns, actual %q", pageWidth, line)
		}
	}
	actual, err := exec.Command("/bin/sh", "-c", strings.Replace(script, "convoy-merge", `printf '%s\n'`, 1)).Output()
	if err != nil || string(actual) != expected {
		t.Errorf("expected the arguments %q, actual %q and error %v", expected, actual, err)
	}
}

func TestMergedThreadShowsItsVerdictsAndNeedsNothing(t *testing.T) {
	thread := &store.Thread{
		Thread: "a", ID: "1", State: record.StateIdle, Outcome: record.Succeeded, Branch: "convoy/a", MergedInto: "main", Review: "approved",
		Answer: "\x1b[2Jdone", Usage: record.Usage{InputTokens: 5, CostUSD: 1.5, CostIncomplete: true},
	}
	var actual strings.Builder
	err := buildReport([]*store.Thread{thread}, map[string]store.CheckVerdicts{"1": {record.PhaseCheck: "passed"}}, nil).WriteText(&actual)
	expected := "THREADS\na: merged into main, check passed, review approved, $1.50+\n  > done\n\n1 thread: 1 merged; 5 tokens, $1.50+\n"
	if err != nil || actual.String() != expected {
		t.Errorf("expected:\n%s\nactual, with error %v:\n%s", expected, err, &actual)
	}
}
