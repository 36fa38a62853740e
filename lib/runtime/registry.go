// Package runtime is the registry of runtimes: it resolves a name to a kind of agent.
// The code that is specific to one agent is in that agent's subpackage.
package runtime

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/runtime/acp"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/agent"
	"convoy/lib/runtime/claude"
	"convoy/lib/runtime/codex"
	"convoy/lib/runtime/codexexec"
	"convoy/lib/runtime/cursor"
	"convoy/lib/runtime/custom"
	"convoy/lib/runtime/opencode"
	"convoy/lib/runtime/shell"
)

// Default is the runtime of a message that specifies none.
const Default = "claude-code"

// builtinRuntimes can be selected with -r, and with extends in the configuration.
var builtinRuntimes = []*adapter.Runtime{
	&claude.Runtime,
	&codex.Runtime,
	&codexexec.Runtime,
	&opencode.Runtime,
	&cursor.Runtime,
	&acp.Runtime,
	&shell.Runtime,
	&agent.Runtime,
}

// internalRuntimes cannot be selected by name. They serve plain commands and the CLIs that
// the configuration defines.
var internalRuntimes = []*adapter.Runtime{
	&shell.Command,
	&custom.JSON,
	&custom.Text,
}

var aliases = map[string]string{"claude": "claude-code"}

// Find returns the runtime called name. configured holds the [runtimes] tables of the
// configuration.
func Find(name string, configured map[string]config.Runtime) (Definition, error) {
	name, table, err := findConfigTable(cmp.Or(name, Default), configured)
	if err != nil {
		return Definition{}, err
	}
	base := findByName(builtinRuntimes, canonicalizeName(cmp.Or(table.Extends, name)))
	_, isConfigured := configured[name]
	switch {
	case base != nil:
		if err := table.ValidateExtension(base.Name); err != nil {
			return Definition{}, err
		}
	case !isConfigured:
		return Definition{}, exitcode.Usage.Errorf("unknown runtime %q", name).
			Hintf("%s", config.SuggestName(name, ListNames(configured)))
	case table.Extends != "":
		return Definition{}, table.NewConfigError("extends", "no built-in runtime %q", table.Extends).
			Hintf("%s", config.SuggestName(table.Extends, ListNames(nil)))
	case table.Command == "":
		return Definition{}, table.NewConfigError("", "the table must set command or extends").
			Hintf("or use the name of a built-in runtime: %s", config.SuggestName(name, ListNames(nil)))
	default:
		base, table = custom.Define(name, table)
	}
	if base.Bundled && table.Command == "" {
		// If the command is not found, base.Command is used, and starting it reports the error.
		table.Command, _ = cli.FindSiblingCommand(base.Command)
	}
	table.Command = cmp.Or(config.ExpandHome(table.Command), base.Command)
	return Definition{Runtime: base, ConfiguredName: name, Config: table}, nil
}

// findConfigTable returns the canonical form of name, and its table in configured, if any.
// The table of a built-in runtime may be under an alias, or differ in case.
func findConfigTable(name string, configured map[string]config.Runtime) (string, config.Runtime, error) {
	if table, ok := configured[name]; ok && !isBuiltinOverride(name, table) {
		return name, table, nil
	}
	name = canonicalizeName(name)
	table, hasCanonicalTable := configured[name]
	for _, alias := range slices.Sorted(maps.Keys(configured)) {
		aliasTable := configured[alias]
		if alias == name || canonicalizeName(alias) != name || !isBuiltinOverride(alias, aliasTable) {
			continue
		}
		if hasCanonicalTable {
			return "", config.Runtime{}, aliasTable.NewConfigError("", "[runtimes.%s] is the same runtime", name).
				Hintf("merge the two tables")
		}
		table = aliasTable
	}
	return name, table, nil
}

// ListNames returns the names of the built-in runtimes, followed by the other names in configured.
func ListNames(configured map[string]config.Runtime) []string {
	var names []string
	for _, builtin := range builtinRuntimes {
		names = append(names, builtin.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		if !slices.Contains(names, name) && !isBuiltinOverride(name, configured[name]) {
			names = append(names, name)
		}
	}
	return names
}

// FindByProtocol returns the runtime for the protocol field of a run-start, or nil.
func FindByProtocol(protocol string) *adapter.Runtime {
	return cmp.Or(findByName(builtinRuntimes, canonicalizeName(protocol)), findByName(internalRuntimes, protocol))
}

// DetectFromOutput returns the runtime that wrote a line of bare output, or nil.
func DetectFromOutput(line []byte) *adapter.Runtime {
	for _, builtin := range builtinRuntimes {
		if builtin.MatchesOutput != nil && builtin.MatchesOutput(line) {
			return builtin
		}
	}
	return nil
}

// isBuiltinOverride reports whether the table [runtimes.NAME] configures a built-in runtime,
// under any of that runtime's names.
func isBuiltinOverride(name string, table config.Runtime) bool {
	return table.Extends == "" && findByName(builtinRuntimes, canonicalizeName(name)) != nil
}

// canonicalizeName converts name to lower case and resolves an alias.
func canonicalizeName(name string) string {
	name = strings.ToLower(name)
	return cmp.Or(aliases[name], name)
}

func findByName(runtimes []*adapter.Runtime, name string) *adapter.Runtime {
	for _, candidate := range runtimes {
		if candidate.Name == name {
			return candidate
		}
	}
	return nil
}
