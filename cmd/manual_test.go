package cmd_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"convoy/lib/testutil"
)

func readMarkdownPages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, glob := range []string{"*.md", "man/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(testutil.GetRepositoryRoot(), glob))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

var (
	synopsisPattern = regexp.MustCompile(`(?s)## SYNOPSIS\n.*?\n## `)
	outputPattern   = regexp.MustCompile("(?s)```text\n.*?\n```")
	examplePattern  = regexp.MustCompile(`(?m)^    (?:.*\|\n)?.*\bconvoy-[a-z]+\b.*$`)
	// nonRunnablePattern matches examples that do not exit, or that need a terminal, user input, another machine or a
	// queued script.
	nonRunnablePattern = regexp.MustCompile(` -f\b|convoy-(serve (-|$)|connect|attach|answer|step|await)|ssh |postgres:|npm |--agent |\$version|review-`)
)

// exampleSetupScript creates the repository, files and threads that the examples refer to.
const exampleSetupScript = `new-project; cd project; gh >issues.json
echo 'all:' >>Makefile; touch work-here report.json; git add .; git commit -qm more; git init -q --bare ../origin
git remote add origin ../origin; git push -qu origin main
echo '- [ ] fix it' >TODO.md; printf 'Summary\nfix it\n' >export.csv
convoy-run -t fix hello; convoy-run -t issue-1 --worktree hello
convoy-run -t old -r shell 'test -e ~/again || { touch ~/again; false; }' || true
convoy-send -r shell true`

// TestExamples runs the examples of the README and the manual, page by page, with a
// fake agent. In an example that cannot run here, the commands only parse their arguments.
func TestExamples(t *testing.T) {
	t.Parallel()
	parsers := t.TempDir()
	commands, _ := filepath.Glob(filepath.Join(testutil.BuildCommands(t), "convoy-*"))
	for _, command := range commands {
		script := "#!/bin/sh\n'" + command + `' --help "$@" >/dev/null || kill "$EXAMPLE"` + "\n"
		if err := os.WriteFile(filepath.Join(parsers, filepath.Base(command)), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for path, text := range readMarkdownPages(t) {
		lines := examplePattern.FindAllString(outputPattern.ReplaceAllString(synopsisPattern.ReplaceAllString(text, ""), ""), -1)
		if len(lines) == 0 || strings.Contains(path, "convoy-recipes") { // covered by TestRecipes
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			env := newTestEnvironment(t)
			env.variables = append(env.variables, strings.Replace(env.variables[1], "PATH=", "PATH="+testutil.GetRepositoryRoot()+"/testdata/recipes/bin:", 1))
			env.runCommand("sh", "-ec", exampleSetupScript)
			for _, line := range lines {
				script := `cd project; exec bash -o pipefail -c "$1"`
				if nonRunnablePattern.MatchString(line) {
					script = `cd project; export EXAMPLE=$$; PATH=` + parsers + `:$PATH; ssh() { shift; "$@"; }; eval "$1"`
				} else if strings.Contains(line, "convoy-wait --timeout") {
					script = `convoy-work -f & trap 'kill $!; wait' EXIT; cd project; bash -o pipefail -c "$1"`
				}
				if _, err := env.tryCommand("\n", "sh", "-c", script, "sh", line); err != nil {
					t.Errorf("%s\n%v", line, err)
				}
			}
		})
	}
}

func TestLinksResolve(t *testing.T) {
	for path, text := range readMarkdownPages(t) {
		var targets []string
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)\)`).FindAllStringSubmatch(text, -1) {
			targets = append(targets, filepath.Join(filepath.Dir(path), link[1]))
		}
		for _, page := range regexp.MustCompile(`\b(convoy[a-z-]*)\((\d)\)`).FindAllStringSubmatch(text, -1) {
			targets = append(targets, filepath.Join(testutil.GetRepositoryRoot(), "man", page[1]+"."+page[2]+".md"))
		}
		for _, link := range regexp.MustCompile(`\[(Test[^]]+)\]\(([^)]+)\)`).FindAllStringSubmatch(text, -1) {
			source, _ := os.ReadFile(filepath.Join(filepath.Dir(path), link[2])) // a missing file is reported below
			for name := range strings.SplitSeq(link[1], ", ") {
				if !strings.Contains(string(source), "func "+name+"(") {
					t.Errorf("%s: %s has no %s", path, link[2], name)
				}
			}
		}
		for _, target := range targets {
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
