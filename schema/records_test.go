package schema_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The test scans the source instead of a list of types, so that it also covers new types.
func TestEveryKindAndFieldIsDescribed(t *testing.T) {
	var schema struct {
		Defs map[string]struct {
			Description string
			Properties  map[string]struct {
				Description string
				Ref         string `json:"$ref"`
			}
		} `json:"$defs"`
	}
	text := readFile(t, "records.json")
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		t.Fatal(err)
	}
	described := map[string]bool{}
	for name, def := range schema.Defs {
		if def.Description == "" {
			t.Errorf("expected a description of %s, actual none", name)
		}
		for field, property := range def.Properties {
			described[field] = described[field] || property.Description != "" || property.Ref != ""
		}
	}
	var source string
	paths, _ := filepath.Glob("../lib/record/*.go")
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			source += readFile(t, path)
		}
	}
	fields := regexp.MustCompile(`json:"(\w+)`).FindAllStringSubmatch(source, -1)
	kinds := regexp.MustCompile(`(?m)^(?:const)?\s+Kind\w+\s+= "(.+?)"`).FindAllStringSubmatch(source, -1)
	if len(fields) == 0 || len(kinds) == 0 {
		t.Fatal("found no fields or no kinds in lib/record")
	}
	for _, field := range fields {
		if !described[field[1]] && field[1] != "events" { // it occurs only inside a bundle's string
			t.Errorf("expected a description of field %s, actual none", field[1])
		}
	}
	for _, kind := range kinds {
		if !strings.Contains(text, `{"const": "`+kind[1]+`"}`) {
			t.Errorf("expected a description of kind %s, actual none", kind[1])
		}
	}
}

func TestSchemaAllowsExtensionsAndRejectsInvalidRecords(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("records.json")
	if err != nil {
		t.Fatal(err)
	}
	for line, valid := range map[string]bool{
		`{"kind":"mine","text":7}`:                                         true,
		`{"kind":"text","text":"hi","mine":1}`:                             true,
		`{"text":"hi"}`:                                                    false,
		`{"kind":"text"}`:                                                  false,
		`{"kind":"text","text":7}`:                                         false,
		`{"kind":"text","text":"hi","n":"1"}`:                              false,
		`{"kind":"run-end","run":"R","reason":"exit","durationMs":0}`:      true,
		`{"kind":"run-end","run":"R","reason":"tiredness","durationMs":0}`: false,
	} {
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(line))
		if err := schema.Validate(value); (err == nil) != valid {
			t.Errorf("%s: expected valid = %v, actual error %v", line, valid, err)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
