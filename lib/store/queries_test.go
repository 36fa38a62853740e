package store

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"convoy/lib/testutil"
)

// findConstantQueries returns the constant statements that both engines execute, by source position.
func findConstantQueries(t *testing.T) map[string]string {
	t.Helper()
	positions, info := token.NewFileSet(), &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	var files []*ast.File
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "sqlite") || strings.HasPrefix(path, "postgres") || path == "dump_tables.go" {
			continue
		}
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	_, _ = (&types.Config{Error: func(error) {}}).Check("store", positions, files, info) // constants need no imports
	queries := map[string]string{}
	for _, file := range files {
		ast.Inspect(file, func(node ast.Node) bool {
			call, ok := node.(*ast.CallExpr)
			if !ok || len(call.Args) == 0 {
				return true
			}
			if value := info.Types[call.Args[0]].Value; value != nil && value.Kind() == constant.String {
				switch verb, _, _ := strings.Cut(constant.StringVal(value), " "); verb {
				case "SELECT", "INSERT", "UPDATE", "DELETE", "WITH":
					queries[positions.Position(call.Pos()).String()] = constant.StringVal(value)
				}
			}
			return true
		})
	}
	return queries
}

// This validates the queries that no other test executes on one of the engines.
func TestEveryQueryIsValidOnBothEngines(t *testing.T) {
	queries := findConstantQueries(t)
	t.Log(len(queries), "queries")
	if len(queries) < 100 {
		t.Fatalf("expected at least 100 queries, actual %d", len(queries))
	}
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		db := openTestDB(t, engine.NewDatabase(t))
		for position, query := range queries {
			statement, err := db.sql.PrepareContext(t.Context(), db.engine.translateQuery(query))
			if err != nil {
				t.Errorf("%s: %v", position, err)
				continue
			}
			db.assertNoError(statement.Close())
		}
	})
}
