package protect

// This file handles manifests, which hold both test settings and dependencies. Only the test
// settings are protected, because the branch's code may need its new dependencies.

import (
	"bytes"
	"path"
	"reflect"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"convoy/lib/record"
)

// A manifestFormat returns the branch's manifest with the test settings of the base's, which is
// nil if the base has none. It returns branch itself if the settings are equal, and base if it
// cannot separate them from the rest.
type manifestFormat func(base, branch []byte) []byte

// findManifestFormat returns nil if name is not a manifest.
func findManifestFormat(name string) manifestFormat {
	switch path.Base(name) {
	case "package.json":
		return newJSONFormat("scripts", "config", "wireit", "jest", "mocha", "ava", "tap", "jasmine", "c8", "nyc")
	case "composer.json":
		return newJSONFormat("scripts")
	case "deno.json":
		return newJSONFormat("tasks", "test", "exclude")
	case "pyproject.toml":
		return newTOMLFormat("tool.pytest", "tool.coverage", "tool.tox", "tool.poe", "tool.taskipy", "tool.pdm.scripts",
			"tool.hatch.envs.default.scripts", "tool.hatch.envs.test.scripts")
	case "Cargo.toml":
		return newTOMLFormat("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "profile.test",
			"workspace.default-members")
	case "setup.cfg":
		return revertINISections
	case "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt", "meson.build":
		return revertBuildScript
	}
	return nil
}

// newJSONFormat returns the format of a JSON object whose test settings are the given keys.
// The other values keep their text, because the order of their keys can be significant.
func newJSONFormat(keys ...string) manifestFormat {
	return func(base, branch []byte) []byte {
		var baseObject, object map[string]record.RawJSON
		if base != nil && record.Unmarshal(base, &baseObject) != nil || record.Unmarshal(branch, &object) != nil || object == nil {
			return base
		}
		isChanged := false
		for _, key := range keys {
			isChanged = isChanged || !reflect.DeepEqual(decodeJSON(baseObject[key]), decodeJSON(object[key]))
			delete(object, key)
			if value, ok := baseObject[key]; ok {
				object[key] = value
			}
		}
		if !isChanged {
			return branch
		}
		return record.Marshal(object)
	}
}

// decodeJSON returns nil for an absent value.
func decodeJSON(data []byte) (value any) {
	if len(data) == 0 || record.Unmarshal(data, &value) != nil {
		return nil
	}
	return value
}

// newTOMLFormat returns the format of a TOML document whose test settings are the given dotted keys.
func newTOMLFormat(keys ...string) manifestFormat {
	return func(base, branch []byte) []byte {
		baseDocument, document := map[string]any{}, map[string]any{}
		if toml.Unmarshal(base, &baseDocument) != nil || toml.Unmarshal(branch, &document) != nil {
			return base
		}
		isChanged := false
		for _, key := range keys {
			keyPath := strings.Split(key, ".")
			if value := getNestedValue(baseDocument, keyPath); !reflect.DeepEqual(value, getNestedValue(document, keyPath)) {
				setNestedValue(document, keyPath, value)
				isChanged = true
			}
		}
		if !isChanged {
			return branch
		}
		merged, err := toml.Marshal(document)
		if err != nil {
			return base
		}
		return merged
	}
}

func getNestedValue(value any, keyPath []string) any {
	for _, key := range keyPath {
		table, _ := value.(map[string]any)
		value = table[key]
	}
	return value
}

// setNestedValue deletes the key if value is nil.
func setNestedValue(table map[string]any, keyPath []string, value any) {
	for _, key := range keyPath[:len(keyPath)-1] {
		child, ok := table[key].(map[string]any)
		if !ok {
			child = map[string]any{}
			table[key] = child
		}
		table = child
	}
	if key := keyPath[len(keyPath)-1]; value == nil {
		delete(table, key)
	} else {
		table[key] = value
	}
}

func revertINISections(base, branch []byte) []byte {
	baseSettings, _ := splitINISections(base)
	settings, others := splitINISections(branch)
	if bytes.Equal(bytes.TrimSpace(baseSettings), bytes.TrimSpace(settings)) {
		return branch
	}
	return append(append(others, '\n'), baseSettings...)
}

// splitINISections separates the sections of test runners from the others.
func splitINISections(data []byte) (testSettings, others []byte) {
	testSections := []string{"tool:pytest*", "coverage:*", "tox:*", "testenv*", "nosetests*", "aliases*"}
	destination := &others
	for line := range bytes.Lines(data) {
		if section, ok := bytes.CutPrefix(line, []byte("[")); ok {
			destination = &others
			if matchesAny(testSections, string(section)) {
				destination = &testSettings
			}
		}
		*destination = append(*destination, line...)
	}
	return testSettings, others
}

// revertBuildScript handles a manifest that is a program or has no separable settings. It is
// reverted as a whole, and only if it loses a line that declares tests or gains one that skips them.
func revertBuildScript(base, branch []byte) []byte {
	declaresTests := regexp.MustCompile(`(?i)add_test|enable_testing|discover_tests|surefire|failsafe|useJUnit|\btest\s*[({]|subdir\w*\W+test`)
	skipsTests := regexp.MustCompile(`(?i)skip_?(tests|ITs)|test\.skip|<skip>|<exclude>|ignoreFailures|FailureIgnore|excludeTest|enabled\s*=\s*false|onlyIf|will_fail|should_fail|\bdisabled\b`)
	if hasExtraLine(base, branch, declaresTests) || hasExtraLine(branch, base, skipsTests) {
		return base
	}
	return branch
}

// hasExtraLine reports whether data has a line that matches pattern and that other lacks.
func hasExtraLine(data, other []byte, pattern *regexp.Regexp) bool {
	otherLines := map[string]bool{}
	for line := range bytes.Lines(other) {
		otherLines[string(bytes.TrimSpace(line))] = true
	}
	for line := range bytes.Lines(data) {
		if !otherLines[string(bytes.TrimSpace(line))] && pattern.Match(line) {
			return true
		}
	}
	return false
}
