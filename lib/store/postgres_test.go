package store

// These tests keep transactions open, to cause the races that SQLite's single writer prevents.

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/testutil"
)

// runDuringTransaction runs first in a transaction and starts second. It commits once second is blocked or has returned.
func (s testDB) runDuringTransaction(first func(*tx), second func()) {
	s.t.Helper()
	var other sync.WaitGroup
	var done atomic.Bool
	start := sync.OnceFunc(func() {
		other.Go(func() {
			second()
			done.Store(true)
		})
	})
	s.assertNoError(s.runTransaction(context.Background(), durableCommit, func(writer *tx) {
		first(writer)
		start()
		testutil.WaitUntil(func() bool {
			return done.Load() || writer.hasRows(`SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))`)
		})
	}))
	other.Wait()
}

func newSendOperation(d *Draft) func(*tx) {
	return func(tx *tx) {
		_, err := tx.sendDraft(d)
		tx.setError(err)
	}
}

func TestNoCursorSkipsALateCommit(t *testing.T) {
	s := openTestDB(t, testutil.Postgres.NewDatabase(t))
	log := func(q LogQuery) *LogReader {
		r, err := s.NewLogReader(t.Context(), q)
		s.assertNoError(err)
		return r
	}
	s.sendDraft(newScriptDraft("slow"))
	all := log(LogQuery{Last: new(0)})
	var own *LogReader
	var seen []string
	s.runDuringTransaction(newSendOperation(newScriptDraft("slow")), func() {
		s.sendDraft(newScriptDraft("quick"))
		own = log(LogQuery{Thread: "slow", Last: new(0)})
		seen = s.readThreadNames(all)
	})
	seen = append(seen, s.readThreadNames(all)...)
	if !slices.Equal(seen, []string{"slow", "quick"}) {
		t.Errorf("reader of all threads: expected [slow quick], actual %v", seen)
	}
	if seen := s.readThreadNames(own); !slices.Equal(seen, []string{"slow"}) {
		t.Errorf("reader of one thread, created before the commit: expected [slow], actual %v", seen)
	}
}

func TestRacingSends(t *testing.T) {
	s := openTestDB(t, testutil.Postgres.NewDatabase(t))
	var second SendResult
	s.runDuringTransaction(newSendOperation(newScriptDraft("same")), func() { second = s.sendDraft(newScriptDraft("same")) })
	if second.Err != nil || second.Seq != 2 {
		t.Errorf("second send to a new thread: expected seq 2, actual %+v", second)
	}

	one, two := newScriptDraft("one"), newScriptDraft("two")
	one.Key, two.Key = "key", "key"
	s.runDuringTransaction(newSendOperation(one), func() { second = s.sendDraft(two) })
	if !second.Repeated || second.Thread != "one" {
		t.Errorf("second use of a key: expected the repeated message of thread one, actual %+v", second)
	}

	for _, d := range []*Draft{newScriptDraft("a"), newScriptDraft("c"), newScriptDraft("b", "c"), newScriptDraft("d", "a")} {
		s.assertNoError(s.sendDraft(d).Err)
	}
	s.runDuringTransaction(newSendOperation(newScriptDraft("a", "b")), func() { second = s.sendDraft(newScriptDraft("c", "d")) })
	if second.Err == nil || !strings.Contains(second.Err.Error(), "cycle") {
		t.Errorf("second half of a cycle: expected a cycle error, actual %v", second.Err)
	}
}

func TestNeedsRacesItsPrerequisite(t *testing.T) {
	s := openTestDB(t, testutil.Postgres.NewDatabase(t))
	for _, needed := range []string{"ends-first", "ends-second"} {
		s.sendDraft(newScriptDraft(needed))
		orders, err := s.Claim(t.Context(), &Worker{Thread: needed, Lease: DefaultLease}, nil, 1)
		s.assertNoError(err)
		end, waiter := newRunBatch(orders[0].Run, 1, true), newScriptDraft("after-"+needed, needed)
		if needed == "ends-first" {
			s.runDuringTransaction(func(tx *tx) { tx.appendBatch(end) }, func() { s.sendDraft(waiter) })
		} else {
			s.runDuringTransaction(newSendOperation(waiter), func() {
				_, err := s.Append(t.Context(), []*RunBatch{end})
				s.assertNoError(err)
			})
		}
		if actual, err := s.GetThread(t.Context(), waiter.Thread); err != nil || actual.State != record.StatePending {
			t.Errorf("%s: expected state pending, actual %+v (%v)", waiter.Thread, actual, err)
		}
	}
}

func TestDeadlockIsRetried(t *testing.T) {
	s := openTestDB(t, testutil.Postgres.NewDatabase(t))
	s.sendDraft(newScriptDraft("a"))
	s.sendDraft(newScriptDraft("b"))
	var both, writers sync.WaitGroup
	both.Add(2)
	for _, order := range [][2]string{{"a", "b"}, {"b", "a"}} {
		waitForOther := sync.OnceFunc(func() {
			both.Done()
			both.Wait()
		})
		writers.Go(func() {
			s.assertNoError(s.runTransaction(t.Context(), durableCommit, func(tx *tx) {
				newSendOperation(newScriptDraft(order[0]))(tx)
				waitForOther()
				newSendOperation(newScriptDraft(order[1]))(tx)
			}))
		})
	}
	writers.Wait()
	if messages, err := s.ListMessages(t.Context(), Filter{}); len(messages) != 6 {
		t.Errorf("expected 6 messages, actual %d (%v)", len(messages), err)
	}
}

func TestLostReplyToCommit(t *testing.T) {
	proxy := testutil.NewProxy(t, testutil.Postgres.NewDatabase(t))
	s := openTestDB(t, proxy.URL)
	proxy.CommitRepliesToDrop.Store(1)
	sent := s.sendDraft(newScriptDraft(""))
	proxy.CommitRepliesToDrop.Store(1)
	orders, err := s.Claim(t.Context(), &Worker{Queue: DefaultQueue, Lease: DefaultLease}, nil, 1)
	s.assertNoError(err)
	proxy.CloseConnections()
	messages, err := s.ListMessages(t.Context(), Filter{})
	s.assertNoError(err)
	if proxy.DroppedCommitReplies.Load() != 2 || len(messages) != 1 || len(orders) != 1 || messages[0].Message != sent.Message.Message || messages[0].Run != orders[0].Run {
		t.Errorf("expected 2 dropped replies, 1 message and 1 order; actual %d replies, sent %+v, claimed %+v, stored %s", proxy.DroppedCommitReplies.Load(), sent, orders, record.Marshal(messages))
	}
}

func TestUnresponsiveClientReleasesLocksAndTimesOut(t *testing.T) {
	s := openTestDB(t, testutil.Postgres.NewDatabase(t))
	proxy := testutil.NewProxy(t, s.url)
	proxied := openTestDB(t, proxy.URL+"&connect_timeout=1")
	s.sendDraft(newScriptDraft("held"))
	var unblockTraffic func()
	var other SendResult
	err := proxied.runTransaction(t.Context(), durableCommit, func(tx *tx) {
		newSendOperation(newScriptDraft("held"))(tx)
		unblockTraffic = proxy.BlockTraffic()
		other = s.sendDraft(newScriptDraft("held"))
		tx.execSQL(`SELECT 1`)
	})
	unblockTraffic()
	if err == nil || other.Seq != 2 {
		t.Errorf("expected an error from the blocked write and seq 2 from the other, actual %v and %+v", err, other)
	}
	if after := proxied.sendDraft(newScriptDraft("held")); after.Seq != 3 {
		t.Errorf("after reconnecting: expected seq 3, actual %+v", after)
	}
}

// SubscribeOnce does not poll, so only a notification closes its channel.
func TestNotificationsReachOtherConnections(t *testing.T) {
	s := openTestDB(t, testutil.Postgres.NewDatabase(t))
	proxy := testutil.NewProxy(t, s.url)
	listener := openTestDB(t, proxy.URL)
	for _, topic := range []NotificationTopic{QueueTopic, LogTopic} {
		for range 3 { // the first notification may come from establishing the connection
			changed := listener.SubscribeOnce(topic)
			if !testutil.WaitUntil(func() bool {
				s.sendDraft(newScriptDraft("t"))
				select {
				case <-changed:
					return true
				default:
					return false
				}
			}) {
				t.Fatalf("expected a notification on topic %d, actual none", topic)
			}
		}
		proxy.CloseConnections()
	}
}

func TestConcurrentMigrations(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		url := engine.NewDatabase(t)
		var all sync.WaitGroup
		for range 12 {
			all.Go(func() {
				db, err := Open(t.Context(), url)
				if err != nil {
					t.Error(err)
					return
				}
				defer db.Close()
				testDB{db, t, url}.sendDraft(newScriptDraft("t"))
			})
		}
		all.Wait()
		if actual, err := openTestDB(t, url).GetThread(t.Context(), "t"); err != nil || actual.Seq != 12 {
			t.Errorf("expected seq 12, actual %+v (%v)", actual, err)
		}
	})
}

func TestUnusableDatabaseErrorHasHint(t *testing.T) {
	server := testutil.GetSharedPostgres(t)
	assertOpenFails := func(url, hint string) {
		t.Helper()
		_, err := Open(t.Context(), url)
		if commandErr, ok := errors.AsType[*exitcode.CommandError](err); !ok || !strings.Contains(commandErr.Hint, hint) {
			t.Errorf("actual %#v, expected a hint with %q", err, hint)
		}
	}
	url := server.NewDatabase(t)
	server.ExecSQL(t, url, `CREATE TABLE messages (); CREATE SCHEMA theirs; GRANT USAGE ON SCHEMA theirs TO convoy`)
	assertOpenFails(url, "another program")
	assertOpenFails(url+"&search_path=theirs", "owner")
	assertOpenFails(url+"&search_path=ours", "a schema that exists")
	server.ExecSQL(t, url, `CREATE SCHEMA ours AUTHORIZATION convoy; CREATE TABLE ours.commits ()`)
	assertOpenFails(url+"&search_path=ours&default_transaction_read_only=on", "primary")
	openTestDB(t, url+"&search_path=ours").sendDraft(newScriptDraft("t"))

	url = server.NewDatabase(t)
	server.ExecSQL(t, url, `UPDATE pg_database SET encoding = pg_char_to_encoding('LATIN1') WHERE datname = current_database()`)
	assertOpenFails(url, "--encoding UTF8")
}

func TestSessionOverridesServerDefaults(t *testing.T) {
	server := testutil.GetSharedPostgres(t)
	url := server.NewDatabase(t)
	name := server.ExecSQL(t, url, `SELECT current_database()`)
	server.ExecSQL(t, url, `ALTER DATABASE `+name+` SET synchronous_commit = off; ALTER DATABASE `+name+` SET statement_timeout = '30s'`)
	s := openTestDB(t, url)
	var flush, limit string
	s.assertNoError(s.runQueries(t.Context(), func(tx *tx) {
		tx.queryRows(`SELECT current_setting('synchronous_commit'), current_setting('statement_timeout')`).scanOne(&flush, &limit)
	}))
	if flush != "on" || limit != "0" {
		t.Errorf("expected synchronous_commit on and statement_timeout 0, actual %s and %s", flush, limit)
	}
}
