package worktree

import "strings"

// ListSourceFiles returns the tracked files of the source checkout and the others that git does not
// ignore, relative to SourceDir. It writes nothing there.
func (t *Tree) ListSourceFiles() ([]string, error) {
	sourceGit := gitClient{runner: t.runner, options: []string{"-C", t.SourceDir}}
	stdout, err := sourceGit.runCommand("ls-files", "-z", "--cached", "--others", "--exclude-standard")
	return strings.FieldsFunc(stdout, func(character rune) bool { return character == 0 }), err
}
