package dist_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"convoy/lib/testutil"
)

// shells lists the arguments that start each shell, and the command that loads the completions from $SHARE.
var shells = []struct {
	name, setup string
	args        []string
}{
	{"bash", `for f in "$SHARE"/bash-completion/completions/*; do . "$f"; done`, []string{"--norc", "-i"}},
	{"zsh", `bindkey -e; fpath=("$SHARE/zsh/site-functions" $fpath); autoload compinit; compinit -u -D`, []string{"-f", "-i"}},
	{"fish", `set fish_complete_path "$SHARE/fish/vendor_completions.d"`, []string{"--no-config", "-i"}},
}

const shellSpecialName = "two words; $(touch ran) & it's"

// completions pairs the text typed before Tab with the expected last word after it.
var completions = [][2]string{
	{"convoy rend", "render"},
	{"convoy help norm", "normalize"},
	{"convoy render --form", "--format"},
	{"convoy-render --format mark", "markdown"},
	{"convoy-render --final --format=mark", "--format=markdown"},
	{"convoy-render --format 'mark", "markdown"},
	{"convoy-spawn 'a -- b' --stdin inh", "inherit"},
	{"convoy-spawn --config note", "notes.toml"},
	{"convoy-spawn --config=note", "--config=notes.toml"},
	{"convoy-spawn -C no", "nook"},
	{"convoy-spawn -- cat note", "notes.toml"},
	{"convoy-spawn -- cat --stdi", "--stdi"},
	{"convoy-spawn --model note", "note"},
	{"convoy-spawn --mode pl", "plan"},
	{"convoy send -r curs", "cursor"},
	{"convoy-ls appr", "approvals"},
	{"convoy-tail fix", "fix"}, // there is no database, and none is made
	{"convoy-tail --db ~/other.db fix", "fix:é"},
	{"convoy cancel --db=other.db a fix:", "fix:é"},
	{"convoy-send --db other.db --thread=fix:", "--thread=fix:é"},
	{"convoy-send --db other.db -t two", shellSpecialName},
	{`convoy-wait --db other.db two\ w`, shellSpecialName},
}

// testCompletion presses Tab in each real shell, on a terminal.
func testCompletion(t *testing.T, prefix string) {
	for _, shell := range shells {
		t.Run(shell.name, func(t *testing.T) {
			t.Parallel()
			path, err := exec.LookPath(shell.name)
			if err != nil && os.Getenv("CONVOY_TEST_NO_SKIP") == "" {
				t.Skip(err)
			}
			requireNoError(t, err)
			home := t.TempDir()
			requireNoError(t, os.WriteFile(filepath.Join(home, "notes.toml"), nil, 0o644))
			requireNoError(t, os.Mkdir(filepath.Join(home, "nook"), 0o755))
			for _, thread := range []string{"fix:é", shellSpecialName} {
				send := exec.Command(filepath.Join(prefix, "bin/convoy-send"), "--db=other.db", "-t", thread, "-r", "shell", "true")
				send.Dir, send.Env = home, testutil.NewEnvironment(t, home)
				requireNoError(t, send.Run())
			}
			keys := shell.setup + "\r"
			for _, c := range completions {
				// Ctrl-A and Ctrl-E go to the ends of the line, to make it print its last word.
				keys += c[0] + "\t \x01printf '%s\\n' \x05| tail -n 1 >>words\r"
			}

			ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
			defer cancel()
			cmd := exec.CommandContext(ctx, path, shell.args...)
			cmd.Dir, cmd.Env = home, append(testutil.NewEnvironment(t, home), "TERM=dumb", "SHARE="+filepath.Join(prefix, "share"))
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
			requireNoError(t, err)
			defer terminal.Close()
			_, err = term.MakeRaw(int(terminal.Fd()))
			requireNoError(t, err)
			go func() { _, _ = io.WriteString(terminal, keys+"exit\r") }() // a failure shows as missing words
			screen, _ := io.ReadAll(terminal)                              // it ends in EIO on Linux
			if err := cmd.Wait(); err != nil {
				t.Fatalf("%v\n%s", err, screen)
			}
			for _, file := range []string{"convoy.db", "ran"} {
				if _, err := os.Stat(filepath.Join(home, file)); err == nil {
					t.Errorf("expected completion to create no file, but %s exists", file)
				}
			}
			words := strings.Split(readFile(t, home, "words"), "\n")
			for i, c := range completions {
				if i >= len(words) || strings.TrimSuffix(words[i], "/") != c[1] {
					t.Fatalf("%s: expected %s as word %d, actual words %q\n%s", c[0], c[1], i, words, screen)
				}
			}
		})
	}
}
