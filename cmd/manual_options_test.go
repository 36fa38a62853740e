package cmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"convoy/lib/testutil"
)

// manualOptionsSection captures the body of a page's OPTIONS section, after the generator's comment.
var manualOptionsSection = regexp.MustCompile(`(?s)\n## OPTIONS\n(?:\s*<!--.*?-->)?(.*?)\n## `)

// TestManualOptionsMatchGrammar checks that every command has a manual page, and that the
// page's OPTIONS section equals the output of "COMMAND --manual".
func TestManualOptionsMatchGrammar(t *testing.T) {
	t.Parallel()
	commandDirectories, err := filepath.Glob(filepath.Join(testutil.GetRepositoryRoot(), "cmd", "convoy-*"))
	if err != nil || len(commandDirectories) == 0 {
		t.Fatalf("expected directories that match cmd/convoy-*, found none (error: %v)", err)
	}
	for _, directory := range commandDirectories {
		name := filepath.Base(directory)
		t.Run(name, func(t *testing.T) {
			command := exec.Command(filepath.Join(testutil.BuildCommands(t), name), "--manual")
			command.Env = testutil.NewEnvironment(t, t.TempDir())
			expected, err := command.Output()
			if err != nil {
				t.Fatalf("running %s --manual: %v", name, err)
			}
			pagePath := "man/" + name + ".1.md"
			page, err := os.ReadFile(filepath.Join(testutil.GetRepositoryRoot(), pagePath))
			if err != nil {
				t.Fatal(err)
			}
			match := manualOptionsSection.FindSubmatch(page)
			if match == nil {
				t.Fatalf("%s has no OPTIONS section: add the heading and run `make manual-options`", pagePath)
			}
			expectedLine, actualLine := findDifferingOptionLines(string(expected), string(match[1]))
			if expectedLine != actualLine {
				t.Errorf("the OPTIONS section of %s differs from the grammar of %s: run `make manual-options`\nexpected: %q\nactual:   %q",
					pagePath, name, expectedLine, actualLine)
			}
		})
	}
}

// findDifferingOptionLines returns the first pair of lines in which expected and actual
// differ, or two empty strings if the texts are equal apart from surrounding white space.
func findDifferingOptionLines(expected, actual string) (expectedLine, actualLine string) {
	const terminator = "\n(end of section)"
	expectedLines := strings.Split(strings.TrimSpace(expected)+terminator, "\n")
	actualLines := strings.Split(strings.TrimSpace(actual)+terminator, "\n")
	for i := range min(len(expectedLines), len(actualLines)) {
		if expectedLines[i] != actualLines[i] {
			return expectedLines[i], actualLines[i]
		}
	}
	return "", ""
}
