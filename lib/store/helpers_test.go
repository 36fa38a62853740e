package store

import (
	"context"
	"fmt"
	"testing"

	"convoy/lib/record"
)

// A testDB is a database under test.
type testDB struct {
	*DB
	t   *testing.T
	url string
}

func openTestDB(t *testing.T, url string) testDB {
	t.Helper()
	db, err := Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return testDB{db, t, url}
}

func (s testDB) assertNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Error(err)
	}
}

func newScriptDraft(thread string, needs ...string) *Draft {
	return &Draft{Thread: thread, Prompt: "true", Needs: needs, Configure: func(s *ThreadConfig) error {
		s.Settings.Runtime, s.IsScript = record.ShellRuntime, true
		return nil
	}}
}

func (s testDB) sendDraft(d *Draft) SendResult {
	s.t.Helper()
	sent, err := s.Send(context.Background(), d)
	s.assertNoError(err)
	if err != nil {
		return SendResult{Err: err}
	}
	return sent[0]
}

// newRunBatch returns a batch with record n of run: a successful run-end if end is set, and otherwise a heartbeat.
func newRunBatch(run string, n int64, end bool) *RunBatch {
	text := fmt.Sprintf(`{"kind":"heartbeat","run":%q,"n":%d}`, run, n)
	if end {
		text = fmt.Sprintf(`{"kind":"run-end","run":%q,"n":%d,"reason":"exit","outcome":"succeeded"}`, run, n)
	}
	s := &RunBatch{Run: run}
	if line, err := record.Parse([]byte(text)); err != nil || s.Add(&line) != nil {
		panic(text)
	}
	return s
}

func (s testDB) readThreadNames(r *LogReader) (threads []string) {
	s.assertNoError(r.Read(context.Background(), func(e *LogEntry) error {
		threads = append(threads, e.Thread)
		return nil
	}))
	return threads
}

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
