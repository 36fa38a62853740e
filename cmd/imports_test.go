package cmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"convoy/lib/testutil"
)

// layers lists the rows of ARCHITECTURE.md from top to bottom. An entry covers the packages below
// its directory too. A package may import only from its own row and from later rows.
var layers = [][]string{
	{"cmd"},
	{"lib/command"},
	{"lib/web", "lib/mcp"},
	{"lib/agent", "lib/workflow"},
	{"lib/pipeline"},
	{"lib/queue"},
	{"lib/runtime"},
	{"lib/cli"},
	{"lib/execution"},
	{"lib/store", "schema"},
	{"lib/policy"},
	{"lib/transcript", "lib/config"},
	{"lib/record"},
	{"lib/exitcode", "lib/textutil"},
}

type goPackage struct {
	path         string
	imports      []string
	dependencies []string
	hasTests     bool
}

// listPackages returns the packages of cmd and lib, with "convoy/" removed from every path.
func listPackages(t *testing.T) []goPackage {
	t.Helper()
	const format = `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}};{{or .TestGoFiles .XTestGoFiles}}`
	output, err := exec.Command("go", "list", "-f", format, "convoy/cmd/...", "convoy/lib/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var packages []goPackage
	for line := range strings.Lines(strings.NewReplacer("convoy/lib/", "lib/", "convoy/cmd", "cmd", "convoy/schema", "schema").Replace(string(output))) {
		fields := strings.Split(strings.TrimSpace(line), ";")
		packages = append(packages, goPackage{fields[0], strings.Fields(fields[1]), strings.Fields(fields[2]), fields[3] != "[]"})
	}
	return packages
}

// findLayer returns the index in layers of the package at path, or -1.
func findLayer(path string) int {
	return slices.IndexFunc(layers, func(row []string) bool {
		return slices.ContainsFunc(row, func(directory string) bool { return strings.HasPrefix(path+"/", directory+"/") })
	})
}

func isTestSupport(path string) bool {
	return strings.HasPrefix(path, "lib/testutil") || strings.HasPrefix(path, "lib/") && strings.HasSuffix(path, "test")
}

func TestImportsFollowTheLayers(t *testing.T) {
	for _, pkg := range listPackages(t) {
		if isTestSupport(pkg.path) {
			continue
		}
		layer := findLayer(pkg.path)
		if layer < 0 {
			t.Errorf("%s is in no layer", pkg.path)
		}
		for _, imported := range pkg.imports {
			switch importedLayer := findLayer(imported); {
			case isTestSupport(imported):
				t.Errorf("%s imports %s, which is for tests only", pkg.path, imported)
			case importedLayer >= 0 && importedLayer < layer:
				t.Errorf("%s imports %s, which is in a higher layer", pkg.path, imported)
			case pkg.path != "lib/record" && (strings.HasPrefix(imported, "encoding/json") || strings.HasSuffix(imported, "/go-json")):
				t.Errorf("%s imports %s; expected it to use the codec in lib/record", pkg.path, imported)
			}
		}
	}
}

// The middle of the pipeline must work without a database, and a command pays at start-up for all that it links.
func TestPackagesLinkOnlyWhatTheyNeed(t *testing.T) {
	forbidden := map[string][]string{
		`lib/pipeline/(spawn|normalize|remote)|lib/runtime.*|lib/execution/.*|cmd/convoy-connect`: {"lib/store"},
		`cmd/multicall/filter`: {"lib/store", "net/http"},
		`cmd/multicall/store`:  {"lib/web", "net/http"},
		`lib/policy`:           {"database/sql", "os/exec", "net/http"},
	}
	for _, pkg := range listPackages(t) {
		for pattern, dependencies := range forbidden {
			if !regexp.MustCompile(`^(`+pattern+`)$`).MatchString(pkg.path) || isTestSupport(pkg.path) {
				continue
			}
			for _, dependency := range dependencies {
				if slices.Contains(pkg.dependencies, dependency) {
					t.Errorf("%s depends on %s", pkg.path, dependency)
				}
			}
		}
	}
}

func TestEveryLibraryPackageHasTests(t *testing.T) {
	for _, pkg := range listPackages(t) {
		if strings.HasPrefix(pkg.path, "lib/") && !isTestSupport(pkg.path) && !pkg.hasTests {
			t.Errorf("%s has no test files", pkg.path)
		}
	}
}

func TestEveryCommandIsInAMulticallExecutable(t *testing.T) {
	directories, _ := filepath.Glob(filepath.Join(testutil.GetRepositoryRoot(), "cmd", "convoy*")) // the pattern is valid
	if len(directories) == 0 {
		t.Fatal("expected directories named cmd/convoy*, found none")
	}
	for _, directory := range directories {
		if _, err := os.Stat(filepath.Join(testutil.BuildCommands(t), filepath.Base(directory))); err != nil {
			t.Errorf("expected an entry in cmd/multicall: %v", err)
		}
	}
}
