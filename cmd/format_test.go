package cmd_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"convoy/lib/testutil"
	"convoy/schema"
)

// TestFormats opens a database of each schema version, as testdata/format/make.sh
// created it. Scenario vN.txtar starts with a copy of vN.db.gz at $WORK/convoy.db, and may use:
//
//	shows FILE    run each "$ COMMAND" in FILE, which must print the records below it
func TestFormats(t *testing.T) {
	dir := filepath.Join(testutil.GetRepositoryRoot(), "testdata", "format")
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		params := newModelScriptParams(t, engine)
		params.Dir = ""
		params.Files = nil
		params.Cmds["shows"] = assertCommandOutputs
		for version := range schema.Migrations {
			scenario := filepath.Join(dir, fmt.Sprintf("v%d.txtar", version+1))
			if _, err := os.Stat(scenario); err != nil && version+1 == len(schema.Migrations) {
				continue // the current format gets its fixture when it is released
			}
			params.Files = append(params.Files, scenario)
		}
		setup := params.Setup
		params.Setup = func(env *testscript.Env) error {
			name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
			if err := decompressFile(filepath.Join(dir, name+".db.gz"), filepath.Join(env.WorkDir, "convoy.db")); err != nil {
				return err
			}
			return setup(env)
		}
		testscript.Run(t, params)
	})
}

func decompressFile(from, to string) error {
	compressed, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return err
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

func assertCommandOutputs(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 1 {
		ts.Fatalf("usage: shows FILE")
	}
	for section := range strings.SplitSeq(strings.TrimPrefix(ts.ReadFile(args[0]), "$ "), "\n$ ") {
		lines := strings.Split(strings.TrimSpace(section), "\n")
		command := lines[0]
		expected := lines[1:]
		ts.Check(ts.Exec("sh", "-c", command+" >shown"))
		actual := strings.Split(strings.TrimSpace(ts.ReadFile("shown")), "\n")
		for i := range min(len(actual), len(expected)) {
			var actualRecord, expectedRecord any
			ts.Check(json.Unmarshal([]byte(actual[i]), &actualRecord))
			ts.Check(json.Unmarshal([]byte(expected[i]), &expectedRecord))
			if !containsJSON(actualRecord, expectedRecord) {
				ts.Fatalf("%s: line %d: expected\n%s\nactual\n%s", command, i+1, expected[i], actual[i])
			}
		}
		if len(actual) != len(expected) {
			ts.Fatalf("%s: expected %d lines, actual %d", command, len(expected), len(actual))
		}
	}
}

// containsJSON reports whether actual equals expected, ignoring object keys that only actual has: records may gain
// fields.
func containsJSON(actual, expected any) bool {
	switch expected := expected.(type) {
	case map[string]any:
		fields, ok := actual.(map[string]any)
		for name, value := range expected {
			ok = ok && containsJSON(fields[name], value)
		}
		return ok
	case []any:
		items, ok := actual.([]any)
		return ok && slices.EqualFunc(items, expected, containsJSON)
	}
	return actual == expected
}
