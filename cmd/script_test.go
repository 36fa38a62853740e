// Package cmd_test contains the end-to-end tests, which run the built commands together.
package cmd_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"convoy/lib/testutil"
)

func TestScript(t *testing.T) { testscript.Run(t, testutil.SQLite.NewScriptParams(t, "script")) }

func TestPostgresScript(t *testing.T) {
	testscript.Run(t, testutil.Postgres.NewScriptParams(t, "script"))
}
