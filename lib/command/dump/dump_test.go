package dump

import (
	"path/filepath"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestRestoreReproducesTheDump(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.CreateFinishedThread("build", record.Failed)
	dump := fixture.Run(&command{}).AssertSuccess().Stdout

	copyPath := filepath.Join(fixture.Home, "copy.db")
	fixture.RunWithInput(dump, &command{}, "--restore", "--db", copyPath).AssertExit(0, "restored")
	restored, err := store.OpenExisting(t.Context(), copyPath)
	commandtest.RequireNoError(t, err)
	defer restored.Close()
	thread, err := restored.GetThread(t.Context(), "build")
	commandtest.RequireNoError(t, err)
	if thread.State != record.StateDead {
		t.Errorf("expected the restored thread to be dead, actual %s", thread.State)
	}
}

func TestMissingInputIsAnError(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "--db", "missing.db").AssertExit(exitcode.NoResult, "missing.db")
	fixture.Run(&command{}, "--restore").AssertExit(exitcode.Usage, "reads a dump on stdin")
}
