package store

// The convoy table has one row, which holds the database's format: the number of schema.Migrations applied.

import (
	"context"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/schema"
)

// migrateSchema upgrades the database to the current format. It takes the write lock only if that is necessary.
func (db *DB) migrateSchema(ctx context.Context, create bool) error {
	var version int
	err := db.runQueries(ctx, func(tx *tx) { tx.queryRows(`SELECT version FROM convoy`).scanOne(&version) })
	switch {
	case err == nil && version >= len(schema.Migrations):
		return db.checkVersion(version)
	case err == nil || !record.IsDatabaseURL(db.Name):
		// The format is old, or the SQLite file is new. The transaction below reports any other error.
	case getSQLState(err) != undefinedTable:
		return db.wrapOpenError(err)
	case !create:
		return newDatabaseNotFoundError(db.Name)
	}
	return db.runLongTransaction(ctx, exclusiveWrite, func(tx *tx) {
		tx.execSQL(`CREATE TABLE IF NOT EXISTS convoy (version BIGINT NOT NULL)`)
		version = 0 // read it again, because another process may have migrated in the meantime
		if !tx.queryRows(`SELECT version FROM convoy`).scanOne(&version) {
			tx.execSQL(`INSERT INTO convoy VALUES (0)`)
		}
		tx.setError(db.checkVersion(version))
		tx.applyMigrations(version, len(schema.Migrations))
		tx.execSQL(`UPDATE convoy SET version = $1`, len(schema.Migrations))
	})
}

// applyMigrations upgrades the tables from one format to another. It does not update the convoy table.
func (tx *tx) applyMigrations(from, to int) {
	for version := from; version < to; version++ {
		tx.execSQL(schema.Migrations[version])
	}
}

func (db *DB) checkVersion(version int) error {
	if latest := len(schema.Migrations); version > latest {
		return exitcode.IO.Errorf("database %s has format %d, from a newer Convoy; this one reads up to %d", db.Name, version, latest).
			Hintf("upgrade Convoy, or choose another database with --db")
	}
	return nil
}
