package protect

// This file finds the parts of a check that the base does not have yet. A part is new only if
// the branch's files define it and the base's files do not.

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
)

// testRunners are the programs that fail when they find no tests.
var testRunners = []string{"pytest", "py.test", "unittest", "jest", "vitest", "mocha", "ava", "rspec", "phpunit", "bats"}

// omitNewChecks returns the check without its new parts. The other parts still run, so a new
// script cannot hide a weakened test.
func (c *Comparison) omitNewChecks(commands []command, isReverted map[string]bool) string {
	type edit struct {
		span
		replacement string
	}
	var edits []edit
	for _, cmd := range commands {
		isNew, newArgs := c.findNewParts(cmd)
		// A command such as "grep -q TestLogin login_test.go" requires the very change that is reverted.
		requiresChange := matchesAny(inspectors, cmd.getProgram()) && !cmd.isCondition && !cmd.isObserved &&
			slices.ContainsFunc(cmd.listOperands(), func(operand argument) bool {
				name := cmd.resolvePath(operand.text)
				return isReverted[name] && !cmd.dependsOn(name) && !c.matchesUserPattern(name)
			})
		if isNew || requiresChange {
			edits = append(edits, edit{cmd.statement, "true"})
		}
		for _, arg := range newArgs {
			edits = append(edits, edit{arg.span, ""})
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var check strings.Builder
	var offset uint
	for _, e := range edits {
		if e.start >= offset && e.end > e.start {
			check.WriteString(c.Check[offset:e.start] + e.replacement)
			offset = e.end
		}
	}
	return check.String() + c.Check[offset:]
}

// findNewParts reports whether all of cmd is new. If not, it returns the targets in it that are.
func (c *Comparison) findNewParts(cmd command) (isNew bool, newArgs []argument) {
	if c.isAdded(cmd.resolvePath(cmd.getScript())) {
		return true, nil
	}
	var targets []argument
	var isDefined func(snapshot Snapshot, target string) bool
	switch program := cmd.getProgram(); {
	case program == "make" || program == "gmake" || program == "just":
		directory := cmd.resolvePath(cmp.Or(cmd.getOption("-C", "--directory"), "."))
		names := []string{"GNUmakefile", "makefile", "Makefile"}
		if program == "just" {
			names = []string{"justfile", "Justfile", ".justfile"}
		}
		if name := cmd.getOption("-f", "--file", "--makefile"); name != "" {
			names = []string{name}
		}
		if readMakefile(c.Base, directory, names) == nil {
			return readMakefile(c.Branch, directory, names) != nil, nil
		}
		targets = slices.DeleteFunc(cmd.listOperands("-C", "--directory", "-f", "--file", "--makefile"), func(arg argument) bool {
			return strings.Contains(arg.text, "=") || strings.Trim(arg.text, "0123456789") == ""
		})
		isDefined = func(snapshot Snapshot, target string) bool {
			return mayDefineTarget(readMakefile(snapshot, directory, names), target)
		}
	case slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, program):
		return c.isNewPackageScript(cmd), nil
	case matchesAny(testRunners, program):
		if !c.hasBaseTests() {
			return slices.ContainsFunc(c.Branch.ListFiles(), isTestFile), nil
		}
		isDefined = func(snapshot Snapshot, target string) bool {
			name := cmd.resolvePath(target)
			_, testName, hasTestName := strings.CutLast(target, "::")
			testName, _, _ = strings.Cut(testName, "[")
			return hasPath(snapshot, name) && (!hasTestName || bytes.Contains(snapshot.ReadFile(name), []byte(testName)))
		}
		targets = slices.DeleteFunc(cmd.listOperands("-c", "--config", "--ignore", "--cov", "--rootdir"), func(arg argument) bool {
			return !isDefined(c.Branch, arg.text)
		})
	}
	for _, target := range targets {
		if !isDefined(c.Base, target.text) && isDefined(c.Branch, target.text) {
			newArgs = append(newArgs, target)
		}
	}
	if len(newArgs) > 0 && len(newArgs) == len(targets) {
		return true, nil
	}
	return false, newArgs
}

func (c *Comparison) isAdded(name string) bool {
	return !hasPath(c.Base, name) && hasPath(c.Branch, name)
}

func (c *Comparison) isNewPackageScript(cmd command) bool {
	directoryOptions := []string{"--prefix", "-C", "--dir", "--cwd"}
	operands := cmd.listOperands(directoryOptions...)
	if len(operands) > 1 && (operands[0].text == "run" || operands[0].text == "run-script") {
		operands = operands[1:]
	}
	if len(operands) == 0 {
		return false
	}
	hasScript := func(snapshot Snapshot) bool {
		directory := cmd.resolvePath(cmp.Or(cmd.getOption(directoryOptions...), "."))
		// A package manager uses the nearest package.json, so one that the branch adds can take over.
		for !hasPath(snapshot, path.Join(directory, "package.json")) && directory != path.Dir(directory) {
			directory = path.Dir(directory)
		}
		manifest := decodeJSON(snapshot.ReadFile(path.Join(directory, "package.json")))
		script, ok := getNestedValue(manifest, []string{"scripts", operands[0].text}).(string)
		return ok && !strings.Contains(script, "no test specified") // the placeholder of npm init
	}
	return !hasScript(c.Base) && hasScript(c.Branch)
}

// readMakefile returns the lines of the first of names that is in directory, and of the files
// that it includes. It returns nil if there is none.
func readMakefile(snapshot Snapshot, directory string, names []string) (lines []string) {
	index := slices.IndexFunc(names, func(name string) bool { return hasPath(snapshot, path.Join(directory, name)) })
	if index < 0 {
		return nil
	}
	files := []string{path.Join(directory, names[index])}
	for i := 0; i < len(files); i++ {
		text := strings.ReplaceAll(string(snapshot.ReadFile(files[i])), "\\\n", " ")
		for line := range strings.SplitSeq(text, "\n") {
			lines = append(lines, line)
			words := strings.Fields(line)
			if len(words) == 0 || !matchesAny([]string{"{,-,s}include", "import"}, words[0]) {
				continue
			}
			// The argument may be computed, so every file that it could mean is read.
			for _, name := range snapshot.ListFiles() {
				isIncluded := strings.Contains(line, path.Base(name)) || strings.ContainsAny(line, "$*") && path.Ext(name) == ".mk"
				if isIncluded && !slices.Contains(files, name) {
					files = append(files, name)
				}
			}
		}
	}
	return lines
}

// mayDefineTarget reports whether the lines of a makefile have a rule that could make target.
func mayDefineTarget(lines []string, target string) bool {
	hasComputedRule, isInVariable := false, false
	for _, line := range lines {
		if strings.HasPrefix(line, "\t") {
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		targets, rest, hasColon := strings.Cut(line, ":")
		if !hasColon || strings.Contains(targets, "=") || strings.HasPrefix(rest, "=") {
			_, value, _ := strings.Cut(line, "=")
			isInVariable = isInVariable || slices.Contains(strings.Fields(value), target)
			continue
		}
		hasComputedRule = hasComputedRule || strings.Contains(targets, "$")
		if matchesAny(strings.Fields(strings.NewReplacer("%", "*", "@", "").Replace(targets)), target) {
			return true
		}
	}
	return hasComputedRule && isInVariable
}
