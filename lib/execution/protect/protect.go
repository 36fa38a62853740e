// Package protect finds the changes by which a branch could weaken its check, and plans the
// base-check that runs without them. It reads commits only through a Snapshot, and never
// interprets a check's output, which the branch's code controls.
package protect

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Snapshot is the files of one commit. Paths are relative to the repository's root.
type Snapshot interface {
	ListFiles() []string         // in byte order
	ReadFile(path string) []byte // nil if there is no such file
}

// hasPath reports whether name is a file or a directory of snapshot.
func hasPath(snapshot Snapshot, name string) bool {
	files := snapshot.ListFiles()
	if _, found := slices.BinarySearch(files, name); found || name == "." {
		return true
	}
	index, _ := slices.BinarySearch(files, name+"/")
	return index < len(files) && strings.HasPrefix(files[index], name+"/")
}

// A Change is a path that differs between the base and the branch. A rename is two changes.
type Change struct {
	Path    string
	IsAdded bool
}

// A Comparison is a branch, its base and its check.
type Comparison struct {
	Base, Branch Snapshot
	Changes      []Change
	Check        string   // the check command
	Directory    string   // in which the check runs, relative to the repository's root
	Patterns     []string // of --protect
}

// FindProtectedFiles returns the paths of the changes that could weaken the check.
func (c *Comparison) FindProtectedFiles() (paths []string) {
	commands := parseCheck(c.Check, c.Directory)
	for _, change := range c.Changes {
		if c.isProtected(change, commands) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

func (c *Comparison) isProtected(change Change, commands []command) bool {
	name := change.Path
	switch {
	case change.IsAdded:
		return c.canTakeOver(name)
	case c.matchesUserPattern(name):
		return true
	case findManifestFormat(name) != nil:
		return c.changesTestSettings(name)
	}
	return isTestFile(name) || isRunnerFile(name) ||
		slices.ContainsFunc(commands, func(cmd command) bool { return cmd.dependsOn(name) && !c.isSubjectOf(cmd, name) })
}

// canTakeOver reports whether the added file could change how the base's tests run. A file in a
// new directory cannot, because that directory has none of them.
func (c *Comparison) canTakeOver(name string) bool {
	switch {
	case findManifestFormat(name) != nil:
		return hasPath(c.Base, path.Dir(name)) && c.changesTestSettings(name)
	case strings.HasSuffix(name, "_test.go"):
		goTestHook := regexp.MustCompile(`(?m)^func (TestMain|init)\(`) // either can end the tests of the package
		return goTestHook.Match(c.Branch.ReadFile(name)) && hasPath(c.Base, path.Dir(name))
	case isRunnerFile(name):
		return hasPath(c.Base, path.Dir(name)) && (!isTestFile(name) || c.hasBaseTests())
	}
	return false
}

func (c *Comparison) changesTestSettings(name string) bool {
	branch := c.Branch.ReadFile(name)
	return branch == nil || !bytes.Equal(findManifestFormat(name)(c.Base.ReadFile(name), branch), branch)
}

func (c *Comparison) hasBaseTests() bool { return slices.ContainsFunc(c.Base.ListFiles(), isTestFile) }

// A Reversion replaces one file of the branch for a base-check.
type Reversion struct {
	Path string
	// Content is set for a manifest, of which only the test settings are reverted. If it is nil,
	// the file becomes as the base has it, which may be absent.
	Content []byte
}

// PlanBaseCheck returns the command and the reversions of a base-check without the changes to
// protectedFiles.
func (c *Comparison) PlanBaseCheck(protectedFiles []string) (check string, reversions []Reversion) {
	commands := parseCheck(c.Check, c.Directory)
	isReverted := map[string]bool{}
	for _, name := range protectedFiles {
		isReverted[name] = true
		reversion := Reversion{Path: name}
		if revertSettings := findManifestFormat(name); revertSettings != nil && !c.matchesUserPattern(name) {
			if branch := c.Branch.ReadFile(name); branch != nil {
				reversion.Content = revertSettings(c.Base.ReadFile(name), branch)
			}
		}
		reversions = append(reversions, reversion)
	}
	// New tests are omitted too. They may need the reverted helpers and settings, and a renamed
	// test would otherwise be defined twice.
	if c.hasBaseTests() {
		for _, change := range c.Changes {
			name := change.Path
			isNamed := slices.ContainsFunc(commands, func(cmd command) bool { return cmd.namesFile(name) })
			if change.IsAdded && isTestFile(name) && !isReverted[name] && !isNamed {
				reversions = append(reversions, Reversion{Path: name})
			}
		}
	}
	return c.omitNewChecks(commands, isReverted), reversions
}
