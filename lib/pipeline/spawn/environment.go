package spawn

// This file builds the environment of an agent or a setup script.
//
// Only runs that can have durable steps receive the variables that give access to the database.
// They are removed from spawn's own environment, so that no other process inherits them.

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// treeVariable identifies a process tree that CONVOY_RUN does not identify uniquely.
const treeVariable = "CONVOY_TREE"

// buildEnvironment returns a process's variables, and the NAME=VALUE among them that marks its tree.
func (r *run) buildEnvironment(launch adapter.Launch) (env []string, marker string, err error) {
	variables := map[string]string{}
	setVariables(variables, launch.Env)
	maps.Copy(variables, r.Runtime.Config.Env)
	maps.Copy(variables, r.Env)
	setVariables(variables, launch.EnvOverrides)
	variables["PWD"] = r.Cwd
	variables["CONVOY_RUN"] = r.Run
	if r.Thread != "" {
		variables["CONVOY_THREAD"] = r.Thread
	}
	r.addDatabaseVariables(variables)
	if err := r.addSlotVariable(variables); err != nil {
		return nil, "", err
	}
	term := os.Getenv("TERM")
	if r.PTY && variables["TERM"] == "" && (term == "" || term == "dumb") { // as under a service manager
		variables["TERM"] = "xterm-256color"
	}
	marker = "CONVOY_RUN=" + r.Run
	if _, err := ulid.ParseStrict(r.Run); err != nil { // another pipeline may also use an ID such as "1"
		variables[treeVariable] = record.NewID()
		marker = treeVariable + "=" + variables[treeVariable]
	}
	for name := range variables {
		if name == "" || strings.Contains(name, "=") {
			return nil, "", exitcode.Usage.Errorf("the name of a variable in env is empty or holds =")
		}
	}
	parentRunVariables := []string{"CONVOY_THREAD", record.RunDBVariable, "CONVOY_STEP", "CONVOY_API_KEY", slotVariable}
	unset := slices.Concat(launch.UnsetEnv, r.Runtime.Config.UnsetEnv, parentRunVariables)
	if r.Worktree != "" {
		unset = append(unset, worktree.GitLocationVariables...)
	}
	return supervise.BuildEnvironment(r.getInheritedEnvironment(), unset, variables), marker, nil
}

// setVariables stores each NAME=VALUE of pairs in variables.
func setVariables(variables map[string]string, pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
}

// extractDatabaseVariables removes the variables that give access to database from this
// process's environment, and returns them.
func extractDatabaseVariables(database string) map[string]string {
	names := []string{"CONVOY_DB"}
	if record.IsDatabaseURL(database) {
		names = append(names, "PGPASSWORD", "PGSSLPASSWORD")
	}
	extracted := map[string]string{}
	for _, name := range names {
		if value, isSet := os.LookupEnv(name); isSet {
			extracted[name] = value
			_ = os.Unsetenv(name) // it fails only for an invalid name
		}
	}
	_ = os.Unsetenv(record.RunDBVariable) // it belongs to the script that started this process, if any
	return extracted
}

// addDatabaseVariables adds the variables that a script's durable steps need. An order names its
// database without the password, so the password must come from this machine's configuration.
func (r *run) addDatabaseVariables(variables map[string]string) {
	if r.Sandbox || !r.Runtime.Capabilities.Steps || policy.IsCheck(r.GetPhase()) {
		return
	}
	for name, value := range r.stage.databaseEnv {
		if _, isSet := variables[name]; !isSet {
			variables[name] = value
		}
	}
	switch {
	case r.DB != "" && r.DB == record.RedactDatabaseName(r.stage.Database):
		variables["CONVOY_DB"] = r.stage.Database
	case r.DB != "":
		variables["CONVOY_DB"] = r.DB
	case r.Thread != "": // the thread is not in this machine's database
		delete(variables, "CONVOY_DB")
	}
	if r.Thread != "" {
		variables[record.RunDBVariable] = variables["CONVOY_DB"]
		r.unreachableMarker = supervise.NewUnreachableMarker(r.Run, variables)
	}
}
