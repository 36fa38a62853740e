package store

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"convoy/lib/record"
)

func (s testDB) hasTextInFiles(text string) bool {
	for _, path := range mustSucceed(filepath.Glob(s.url + "*")) {
		// Closing the database or its shared memory file would drop this process's locks on it, so cat reads it.
		if bytes.Contains(mustSucceed(exec.Command("cat", path).Output()), []byte(text)) {
			return true
		}
	}
	return false
}

func TestDeletedThreadKeepsUsage(t *testing.T) {
	s := openTestDB(t, filepath.Join(t.TempDir(), "db"))
	batch := newRunBatch("r", 1, true)
	batch.Thread = "t"
	mustSucceed(s.Append(t.Context(), []*RunBatch{batch}))
	s.assertNoError(s.runTransaction(t.Context(), asyncCommit, func(tx *tx) {
		tx.execSQL(`UPDATE runs SET input_tokens = 7, cached_tokens = 2, output_tokens = 3, cost = 0.5`)
	}))
	expected := mustSucceed(s.ListUsage(t.Context(), 0))
	mustSucceed(s.DeleteThread(t.Context(), "t", 0))
	if actual := mustSucceed(s.ListUsage(t.Context(), 0)); len(actual) != 1 || !reflect.DeepEqual(actual, expected) {
		t.Errorf("expected usage %s, actual %s", record.Marshal(expected), record.Marshal(actual))
	}
}

func TestDeletedVariableIsErasedAfterReaderEnds(t *testing.T) {
	s := openTestDB(t, filepath.Join(t.TempDir(), "db"))
	draft := newScriptDraft("t")
	draft.Configure = func(config *ThreadConfig) error {
		config.Settings.Runtime = record.ShellRuntime
		config.Env["TOKEN"] = strings.Repeat("dummy-token ", 2000) // it needs overflow pages
		return nil
	}
	s.sendDraft(draft)
	_, _, err := s.CancelThread(t.Context(), "t")
	s.assertNoError(err)
	s.assertNoError(s.runLongTransaction(t.Context(), snapshotRead, func(tx *tx) {
		tx.hasRows(`SELECT 1 FROM threads`)
		mustSucceed(s.DeleteThread(t.Context(), "t", 0))
		s.assertNoError(s.EraseDeletedSecrets(t.Context()))
	}))
	if !s.hasTextInFiles("dummy-token") {
		t.Fatal("expected the reader to delay the erasure, actual no value in the files")
	}
	s.assertNoError(s.EraseDeletedSecrets(t.Context()))
	if s.hasTextInFiles("dummy-token") {
		t.Error("expected no deleted value in the database's files, actual at least one")
	}
}

func TestDeliveredKeystrokesAreErased(t *testing.T) {
	s := openTestDB(t, filepath.Join(t.TempDir(), "db"))
	s.assertNoError(s.runTransaction(t.Context(), asyncCommit, func(tx *tx) {
		tx.enqueueControl(&thread{worker: "w"}, record.KindInput, record.Control{Text: strings.Repeat("dummy-password ", 2000)})
	}))
	s.assertNoError(s.runTransaction(t.Context(), asyncCommit, func(tx *tx) { tx.dequeueControls(&Worker{ID: "w"}) }))
	s.assertNoError(s.EraseDeletedSecrets(t.Context()))
	if s.hasTextInFiles("dummy-password") {
		t.Error("expected no keystrokes in the database's files, actual some")
	}
}
