package cmd_test

// The golden tests compare the public interface with the files in testdata/golden, which
// contain no help text and no error message. After an intended change, run:
//
//	go test ./cmd -run TestGolden -update

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"convoy/lib/testutil"
)

var updateGoldenFiles = flag.Bool("update", false, "rewrite the files in testdata/golden")

// assertGoldenLines compares the set of actual lines with the file testdata/golden/name.
func assertGoldenLines(t *testing.T, name string, actual []string) {
	t.Helper()
	actual = slices.Compact(slices.Sorted(slices.Values(actual)))
	path := filepath.Join("testdata", "golden", name)
	if *updateGoldenFiles {
		if err := os.WriteFile(filepath.Join(testutil.GetRepositoryRoot(), path), []byte(strings.Join(actual, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	expected := strings.Split(strings.TrimSuffix(string(readSourceFile(t, path)), "\n"), "\n")
	subtractLines := func(lines, others []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	}
	if missing, added := subtractLines(expected, actual), subtractLines(actual, expected); len(missing)+len(added) > 0 {
		t.Errorf("%s differs (-update rewrites it)\nonly in expected:\n\t%s\nonly in actual:\n\t%s",
			path, strings.Join(missing, "\n\t"), strings.Join(added, "\n\t"))
	}
}

func TestGoldenExitStatuses(t *testing.T) {
	t.Parallel()
	// The scripts share one database, and run in this order.
	situations := []struct{ name, script string }{
		{"no work", `convoy-claim --once`},
		{"message queued", `convoy-send -t queued --queue unserved -r shell true`},
		{"run succeeded", `convoy-run -t succeeded -r shell true`},
		{"run failed", `convoy-run -t failed -r shell 'exit 9'`},
		{"check failed", `convoy-run -r shell --check false true`},
		{"worker's run failed", `convoy-send -r shell false; convoy-work`},
		{"worker has no work", `convoy-work`},
		{"awaited thread succeeded", `convoy-wait succeeded`},
		{"awaited thread failed", `convoy-wait failed`},
		{"awaited thread cancelled", `convoy-send -t cancelled -r shell true; convoy-cancel cancelled; convoy-wait cancelled`},
		{"unknown verb", `convoy no-such-verb`},
		{"unknown flag", `convoy-send --no-such-flag`},
		{"invalid flag value", `convoy-send --mode no-such-mode prompt`},
		{"invalid config", `echo 'no_such_key = 1' >invalid.toml; convoy-ls --config invalid.toml`},
		{"invalid input", `echo '{' | convoy-send --jsonl`},
		{"truncated dump", `convoy-dump >dump; head -n 2 dump | convoy-dump --restore --db truncated.db`},
		{"unknown thread", `convoy-wait no-such-thread`},
		{"unknown hook", `convoy-answer no-such-hook text`},
		{"unknown schedule", `convoy-schedule remove no-such-schedule`},
		{"duplicate key name", `convoy-serve key add name --role viewer; convoy-serve key add name --role viewer`},
		{"restore into a database with rows", `convoy-dump --restore <dump`},
		{"script suspended", `convoy-send -r shell 'convoy-await --hook token'; convoy-work`},
		{"hook answered", `convoy-answer token first`},
		{"hook answered twice", `convoy-answer token second`},
		{"corrupt database", `seq 2000 >corrupt.db; convoy-ls --db corrupt.db`},
		{"output not writable", `convoy-dump 1<dump`},
		{"wait timed out", `convoy-wait --timeout 10ms queued`},
		{"command timed out", `convoy-spawn --timeout 50ms -- sleep 600`},
		{"command not executable", `touch plain; convoy-spawn -- ./plain`},
		{"command not found", `convoy-spawn -- no-such-command`},
		{"command exited with 9", `convoy-spawn -- sh -c 'exit 9'`},
		{"command killed by SIGTERM", `convoy-spawn -- sh -c 'kill -TERM $$'`},
	}
	session := newShellSession(t, t.TempDir())
	var lines []string
	for _, situation := range situations {
		lines = append(lines, fmt.Sprintf("%3d %s", session.runScript(situation.script).exitStatus, situation.name))
	}
	assertGoldenLines(t, "exit-statuses.txt", lines)
}

// TestGoldenConfigKeys pins the keys that each input format lists when it rejects an unknown key.
// The files in testdata/golden/input use all of them, and must be accepted.
func TestGoldenConfigKeys(t *testing.T) {
	t.Parallel()
	session := newShellSession(t, t.TempDir())
	session.requireSuccess(`cp -R "$TESTDATA"/golden/input/* .
		git init --quiet
		git -c user.name=Test -c user.email=test@example.invalid commit --quiet --allow-empty --message initial
		convoy-ls runtimes --config config.toml
		convoy-agent deploy agent
		convoy-schedule add schedule.md
		convoy-send --jsonl <messages.jsonl`)

	const loadConfig = ` >unknown.toml; convoy-ls --config unknown.toml`
	formats := []struct{ name, inputFile, rejectedScript string }{
		{"config", "config.toml", `echo 'x = 1'` + loadConfig},
		{"config.profile", "config.toml", `echo 'profiles.a.x = 1'` + loadConfig},
		{"config.runtime", "config.toml", `echo 'runtimes.a.x = 1'` + loadConfig},
		{"config.runtime.watchdog", "config.toml", `echo 'runtimes.a.watchdog.x = 1'` + loadConfig},
		{"config.runtime.watchdog.fresh", "config.toml", `echo 'runtimes.a.watchdog.fresh.x = 1'` + loadConfig},
		{"config.runtime.watchdog.resume", "config.toml", `echo 'runtimes.a.watchdog.resume.x = 1'` + loadConfig},
		{"agent.toml", "agent/agent.toml", `echo 'x = 1' >agent/agent.toml; convoy-agent deploy agent`},
		{"schedule", "schedule.md", `printf '%s\n' --- 'x: 1' --- prompt >unknown.md; convoy-schedule add unknown.md`},
		{"jsonl", "messages.jsonl", `echo '{"x":1}' | convoy-send --jsonl`},
	}
	keyListPattern := regexp.MustCompile(`(?m)\w+(, \w+)+$`)
	var lines []string
	for _, format := range formats {
		stderr := session.runScript(format.rejectedScript).stderr
		keyList := keyListPattern.FindString(stderr)
		if keyList == "" {
			t.Fatalf("%s: expected a comma-separated list of valid keys, actual stderr %q", format.name, stderr)
		}
		input := readSourceFile(t, "testdata/golden/input/"+format.inputFile)
		for key := range strings.SplitSeq(keyList, ", ") {
			lines = append(lines, format.name+" "+key)
			if !regexp.MustCompile(`\b` + key + `("?:| =|\.)`).Match(input) {
				t.Errorf("%s: expected input/%s to use key %q, actual file does not", format.name, format.inputFile, key)
			}
		}
	}
	assertGoldenLines(t, "config-keys.txt", lines)
}

func TestGoldenRunVariables(t *testing.T) {
	t.Parallel()
	session := newShellSession(t, t.TempDir())
	// CONVOY_DB is unset so that no run inherits it.
	output := session.requireSuccess(`unset CONVOY_DB
		echo 'env | grep -o "^CONVOY_[A-Z_]*" | sed "s/^/$1 /" >>~/variables' >list-variables
		git init --quiet repo
		cd repo
		git -c user.name=Test -c user.email=test@example.invalid commit --quiet --allow-empty --message initial
		convoy-send --worktree --setup 'sh ~/list-variables setup' --check 'sh ~/list-variables check' '[[sh ~/list-variables agent]]' >/dev/null
		convoy-send -r shell 'sh ~/list-variables script; convoy-step name -- sh ~/list-variables step' >/dev/null
		convoy-work >/dev/null
		convoy-spawn -- sh ~/list-variables command >/dev/null
		cat ~/variables`)
	assertGoldenLines(t, "run-variables.txt", strings.Split(strings.TrimSpace(output), "\n"))
}

// TestGoldenSettingVariables pins the variables that set a new thread's settings, which --manual does not list.
func TestGoldenSettingVariables(t *testing.T) {
	t.Parallel()
	output := newShellSession(t, t.TempDir()).requireSuccess(`CONVOY_RUNTIME=codex CONVOY_MODEL=name CONVOY_MODE=plan CONVOY_QUEUE=night \
			CONVOY_TIMEOUT=4s CONVOY_NO_OUTPUT_TIMEOUT=3s CONVOY_GRACE=2s CONVOY_ASK_TIMEOUT=1s convoy-send prompt >/dev/null
		convoy-claim --once --queue night >order
		jq -r '{runtime, model, mode, timeoutMs, noOutputTimeoutMs, graceMs, askTimeoutMs} | to_entries[] | "\(.key) = \(.value)"' order`)
	assertGoldenLines(t, "setting-variables.txt", strings.Split(strings.TrimSpace(output), "\n"))
}

func TestGoldenMetrics(t *testing.T) {
	t.Parallel()
	session := newShellSession(t, t.TempDir())
	// A run and an online worker give every metric a sample.
	session.startProcess(`exec convoy-serve --listen 127.0.0.1:0 -j 1 >serving`)
	session.waitForSuccess(`grep -q '}$' serving; convoy-ls workers | grep -q online`)
	session.requireSuccess(`convoy-send --wait prompt`)
	serving := session.readRecords(`head -n 1 serving`)[0]
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprint(serving["url"], "/metrics"), nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", fmt.Sprint("Bearer ", serving["token"]))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("GET /metrics: expected status 200, actual %d (read error %v): %s", response.StatusCode, err, body)
	}
	var lines []string
	for line := range strings.Lines(string(body)) {
		if declaration, ok := strings.CutPrefix(line, "# TYPE "); ok {
			lines = append(lines, strings.TrimSpace(declaration))
		} else if !strings.HasPrefix(line, "#") {
			lines = append(lines, line[:max(0, strings.LastIndexByte(line, ' '))]) // the name and labels, without the value
		}
	}
	assertGoldenLines(t, "metrics.txt", lines)
}
