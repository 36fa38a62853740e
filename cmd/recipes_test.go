package cmd_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"convoy/lib/testutil"
)

// TestRecipes runs each recipe of convoy-recipes(7) verbatim. The scenario with the same name reads it from
// ~/recipe, and enters a new repository with "project". The agent and the programs that use the network are
// replaced by stubs.
func TestRecipes(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testutil.GetRepositoryRoot(), "man", "convoy-recipes.7.md"))
	if err != nil {
		t.Fatal(err)
	}
	params := testutil.NewScriptParams(t, "recipes")
	dir := params.Dir
	setup := params.Setup
	recipes := map[string]string{}
	params.Dir = ""
	for _, section := range strings.Split(string(page), "\n### ")[1:] {
		title, text, _ := strings.Cut(section, "\n")
		name := strings.ReplaceAll(strings.ToLower(title), " ", "-")
		for _, line := range regexp.MustCompile(`(?m)^    (.*\n)`).FindAllStringSubmatch(text, -1) {
			recipes["script-"+name] += line[1]
		}
		params.Files = append(params.Files, filepath.Join(dir, name+".txtar"))
	}
	params.Setup = func(env *testscript.Env) error {
		if err := setup(env); err != nil {
			return err
		}
		env.Setenv("PATH", filepath.Join(dir, "bin")+":"+env.Getenv("PATH"))
		return os.WriteFile(filepath.Join(env.WorkDir, "recipe"), []byte(recipes[filepath.Base(env.WorkDir)]), 0o600)
	}
	params.Cmds["project"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(ts.Exec("new-project"))
		ts.Check(ts.Chdir("project"))
	}
	testscript.Run(t, params)
}
