// Package schema embeds the database's migrations, the JSON Schema of the records and the OpenAPI document.
package schema

import _ "embed"

// Records is the JSON Schema of the records.
//
//go:embed records.json
var Records []byte

// OpenAPI describes the HTTP API.
//
//go:embed openapi.json
var OpenAPI []byte

//go:embed 001_initial.sql
var initialMigration string

//go:embed 002_phases.sql
var phasesMigration string

// Migrations[i] upgrades a database from format i to format i+1. Format 0 is an empty database.
// Never edit a released migration: old dumps are restored by running the migrations again.
var Migrations = []string{initialMigration, phasesMigration}
