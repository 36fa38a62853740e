package testutil

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// AssertValidRecords fails the test unless every line of jsonl matches schema/records.json.
// It is stricter than the schema, because it also rejects kinds and fields that are not described.
func AssertValidRecords(t testing.TB, jsonl []byte) {
	t.Helper()
	if err := validateRecords(jsonl); err != nil {
		t.Error(err)
	}
}

func runRecordsCommand(ts *testscript.TestScript, negated bool, args []string) {
	stdout := ts.ReadFile("stdout")
	if len(args) > 0 || stdout == "" {
		ts.Fatalf("usage: [!] records, after a command that printed some")
	}
	err := validateRecords([]byte(stdout))
	if !negated {
		ts.Check(err)
	} else if err == nil {
		ts.Fatalf("expected an invalid record, but all records are valid")
	}
}

func validateRecords(jsonl []byte) error {
	schemaByKind, err := compileStrictSchemas()
	if err != nil {
		return err
	}
	for line := range bytes.Lines(jsonl) {
		if err := validateRecord(schemaByKind, line); err != nil {
			return fmt.Errorf("%.500s\ndoes not match schema/records.json: %w", line, err)
		}
	}
	return nil
}

func validateRecord(schemaByKind map[string]*jsonschema.Schema, line []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(line))
	if err != nil {
		return err
	}
	kind, _ := getJSONField(value, "kind").(string)
	schema := schemaByKind[kind]
	if schema == nil {
		return fmt.Errorf("kind %q is not described", kind)
	}
	return schema.Validate(value)
}

// compileStrictSchemas returns the schema of each record kind, modified to reject unknown fields.
var compileStrictSchemas = sync.OnceValues(func() (map[string]*jsonschema.Schema, error) {
	path := filepath.Join(GetRepositoryRoot(), "schema", "records.json")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	refByKind := map[string]string{}
	for _, rule := range getJSONField(document, "allOf").([]any) {
		kind := getJSONField(rule, "if", "properties", "kind", "const").(string)
		refByKind[kind] = getJSONField(rule, "then", "$ref").(string)
	}
	for name, definition := range getJSONField(document, "$defs").(map[string]any) {
		// The other definitions are included in these, and must stay open to their fields.
		if refByKind[name] != "" || getJSONField(definition, "type") == "object" {
			definition.(map[string]any)["unevaluatedProperties"] = false
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource(path, document); err != nil {
		return nil, err
	}
	schemaByKind := map[string]*jsonschema.Schema{}
	for kind, ref := range refByKind {
		schemaByKind[kind], err = compiler.Compile(path + ref)
		if err != nil {
			return nil, err
		}
	}
	return schemaByKind, nil
})

// getJSONField returns the value at path in decoded JSON, or nil if there is none.
func getJSONField(value any, path ...string) any {
	for _, name := range path {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}
