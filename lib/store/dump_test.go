package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"

	"convoy/lib/record"
	"convoy/lib/testutil"
	"convoy/schema"
)

func (s testDB) writeDump(out io.Writer, secrets bool) {
	s.t.Helper()
	_, err := s.Dump(context.Background(), record.NewWriter(out), secrets)
	s.assertNoError(err)
}

// Every column of every table gets edge-case values, so a new table is covered automatically.
func TestDumpKeepsEveryColumn(t *testing.T) {
	list, err := listTables(t.Context(), len(schema.Migrations))
	if err != nil {
		t.Fatal(err)
	}
	source := openTestDB(t, testutil.SQLite.NewDatabase(t))
	source.assertNoError(source.runTransaction(t.Context(), durableCommit, func(tx *tx) {
		for _, table := range list {
			for i := range maxInsertRows + 3 {
				var values []any
				for _, c := range table.columns {
					value := map[string]any{"INTEGER": i + 1, "BIGINT": 1<<62 + i, "BOOLEAN": i%2 == 0, "DOUBLE PRECISION": 0.1 * float64(i),
						"TEXT": fmt.Sprint([]string{"a", "B", "é\u2028'", "_"}[i%4], i), "BLOB": toBlob([]string{"", "\xff\x00", "\x00\n\"\\<😀", `{"base64":""}`}[i%4])}[c.sqlType]
					if c.name == secretColumn {
						value = toBlob(`{"TOKEN":"hunter2"}`)
					}
					values = append(values, value)
				}
				tx.execSQL(buildInsert(table.name, table.formatColumnList()), values...)
			}
		}
	}))
	var expected, public bytes.Buffer
	source.writeDump(&expected, true)
	source.writeDump(&public, false)
	migrations := strings.Join(schema.Migrations, "\n")
	for _, match := range regexp.MustCompile(`CREATE TABLE (\w+)`).FindAllStringSubmatch(migrations, -1) {
		name := match[1]
		for _, rename := range regexp.MustCompile(`ALTER TABLE (\w+) RENAME TO (\w+)`).FindAllStringSubmatch(migrations, -1) {
			if rename[1] == name {
				name = rename[2]
			}
		}
		if !strings.Contains(expected.String(), `"table":"`+name+`"`) {
			t.Errorf("expected table %s in the dump, actual no row", name)
		}
	}
	for _, match := range regexp.MustCompile(`(?m)^\s*(\w+) .*-- secret`).FindAllStringSubmatch(migrations, -1) {
		if match[1] != secretColumn {
			t.Errorf("expected the secret column to be named %s so that dumps omit it, actual %s", secretColumn, match[1])
		}
	}
	if strings.Contains(public.String(), "hunter2") {
		t.Error("expected no secret in a dump without includeSecrets, actual hunter2")
	}
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		target := openTestDB(t, engine.NewDatabase(t))
		_, err := target.Restore(t.Context(), bytes.NewReader(expected.Bytes()))
		target.assertNoError(err)
		var actual bytes.Buffer
		target.writeDump(&actual, true)
		if actual.String() != expected.String() {
			t.Errorf("expected an identical dump of %d bytes after the restore, actual a different one of %d", expected.Len(), actual.Len())
		}
		var binary []byte
		target.assertNoError(target.runQueries(t.Context(), func(tx *tx) { tx.queryRows(`SELECT raw FROM log WHERE id = 2`).scanOne(&binary) }))
		if string(binary) != "\xff\x00" {
			t.Errorf("expected %q, actual %q", "\xff\x00", binary)
		}
	})
}

// A callbackWriter calls onWrite before each write.
type callbackWriter struct {
	bytes.Buffer
	onWrite func()
}

func (w *callbackWriter) Write(data []byte) (int, error) {
	w.onWrite()
	return w.Buffer.Write(data)
}

func TestDumpIsSnapshotAndBlocksNoWriter(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		s := openTestDB(t, engine.NewDatabase(t))
		long := newScriptDraft("early")
		long.Prompt = strings.Repeat("x", 100<<10) // more than the writer buffers
		s.sendDraft(long)
		out := &callbackWriter{onWrite: sync.OnceFunc(func() { s.assertNoError(s.sendDraft(newScriptDraft("meanwhile")).Err) })}
		s.writeDump(out, false)
		if rows := strings.Count(out.String(), `"table":"log"`); rows != 1 {
			t.Errorf("expected 1 log row in the dump, actual %d", rows)
		}
	})
}
