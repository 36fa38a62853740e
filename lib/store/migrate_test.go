package store

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/testutil"
	"convoy/schema"
)

// createFormat1Database returns the URL of a format 1 database, and a format 1 dump of the same rows.
// Every table has three rows, in which no two text or integer columns have the same value.
func createFormat1Database(t *testing.T, engine testutil.Engine) (url string, dump io.Reader) {
	db := openTestDB(t, engine.NewDatabase(t))
	var buffer bytes.Buffer
	out := record.NewWriter(&buffer)
	out.Write(dumpHeader{Kind: KindDump, Version: 1})
	trailer := dumpTrailer{Kind: KindDumpEnd}
	db.assertNoError(db.runLongTransaction(t.Context(), exclusiveWrite, func(tx *tx) {
		for _, table := range mustSucceed(listTables(t.Context(), len(schema.Migrations))) {
			tx.execSQL(`DROP TABLE ` + table.name)
		}
		tx.applyMigrations(0, 1)
		tx.execSQL(`UPDATE convoy SET version = 1`)
		for _, table := range mustSucceed(listTables(t.Context(), 1)) {
			for row, stage := range []string{"", "check", "fix"} {
				var values []any
				for index, c := range table.columns {
					value := map[string]any{
						"INTEGER":          row + 1,
						"BIGINT":           100*index + row,
						"BOOLEAN":          stage == "check",
						"DOUBLE PRECISION": 0.5,
						"TEXT":             fmt.Sprint("old-", c.name, "-", row),
						"BLOB":             toBlob("null"),
					}[c.sqlType]
					if c.name == "stage" {
						value = stage
					}
					values = append(values, value)
				}
				tx.execSQL(buildInsert(table.name, table.formatColumnList()), values...)
			}
			if table.serialColumn != "" {
				db.engine.setLastID(tx, table, 3)
			}
			rowCount, _ := tx.dumpTable(table, out, true)
			trailer.Rows += rowCount
		}
	}))
	out.Write(trailer)
	db.assertNoError(out.Flush())
	return db.url, &buffer
}

func TestFormat1DatabaseAndDumpAreMigrated(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		url, dump := createFormat1Database(t, engine)
		migrated := openTestDB(t, url)
		for query, expected := range map[string][]string{
			`SELECT phase FROM runs ORDER BY id`:                    {"turn", "check", "turn"},
			`SELECT phase FROM messages ORDER BY id`:                {"turn", "check", "fix"},
			`SELECT last_runtime FROM threads WHERE lease_extended`: {"old-speaker-1"},
			`SELECT message FROM runtime_blocks ORDER BY runtime`:   {"old-message-0", "old-message-1", "old-message-2"},
		} {
			var actual []string
			migrated.assertNoError(migrated.runQueries(t.Context(), func(tx *tx) { actual = tx.queryRows(query).collectStrings() }))
			if !slices.Equal(actual, expected) {
				t.Errorf("%s: expected %q, actual %q", query, expected, actual)
			}
		}

		restored := openTestDB(t, engine.NewDatabase(t))
		// A failed restore must roll back to the empty tables of the current format.
		if _, err := restored.Restore(t.Context(), strings.NewReader(`{"kind":"dump","version":1}`)); err == nil {
			t.Error("expected an error for a truncated dump, actual nil")
		}
		mustSucceed(restored.ListRuns(t.Context(), Filter{}))
		mustSucceed(restored.Restore(t.Context(), dump))

		var expected, actual bytes.Buffer
		migrated.writeDump(&expected, true)
		restored.writeDump(&actual, true)
		if actual.String() != expected.String() {
			t.Errorf("expected the restored database to equal the migrated one:\n%s\nactual:\n%s", &expected, &actual)
		}
	})
}

// The JSON keys in agent_versions.schedules are those of format 1, whatever the Go fields are named.
func TestStoredScheduleKeepsFormat1Keys(t *testing.T) {
	const expected = `{"Schedule":null,"Setup":{"New":true,"Settings":{},"Env":null,"Queue":"q","Priority":1,"Solo":true}}`
	stored := storedSchedule{Config: ThreadConfig{IsNew: true, Queue: "q", Priority: 1, IsScript: true}}
	if actual := string(record.Marshal(&stored)); actual != expected {
		t.Errorf("expected %s, actual %s", expected, actual)
	}
}
