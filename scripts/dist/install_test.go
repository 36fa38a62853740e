// Package dist_test tests what is installed: the files, the manual and the completions.
package dist_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"convoy/lib/testutil"
)

func TestInstalled(t *testing.T) {
	tree := filepath.Join(t.TempDir(), "tree")
	prefix := filepath.Join(t.TempDir(), "a prefix")
	runDistScript(t, "stage.sh", testutil.BuildCommands(t), tree)
	runDistScript(t, "install.sh", prefix, tree)
	if actual, expected := listFiles(t, prefix), listFiles(t, tree); !slices.Equal(actual, expected) {
		t.Errorf("expected installed files %v, actual %v", expected, actual)
	}
	t.Run("manual", func(t *testing.T) { testManual(t, prefix) })
	t.Run("completion", func(t *testing.T) { testCompletion(t, prefix) })
	runDistScript(t, "install.sh", prefix)
	if remaining := listFiles(t, prefix); len(remaining) > 0 {
		t.Errorf("expected no files after uninstalling, actual %v", remaining)
	}

	t.Run("beside another convoy", func(t *testing.T) {
		foreignFiles := []string{"bin/convoy", "share/man/man1/convoy.1"}
		for _, file := range foreignFiles {
			requireNoError(t, os.WriteFile(filepath.Join(prefix, file), []byte("theirs"), 0o755))
		}
		runDistScript(t, "install.sh", prefix, tree)
		for _, name := range listCommandNames(t) {
			out, err := exec.Command(filepath.Join(prefix, "bin", name), "--version").Output()
			if err != nil || !strings.HasPrefix(string(out), name+" ") {
				t.Errorf("%s --version: expected the command's name, actual %q (error: %v)", name, out, err)
			}
		}
		runDistScript(t, "install.sh", prefix)
		remaining := listFiles(t, prefix)
		contents := readFile(t, prefix, foreignFiles[0]) + readFile(t, prefix, foreignFiles[1])
		if !slices.Equal(remaining, foreignFiles) || contents != "theirstheirs" {
			t.Errorf("expected only the unmodified files %v, actual %v with contents %q", foreignFiles, remaining, contents)
		}
	})
}

// unrenderedLinePattern matches the Markdown lines that have no text in roff: code fences and HTML comments.
var unrenderedLinePattern = regexp.MustCompile("(?m)^(```.*|<!--.*-->$)")

// testManual checks that each command has a page with every flag of its --help, and that the conversion to roff
// loses no word.
func testManual(t *testing.T, prefix string) {
	plain := strings.NewReplacer(`\-`, "-", `\fB`, "", `\fI`, "", `\fR`, "", `\fP`, "")
	for _, name := range listCommandNames(t) {
		help, err := exec.Command(filepath.Join(prefix, "bin", name), "--help").Output()
		requireNoError(t, err)
		_, options, _ := strings.Cut(plain.Replace(readFile(t, prefix, "share/man/man1", name+".1")), ".SH OPTIONS\n")
		options, _, _ = strings.Cut(options, "\n.SH ")
		for _, flag := range regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?(--[a-z-]+)`).FindAllStringSubmatch(string(help), -1) {
			if !strings.Contains(options, flag[1]) {
				t.Errorf("the OPTIONS of %s lack %s", name, flag[1])
			}
		}
	}
	pages, _ := filepath.Glob(filepath.Join(testutil.GetRepositoryRoot(), "man", "*.[1-8].md"))
	for _, page := range pages {
		name := strings.TrimSuffix(filepath.Base(page), ".md")
		rest := readFile(t, prefix, "share/man/man"+name[len(name)-1:], name)
		_, source, _ := strings.Cut(unrenderedLinePattern.ReplaceAllString(readFile(t, page), ""), "\n")
		for _, word := range regexp.MustCompile(`[A-Za-z]+`).FindAllString(source, -1) {
			var found bool
			_, rest, found = strings.Cut(rest, word)
			if !found {
				t.Errorf("%s loses text at or before %q; is there a <tag> outside backquotes, or a bare | in a table?", name, word)
				break
			}
		}
	}
}

// listCommandNames returns the names of all commands except convoy.
func listCommandNames(t *testing.T) []string {
	names, err := fs.Glob(os.DirFS(filepath.Join(testutil.GetRepositoryRoot(), "cmd")), "convoy-*")
	requireNoError(t, err)
	return names
}

func runDistScript(t *testing.T, name string, args ...string) {
	t.Helper()
	cmd := exec.Command("scripts/dist/"+name, args...)
	cmd.Dir = testutil.GetRepositoryRoot()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

func listFiles(t *testing.T, dir string) (paths []string) {
	t.Helper()
	requireNoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	requireNoError(t, err)
	return string(data)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
