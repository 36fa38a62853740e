package sourceguard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"convoy/lib/record"
)

// In each case the user edits user.txt in the source checkout while the command runs.
func TestCommandAttribution(t *testing.T) {
	for script, expected := range map[string]string{
		`echo x >"$SOURCE/new.txt"`:                                 "new.txt",
		`echo x >../source/a.txt`:                                   "a.txt",
		`d=$SOURCE; cd "$d" && echo x | tee -a a.txt`:               "a.txt",
		`rm "$SOURCE/a.txt"`:                                        "a.txt",
		`mv "$SOURCE/a.txt" .`:                                      "a.txt",
		`touch b; env A=1 cp b "$SOURCE/new.txt"`:                   "new.txt",
		`sed -i.old s/a/b/ "$SOURCE/a.txt"`:                         "a.txt",
		`sh -c 'echo x >$SOURCE/ignored'`:                           "ignored",
		`dd if=/dev/null of="$SOURCE/a.txt"`:                        "a.txt",
		`echo x >link/a.txt`:                                        "a.txt",
		`echo x >link/ignored`:                                      "",
		`cat "$SOURCE/user.txt" >copy; grep -r a "$SOURCE"`:         "",
		`cp "$SOURCE/user.txt" .; ls "$SOURCE"/*`:                   "",
		`(cd "$SOURCE" && sed -n 1p user.txt); echo x >user.txt`:    "",
		`git -C "$SOURCE" status || true`:                           "",
		`cksum "$SOURCE/a.txt" <(true) ${X:=1} $((1 / 0)) || true`:  "",
		"cat >notes <<END\nrm $SOURCE/user.txt\nEND\ncksum notes\n": "",
	} {
		root, _ := filepath.EvalSymlinks(t.TempDir())
		source, worktree := root+"/source", root+"/worktree"
		runScript := func(directory, script string) {
			command := exec.Command("bash", "-c", script)
			command.Dir = directory
			_ = command.Run() // The test compares the files that were changed.
		}
		t.Setenv("SOURCE", source)
		runScript(root, "mkdir source worktree; echo a >source/a.txt; echo a >source/user.txt; ln -s ../source worktree/link")
		time.Sleep(2 * clockTolerance) // The fixture's timestamps must precede the run.

		guard := New(Directories{SourceDir: source, WorktreeDir: worktree, WorkDir: worktree}, os.Getenv)
		guard.ObserveEvent(&record.Event{Kind: record.KindToolInput, Action: record.ActionCommand, Target: script})
		runScript(source, "echo b >>user.txt")
		runScript(worktree, script)
		guard.ObserveEvent(&record.Event{Kind: record.KindToolOutput})
		paths, err := guard.ListEditedPaths(func() ([]string, error) { return []string{"a.txt", "user.txt"}, nil })
		if actual := strings.ReplaceAll(strings.Join(paths, " "), source+"/", ""); actual != expected || err != nil {
			t.Errorf("script %q: expected %q, actual %q, error %v", script, expected, actual, err)
		}
	}
}
