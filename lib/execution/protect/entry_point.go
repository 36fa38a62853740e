package protect

// This file recognizes a check that only starts the application, as "python app.py" does.

import (
	"path"
	"regexp"
	"slices"
)

// entryPointFiles are patterns for the conventional names of an application's main source file.
var entryPointFiles = []string{"{app,main,__main__,cli,index,server}.{py,js,mjs,cjs,ts,rb,pl,php,lua,R}"}

// isSubjectOf reports whether cmd runs the file name as the application under test. That excludes
// a file that has assertions on the base, and a command whose arguments select a self-test.
func (c *Comparison) isSubjectOf(cmd command, name string) bool {
	if cmd.resolvePath(cmd.getScript()) != name || !matchesAny(entryPointFiles, path.Base(name)) {
		return false
	}
	assertion := regexp.MustCompile(`(?i)assert|\bexpect|\b(unit|doc|py|mini|self_?)test|\btest[_(]|\b(fail(ed)?|pass(ed)?)["':!]`)
	return !slices.ContainsFunc(cmd.args, func(arg argument) bool { return hasCheckWord(arg.text) }) &&
		!assertion.Match(c.Base.ReadFile(name))
}
