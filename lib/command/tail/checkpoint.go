package tail

import (
	"context"

	"convoy/lib/store"
)

// A checkpoint is a log position that the database stores under a name. If name is empty, nothing is stored.
type checkpoint struct {
	db     *store.DB
	name   string
	cursor string // the stored position, or "" if there is none
}

func loadCheckpoint(ctx context.Context, db *store.DB, name string) (*checkpoint, error) {
	if name == "" {
		return &checkpoint{}, nil
	}
	cursor, err := db.GetCheckpoint(ctx, name)
	return &checkpoint{db: db, name: name, cursor: cursor}, err
}

// saveCursor stores cursor if it differs from the stored position.
func (c *checkpoint) saveCursor(ctx context.Context, cursor string) error {
	if c.name == "" || cursor == c.cursor {
		return nil
	}
	c.cursor = cursor
	return c.db.SetCheckpoint(ctx, c.name, cursor)
}
