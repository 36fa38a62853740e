package testutil

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// NewScriptParams is like the function NewScriptParams, but runs the scenarios on engine e.
// A line that applies to only one engine starts with [sqlite] or [postgres]. The command
// "newdb NAME ENGINE" sets $NAME to an additional database.
func (e Engine) NewScriptParams(t *testing.T, dir string) testscript.Params {
	t.Helper()
	params := NewScriptParams(t, dir)
	baseSetup := params.Setup
	baseCondition := params.Condition
	params.Condition = func(name string) (bool, error) {
		if engine := Engine(name); engine == SQLite || engine == Postgres || baseCondition == nil {
			return engine == e, nil
		}
		return baseCondition(name)
	}
	params.Cmds["newdb"] = func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) != 2 {
			ts.Fatalf("usage: newdb NAME ENGINE")
		}
		ts.Setenv(args[0], Engine(args[1]).NewDatabase(t))
	}
	if e == SQLite {
		return params
	}
	server := GetSharedPostgres(t)
	params.Files = listDatabaseScenarios(t, params.Dir)
	params.Dir = ""
	params.Setup = func(env *testscript.Env) error {
		url, err := server.createDatabase()
		if err == nil {
			err = baseSetup(env)
		}
		env.Setenv("CONVOY_DB", url)
		return err
	}
	return params
}

var databaseCommandPattern = regexp.MustCompile(`convoy-(send|append|run|schedule|serve|ls|dump|tail)\b`)

// listDatabaseScenarios returns the scenarios in dir that use a database. The engine cannot affect the others.
func listDatabaseScenarios(t *testing.T, dir string) []string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "*.txtar"))
	return slices.DeleteFunc(files, func(file string) bool {
		text, err := os.ReadFile(file)
		return err == nil && !databaseCommandPattern.Match(text)
	})
}
