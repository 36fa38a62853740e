package store

// This file describes the schema's tables for Dump and Restore, and converts their values to and from JSON.

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// secretColumn is the name of every column that holds the values of --env.
const secretColumn = "env"

type table struct {
	name         string
	columns      []column
	orderBy      string // the primary key or, without one, all columns
	serialColumn string // the column whose values the database generates, or ""
}

type column struct {
	name    string
	sqlType string // in SQLite's dialect
}

func (t *table) formatColumnList() string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = `"` + c.name + `"`
	}
	return strings.Join(names, ", ")
}

// listTables returns the tables of the given format. It applies the migrations to an in-memory
// database and inspects the result, so that a dump cannot omit a table or a column.
func listTables(ctx context.Context, version int) (tables []*table, err error) {
	pool, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		return nil, err
	}
	memoryDB := &DB{Name: "in memory", sql: pool, engine: &sqlite{}}
	defer memoryDB.Close()
	err = memoryDB.runQueries(ctx, func(tx *tx) {
		tx.applyMigrations(0, version)
		names := tx.queryRows(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'sqlite_sequence' ORDER BY rowid`).collectStrings()
		for _, name := range names {
			tables = append(tables, tx.inspectSQLiteTable(name))
		}
	})
	return tables, err
}

func (tx *tx) inspectSQLiteTable(name string) *table {
	t := &table{name: name}
	var c column
	tx.queryRows(`SELECT name, type FROM pragma_table_info($1)`, name).scanEach([]any{&c.name, &c.sqlType}, func() bool {
		t.columns = append(t.columns, c)
		if c.sqlType == "INTEGER" { // only BIGSERIAL is translated to it
			t.serialColumn = c.name
		}
		return true
	})
	keyColumns := tx.queryRows(`SELECT '"' || name || '"' FROM pragma_table_info($1) WHERE pk ORDER BY pk`, name).collectStrings()
	t.orderBy = strings.Join(keyColumns, ", ")
	if t.orderBy == "" {
		t.orderBy = t.formatColumnList()
	}
	return t
}

// newValue returns a pointer to a new value of the column's type.
func (c column) newValue() any {
	switch c.sqlType {
	case "INTEGER", "BIGINT":
		return new(int64)
	case "BOOLEAN":
		return new(bool)
	case "DOUBLE PRECISION":
		return new(float64)
	case "TEXT":
		return new(string)
	}
	return new(blobValue)
}

// A blobValue is the value of a BYTEA column. In a dump it is a string or, if it is not UTF-8, {"base64": …}.
type blobValue struct{ data []byte }

// Scan implements sql.Scanner.
func (b *blobValue) Scan(src any) error {
	switch value := src.(type) {
	case []byte:
		b.data = append(b.data[:0], value...)
	case string:
		b.data = append(b.data[:0], value...)
	default:
		return fmt.Errorf("BYTEA column has a value of type %T, expected bytes or text", src)
	}
	return nil
}

// appendJSONValue appends the JSON form of pointer, a result of newValue, to line.
func appendJSONValue(line []byte, pointer any) []byte {
	switch value := pointer.(type) {
	case *int64:
		return strconv.AppendInt(line, *value, 10)
	case *blobValue:
		if utf8.Valid(value.data) {
			return append(line, record.Marshal(string(value.data))...)
		}
		line = append(line, `{"base64":"`...)
		line = base64.StdEncoding.AppendEncode(line, value.data)
		return append(line, `"}`...)
	}
	return append(line, record.Marshal(pointer)...)
}

// parseValue converts the column's value in a dump, which is valid JSON or empty, to a statement argument.
func (c column) parseValue(data record.RawJSON) (any, error) {
	if len(data) == 0 || bytes.Equal(data, []byte("null")) {
		return nil, errors.New("the value is missing")
	}
	switch value := c.newValue().(type) {
	case *int64: // most values are integers, and a decoder for each would be slow
		return strconv.ParseInt(textutil.TruncateUTF8(string(data), maxNameBytes), 10, 64)
	case *blobValue:
		return parseBlob(data)
	default:
		return value, decodeDumpJSON(data, value)
	}
}

func parseBlob(data record.RawJSON) ([]byte, error) {
	if data[0] != '{' {
		var text string
		err := decodeDumpJSON(data, &text)
		return toBlob(text), err
	}
	var encoded struct {
		Base64 []byte `json:"base64"`
	}
	if err := decodeDumpJSON(data, &encoded); err != nil || len(encoded.Base64) == 0 {
		return nil, errors.New(`the value is neither a string nor {"base64": …}`)
	}
	return encoded.Base64, nil
}

// decodeDumpJSON decodes data, which must be exactly one JSON value, into v. It uses
// record.Decoder because users can edit a dump, and need exact errors.
func decodeDumpJSON(data []byte, v any) error {
	decoder := record.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(v); err != nil {
		return err
	}
	if offset := decoder.InputOffset(); len(bytes.TrimSpace(data[offset:])) > 0 {
		return fmt.Errorf("unexpected data after the JSON value, at byte %d", offset)
	}
	return nil
}
