package cmd_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"
)

// runOnTerminal returns what script prints on a terminal of 80 columns.
func (env *testEnvironment) runOnTerminal(script string) string {
	w := env.openTerminal(80, 24, "sh", "-c", script+`; echo "status=$?."`)
	w.waitForText(`status=\d+\.`)
	return strings.ReplaceAll(w.getOutput(), "\r\n", "\n")
}

func assertMatches(t *testing.T, actual string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(actual) {
			t.Errorf("expected a match for %q, actual:\n%s", pattern, actual)
		}
	}
}

const terminalSetupScript = `git init -q -b main repo; cd repo
git -c user.name=Ann -c user.email=ann@example.com commit -q --allow-empty -m first
convoy-send -t short -r shell --worktree 'printf "\033[2Jtext\n" >file; seq 100000 >many; echo the answer'
convoy-send -t a-thread-with-a-name-that-takes-most-of-one-line-of-the-terminal -r shell 'seq 200'
convoy-send -t 日本語 -r shell 'echo $(seq 40) >&2; exit 2'
convoy-send -t asker -r shell 'convoy-await --approve "deploy it"'
convoy-work || true`

func TestListingsFitEightyColumns(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("sh", "-ec", terminalSetupScript)
	assertMatches(t, env.runOnTerminal("convoy-ls"),
		`^THREAD +STATE +CHANGES +(AGE +)?SUMMARY$`,
		`^short +succeeded +2 files \+100001 -0 .*the answer$`,
		`^a-thread-with.*terminal\n +succeeded .*1 2 3.*…$`,
		`39 40$`,
		`needs you since .*\d\d:\d\d; asks: `)
	actual := env.runOnTerminal("for what in threads runs messages approvals steps workers health; do convoy-ls $what; done; convoy-report")
	for line := range strings.Lines(actual) {
		if width := runewidth.StringWidth(line); width > 80 {
			t.Errorf("expected at most 80 columns, actual %d: %s", width, line)
		}
	}
	t.Log(actual)
}

func TestDiffUsesColorAndAPagerOnATerminal(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("sh", "-ec", terminalSetupScript)
	assertMatches(t, env.runOnTerminal(`PAGER='echo $LESS; head' convoy-diff short`), `^FRX$`, `^\x1b\[32m\+\^\[\[2Jtext\x1b\[m$`, `^status=0`)
	assertMatches(t, env.runOnTerminal(`git config --global core.pager 'wc -l'; convoy-diff --stat short`), `\A *3$`)
	assertMatches(t, env.runOnTerminal(`NO_COLOR=1 convoy-diff --no-pager --stat short`), `^ file \| +1 \+$`)
	assertMatches(t, env.runOnTerminal(`GIT_PAGER=missing-pager convoy-diff --stat short`), `2 files changed`, `^status=0`)
}
