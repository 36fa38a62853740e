package serve

import (
	"context"
	"slices"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/exitcode"
	"convoy/lib/store"
	"convoy/lib/web"
)

type keyCommand struct {
	Add    addKeyCommand    `cmd:"" help:"Create a key, and print its secret. The secret cannot be shown again."`
	Ls     listKeysCommand  `cmd:"" aliases:"list" help:"List the keys."`
	Revoke revokeKeyCommand `cmd:"" help:"Revoke a key, and close its open streams."`
}

type addKeyCommand struct {
	Name string `arg:"" help:"Name of the key."`
	Role string `required:"" placeholder:"ROLE" help:"admin (full access), worker (convoy-connect) or viewer (read-only)."`

	root *command
}

func (c *addKeyCommand) Run(ctx context.Context) error {
	role := web.Role(strings.ToLower(c.Role))
	if !slices.Contains([]web.Role{web.RoleAdmin, web.RoleWorker, web.RoleViewer}, role) {
		return exitcode.Usage.Errorf("unknown role %q", c.Role).Hintf("the roles are admin, worker and viewer")
	}
	return c.root.runAndPrintKeys(ctx, func(db *store.DB) ([]*store.APIKey, error) {
		key, err := db.AddKey(ctx, c.Name, string(role), 0)
		return []*store.APIKey{key}, err
	})
}

type listKeysCommand struct{ root *command }

func (c *listKeysCommand) Run(ctx context.Context) error {
	return c.root.runAndPrintKeys(ctx, func(db *store.DB) ([]*store.APIKey, error) { return db.ListKeys(ctx) })
}

type revokeKeyCommand struct {
	Name string `arg:"" help:"Name of the key."`

	root *command
}

func (c *revokeKeyCommand) Run(ctx context.Context) error {
	return c.root.runAndPrintKeys(ctx, func(db *store.DB) ([]*store.APIKey, error) {
		key, err := db.RevokeKey(ctx, c.Name)
		return []*store.APIKey{key}, err
	})
}

// runAndPrintKeys opens the database, calls operation, and prints the keys that it returns.
func (c *command) runAndPrintKeys(ctx context.Context, operation func(*store.DB) ([]*store.APIKey, error)) error {
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	keys, err := operation(db)
	if err != nil {
		return err
	}
	if len(keys) == 0 && c.IsHumanReadable() {
		cli.PrintDiagnostic("no keys; convoy-serve key add creates one")
	}
	return output.PrintList(c.Format, keys, "KEY NAME ROLE AGE", func(key *store.APIKey) []string {
		return []string{key.Secret, key.Name, key.Role, output.FormatAge(key.CreatedAt)}
	})
}
