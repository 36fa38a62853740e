package pipeline

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
)

func TestStartStagesConnectsThemInOrder(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	stages := []*exec.Cmd{
		exec.Command("/bin/sh", "-c", `while read -r line; do echo "$line first"; done`),
		exec.Command("/bin/sh", "-c", `while read -r line; do echo "$line second"; done`),
	}
	input, err := StartStages(out, stages...)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(input, "input")
	_ = input.Close()
	for _, stage := range stages {
		if err := WaitForStage(stage); err != nil {
			t.Errorf("expected the stage to succeed, actual: %v", err)
		}
	}
	actual, _ := os.ReadFile(out.Name())
	if expected := "input first second\n"; string(actual) != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}

func TestLaterStagesExitIfOneCannotStart(t *testing.T) {
	lastStage := exec.Command("/bin/sh", "-c", "read -r line || exit 3")
	_, err := StartStages(os.Stderr, NewStageCommand("convoy-missing"), lastStage)
	if actual := cli.GetExitStatus(err); actual != exitcode.NotFound {
		t.Errorf("expected status %d, actual %d (%v)", exitcode.NotFound, actual, err)
	}
	if err := WaitForStage(lastStage); !errors.Is(err, exitcode.Status(3)) {
		t.Errorf("expected the last stage to read EOF and exit with status 3, actual: %v", err)
	}
}

func TestWaitForStageNamesAStageThatWasKilled(t *testing.T) {
	stage := exec.Command("/bin/sh", "-c", "kill -KILL $$")
	if err := stage.Start(); err != nil {
		t.Fatal(err)
	}
	err := WaitForStage(stage)
	if expected := "/bin/sh: signal: killed"; err == nil || err.Error() != expected {
		t.Errorf("expected the error %q, actual: %v", expected, err)
	}
}
