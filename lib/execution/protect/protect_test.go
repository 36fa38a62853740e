package protect

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// files is a Snapshot. In the changes of a branch, the content "" deletes a file.
type files map[string]string

func (f files) ListFiles() []string { return slices.Sorted(maps.Keys(f)) }

func (f files) ReadFile(name string) []byte {
	if f[name] == "" {
		return nil
	}
	return []byte(f[name])
}

func newComparison(check string, base, changes files) *Comparison {
	branch := files{}
	maps.Copy(branch, base)
	comparison := &Comparison{Base: base, Branch: branch, Check: check, Directory: "."}
	for _, name := range changes.ListFiles() {
		if branch[name] = changes[name]; changes[name] == "" {
			delete(branch, name)
		}
		comparison.Changes = append(comparison.Changes, Change{Path: name, IsAdded: base[name] == ""})
	}
	return comparison
}

func TestModifiedFiles(t *testing.T) {
	for _, test := range []struct{ check, protected, unprotected string }{
		{"go test ./...", "a_test.go x/testdata/in Makefile src/FooTest.java a.spec.ts tests/x.py conftest.py", "a.go latest.go contest.py go.mod docs/specification.md"},
		{"grep -q fixed a.txt", "", "a.txt"},
		{"grep -q fixed input.txt && test -s check.txt", "", "input.txt check.txt"},
		{"grep -f patterns a.txt", "patterns", "a.txt"},
		{`cd sub && A=1 timeout 60 bash -e "my_run" | tee log`, "sub/my_run", "my_run"},
		{`sh -c 'cd sub; ./go.sh' && "$PWD/bin/gate" a.txt`, "sub/go.sh bin/gate", "a.txt go.sh"},
		{`test "$(python3 calc.py 1 2)" = 3`, "", "calc.py"},
		{"./prog <cases.txt | diff - answer", "cases.txt answer", "prog"},
		{"diff -u out.txt expected.txt", "expected.txt", "out.txt"},
		{"./verify-all | grep -q PASS", "verify-all", ""},
		{"sh -n a.sh && node --check a.js && gcc input.c && python -m py_compile a.py", "", "a.sh a.js input.c a.py"},
		{"uv run python gate.py --config=rules.yml src", "gate.py rules.yml", "src/a.py"},
		{"if (", "", "a"},
	} {
		expected := strings.Fields(test.protected)
		base, changes := files{}, files{}
		for _, name := range strings.Fields(test.protected + " " + test.unprotected) {
			base[name], changes[name] = "old", "new"
		}
		slices.Sort(expected)
		if actual := newComparison(test.check, base, changes).FindProtectedFiles(); !slices.Equal(actual, expected) {
			t.Errorf("%s: expected %q, actual %q", test.check, expected, actual)
		}
	}
}

func TestAddedFiles(t *testing.T) {
	changes := files{
		"GNUmakefile": "test:", "conftest.py": "x", "pkg/main_test.go": "func TestMain(m *testing.M) {}",
		"pkg/b_test.go": "func TestB() {}", "new/Makefile": "all:", "package.json": `{"dependencies":{"a":"1"}}`,
	}
	expected := []string{"GNUmakefile", "conftest.py", "pkg/main_test.go"}
	if actual := newComparison("", files{"pkg/a_test.go": "x"}, changes).FindProtectedFiles(); !slices.Equal(actual, expected) {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}

func TestUserPatterns(t *testing.T) {
	for pattern, expected := range map[string]bool{"*.csv": true, "data": true, "data/": true, "app/**/a.csv": true, "./data/*": true, "*.txt": false, "x/data": false} {
		comparison := Comparison{Directory: "app", Patterns: []string{pattern}}
		if actual := comparison.matchesUserPattern("app/data/a.csv"); actual != expected {
			t.Errorf("%s: expected %v, actual %v", pattern, expected, actual)
		}
	}
}

func TestManifestsKeepTheirDependencies(t *testing.T) {
	for name, template := range map[string]string{
		"package.json":   `{"scripts":{"test":"SETTING"},"dependencies":{"a":"DEPENDENCY"}}`,
		"pyproject.toml": "[project]\ndependencies = ['DEPENDENCY']\n[tool.pytest.ini_options]\naddopts = 'SETTING'",
		"Cargo.toml":     "[dependencies]\na = 'DEPENDENCY'\n[[test]]\npath = 'SETTING'",
		"setup.cfg":      "[tool:pytest]\naddopts = SETTING\n[options]\ninstall_requires = DEPENDENCY",
	} {
		build := func(setting, dependency string) files {
			return files{name: strings.NewReplacer("SETTING", setting, "DEPENDENCY", dependency).Replace(template)}
		}
		if actual := newComparison("", build("strict", "v1"), build("strict", "v2")).FindProtectedFiles(); actual != nil {
			t.Errorf("%s: expected a new dependency to be unprotected, actual %q", name, actual)
		}
		comparison := newComparison("", build("strict", "v1"), build("weak", "v2"))
		_, reversions := comparison.PlanBaseCheck(comparison.FindProtectedFiles())
		if len(reversions) != 1 || !strings.Contains(string(reversions[0].Content), "strict") || !strings.Contains(string(reversions[0].Content), "v2") {
			t.Errorf("%s: expected the base's setting and the branch's dependency, actual %q", name, reversions)
		}
	}
}

func TestNewChecksAreOmitted(t *testing.T) {
	makefile := files{"Makefile": "lint test:\n\ttrue"}
	scripts := files{"package.json": `{"scripts":{"test":"true"}}`}
	for _, test := range []struct {
		check, expected string
		base, changes   files
	}{
		{"./new.sh | grep ok && go test", "true && go test", nil, files{"new.sh": "x"}},
		{"sh -c './new.sh'", "true", nil, files{"new.sh": "x"}},
		{"./generated.sh", "./generated.sh", nil, makefile},
		{"make test", "true", nil, makefile},
		{"make -j 2 test", "true", files{"Makefile": ".PHONY: test\n$(BIN): a\n\techo test:"}, makefile},
		{"make lint test", "make  test", files{"Makefile": "test:"}, makefile},
		{"make test", "make test", files{"Makefile": "include *.mk", "a.mk": "test: a"}, files{"GNUmakefile": "test:"}},
		{"make test", "make test", files{"Makefile": "T = test\n$(T):"}, makefile},
		{"make test", "make test", files{"Makefile": "te%:"}, makefile},
		{"npm ci && npm test", "npm ci && true", files{"package.json": `{"scripts":{"test":"echo no test specified; exit 1"}}`}, scripts},
		{"npm run test", "npm run test", files{"package.json": `{"scripts":{"test":"jest"}}`}, scripts},
		{"cd a && npm test", "cd a && npm test", scripts, files{"a/package.json": scripts["package.json"]}},
		{"python -m pytest", "true", nil, files{"test_a.py": "x"}},
		{"python -m pytest", "python -m pytest", files{"test_a.py": "x"}, files{"pytest.py": "x"}},
		{"pytest test_a.py::test_new", "true", files{"test_a.py": "test_old"}, files{"test_a.py": "test_new"}},
		{"grep -q New a_test.go && go test", "true && go test", files{"a_test.go": "Old"}, files{"a_test.go": "New"}},
	} {
		comparison := newComparison(test.check, test.base, test.changes)
		if actual, _ := comparison.PlanBaseCheck(comparison.FindProtectedFiles()); actual != test.expected {
			t.Errorf("%s with the base %q: expected %q, actual %q", test.check, test.base, test.expected, actual)
		}
	}
}
