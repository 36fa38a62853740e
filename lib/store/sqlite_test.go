package store

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"convoy/lib/record"
)

func TestOpenRejectsNewerAndForeignDatabases(t *testing.T) {
	for expected, statement := range map[string]string{
		"from a newer Convoy":        `CREATE TABLE convoy (version BIGINT); INSERT INTO convoy VALUES (999)`,
		"belongs to another program": `CREATE TABLE recipes (name TEXT)`,
	} {
		path := filepath.Join(t.TempDir(), "a b?#.db")
		other := mustSucceed(sql.Open("sqlite3", filepath.Join(filepath.Dir(path), "plain")))
		mustSucceed(other.Exec(statement))
		other.Close()
		if err := os.Rename(filepath.Join(filepath.Dir(path), "plain"), path); err != nil {
			t.Fatal(err)
		}
		before := mustSucceed(os.ReadFile(path))
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), expected) || string(mustSucceed(os.ReadFile(path))) != string(before) {
			t.Errorf("actual %v, expected %q and the file untouched", err, expected)
		}
	}
}

func newLargeBatch(run string, n int64) *RunBatch {
	s := &RunBatch{Run: run, Thread: run}
	if err := s.Add(new(mustSucceed(record.Parse(fmt.Appendf(nil, `{"kind":"text","run":%q,"n":%d,"text":%q}`, run, n, strings.Repeat("x", 1<<20)))))); err != nil {
		panic(err)
	}
	return s
}

func TestStalledReaderDoesNotGrowWALAndVacuumReclaimsSpace(t *testing.T) {
	s := openTestDB(t, filepath.Join(t.TempDir(), "db"))
	mustSucceed(s.Append(t.Context(), []*RunBatch{newLargeBatch("r", 1)}))
	n := int64(1)
	s.assertNoError(mustSucceed(s.NewLogReader(t.Context(), LogQuery{})).Read(t.Context(), func(*LogEntry) error {
		for ; n < 40; n++ {
			mustSucceed(s.Append(t.Context(), []*RunBatch{newLargeBatch("r", n+1)}))
		}
		return nil
	}))
	if size := mustSucceed(os.Stat(s.url + "-wal")).Size(); size > 20<<20 {
		t.Errorf("expected a WAL of at most 20 MiB, actual %d bytes", size)
	}
	_, _, err := s.CancelThread(t.Context(), "r")
	s.assertNoError(err)
	mustSucceed(s.DeleteThread(t.Context(), "r", 0))
	s.assertNoError(s.Vacuum(t.Context()))
	if size := mustSucceed(os.Stat(s.url)).Size(); size > 1<<20 {
		t.Errorf("expected a database of at most 1 MiB, actual %d bytes", size)
	}
}

func TestNotificationWakesAnotherConnection(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	waiter := openTestDB(t, path)
	link := filepath.Join(t.TempDir(), "link")
	waiter.assertNoError(os.Symlink(path, link))
	queue, log := waiter.SubscribeOnce(QueueTopic), waiter.SubscribeOnce(LogTopic)
	openTestDB(t, link).sendDraft(newScriptDraft("t"))
	<-queue
	<-log
}

// SQLite plans without statistics, so its plans here are those of a large database too.
func TestQueueUsesIndexes(t *testing.T) {
	s := openTestDB(t, filepath.Join(t.TempDir(), "db"))
	translations, ctx := &s.engine.(*sqlite).translations, t.Context()
	translations.Clear()
	w := &Worker{ID: "w", Name: "w", Queue: DefaultQueue, Lease: time.Minute, MaxQuota: 0.5}
	s.assertNoError(s.RegisterWorker(ctx, w, false))
	s.sendDraft(newScriptDraft("a"))
	keyed := newScriptDraft("b", "a")
	keyed.Key = "k"
	s.sendDraft(keyed)
	mustSucceed(s.PollWorker(ctx, w))
	mustSucceed(s.Append(ctx, []*RunBatch{newRunBatch(mustSucceed(s.Claim(ctx, w, nil, 1))[0].Run, 1, true)}))
	mustSucceed(s.Claim(ctx, w, nil, 1))
	mustSucceed(s.HasUpcomingWork(ctx, w, Forever))
	Clock = func() time.Time { return time.Now().Add(time.Hour) }
	t.Cleanup(func() { Clock = nil })
	mustSucceed(s.Reap(ctx, ""))
	mustSucceed(s.ListThreads(ctx, Filter{State: record.StatePending}))
	mustSucceed(s.ListRuns(ctx, Filter{Thread: "a"}))
	mustSucceed(s.ListMessages(ctx, Filter{Thread: "a"}))
	mustSucceed(s.ListApprovals(ctx, Filter{}))
	s.readThreadNames(mustSucceed(s.NewLogReader(ctx, LogQuery{Thread: "a", Last: new(2), Before: 9})))
	s.assertNoError(s.DeregisterWorker(ctx, w))

	scan := regexp.MustCompile(`^SCAN (threads|messages|runs|log|needs|sessions|steps|t|m|r|l|n|p)\b`)
	for _, query := range translations.Range {
		if !regexp.MustCompile(`^(SELECT|UPDATE|DELETE|WITH)`).MatchString(query.(string)) {
			continue
		}
		rows := mustSucceed(s.sql.Query(`EXPLAIN QUERY PLAN `+query.(string), make([]any, 100)...))
		for rows.Next() {
			var step string
			s.assertNoError(rows.Scan(new(int), new(int), new(int), &step))
			if scan.MatchString(step) {
				t.Errorf("expected an index search, actual %s in\n%s", step, query)
			}
		}
		s.assertNoError(rows.Err())
	}
}

// SQLite syncs a commit in WAL mode only where synchronous is FULL.
func TestAcknowledgedWritesAreSynced(t *testing.T) {
	s, ctx := openTestDB(t, filepath.Join(t.TempDir(), "db")), t.Context()
	s.sql.SetMaxOpenConns(1)
	assertSynced := func(what string, expected bool) {
		var level int
		s.assertNoError(s.sql.QueryRow(`PRAGMA synchronous`).Scan(&level))
		if (level == 2) != expected {
			t.Errorf("%s: expected FULL = %v, actual synchronous = %d", what, expected, level)
		}
	}
	w := &Worker{ID: "w", Name: "w", Queue: DefaultQueue, Lease: time.Minute}
	s.assertNoError(s.RegisterWorker(ctx, w, false))
	s.sendDraft(newScriptDraft("a"))
	assertSynced("a message", true)
	run := mustSucceed(s.Claim(ctx, w, nil, 1))[0].Run
	assertSynced("a claim", false)
	mustSucceed(s.Append(ctx, []*RunBatch{newRunBatch(run, 1, true)}))
	assertSynced("a run's end", true)
}
