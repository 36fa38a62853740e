package cmd_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"convoy/lib/testutil"
)

// upgradeFixtureHome is the home directory in which testdata/format/v1-worktrees/make.sh runs.
const upgradeFixtureHome = "/tmp/convoy-format-fixture-home-0000000000"

// upgradedThreads are the threads of the fixtures, as the current build must leave them.
var upgradedThreads = []struct {
	name string
	// runs has the outcome of each run, in order. A run with "checking":true is a check.
	// The runs before | ended or were interrupted in the release.
	runs string
	// commits has the files of each commit after main, oldest first.
	commits string
	// promptCount is the number of prompts that the agent has received, in both builds.
	promptCount int
	// lastPrompt is a substring of the last of them.
	lastPrompt string
}{
	{"completed", "turn:succeeded check:failed turn:succeeded check:succeeded |", "turn.txt fix.txt", 2, "[[touch fix.txt]]"},
	{"pending", "| turn:succeeded check:succeeded", "turn.txt", 1, "[[touch turn.txt]]"},
	{"before-check", "turn:succeeded | check:succeeded", "turn.txt", 1, "[[touch turn.txt]]"},
	{"before-fix", "turn:succeeded check:failed | turn:succeeded check:succeeded", "turn.txt fix.txt", 2, "[[touch fix.txt]]"},
	{"killed-in-turn", "turn:failed | turn:succeeded check:succeeded", "partial.txt turn.txt", 2, "touch turn.txt]]"},
	// The interrupted check's artifact.txt is not committed.
	{"killed-in-check", "turn:succeeded check:failed | check:succeeded", "turn.txt", 1, "[[touch turn.txt]]"},
	{"dead", "turn:succeeded check:failed turn:succeeded check:failed | turn:succeeded check:succeeded", "turn.txt fix.txt", 3, "touch fix.txt]]"},
	// Its base is the finished branch of before-fix.
	{"dependent", "| turn:succeeded", "turn.txt fix.txt dependent.txt", 1, "[[touch dependent.txt]]"},
	{"suspended", "turn:suspended | turn:succeeded", "step.txt resumed.txt", 0, ""},
	// The output of --setup, setup.txt, is not committed.
	{"uncommitted", "turn:succeeded | turn:succeeded", "turn.txt manual.txt second.txt", 2, "[[touch second.txt]]"},
}

// TestUpgradeFinishesReleasedThreads finishes the threads that the release of format 1 left in
// its database and worktrees. It uses only the commands, so it holds for every later schema.
func TestUpgradeFinishesReleasedThreads(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		t.Run("database", func(t *testing.T) {
			t.Parallel()
			session := extractUpgradeFixture(t, string(engine))
			if engine == testutil.Postgres {
				url := engine.NewDatabase(t)
				loadPostgresDump(t, url, filepath.Join(session.home, "convoy.sql"))
				session.env = append(session.env, "CONVOY_DB="+url)
			}
			finishUpgradedThreads(t, session)
		})
		t.Run("dump", func(t *testing.T) {
			t.Parallel()
			session := extractUpgradeFixture(t, "sqlite")
			session.env = append(session.env, "CONVOY_DB="+engine.NewDatabase(t))
			session.requireSuccess(`rm convoy.db; convoy-dump --restore <dump.jsonl`)
			finishUpgradedThreads(t, session)
		})
	})
}

func finishUpgradedThreads(t *testing.T, session *shellSession) {
	session.env = append(session.env, "CONVOY_HOST=old-host")
	if strings.Contains(session.requireSuccess(`convoy-dump`), upgradeFixtureHome) {
		t.Fatalf("expected every stored path to begin with %s, actual database still contains %s", session.home, upgradeFixtureHome)
	}
	releasedRuns := map[any]bool{}
	for _, run := range session.readRecords(`convoy-ls runs`) {
		releasedRuns[run["run"]] = true
	}

	// The retry precedes every reaper pass, which would purge a thread that has been dead for 7 days.
	session.requireSuccess(`touch upgraded; convoy-retry dead; convoy-answer resume resumed`)
	session.waitForSuccess(`convoy-lease-reaper; test -z "$(convoy-ls --state streaming)"`)
	session.requireSuccess(`convoy-work -j 4`)

	threads := map[any]map[string]any{}
	for _, thread := range session.readRecords(`convoy-ls`) {
		threads[thread["thread"]] = thread
	}
	oldRuns, newRuns := map[any]string{}, map[any]string{}
	for _, run := range session.readRecords(`convoy-ls runs`) {
		runType := "turn"
		if run["checking"] == true {
			runType = "check"
		}
		if releasedRuns[run["run"]] {
			oldRuns[run["thread"]] += fmt.Sprintf("%s:%v ", runType, run["outcome"])
		} else {
			newRuns[run["thread"]] += fmt.Sprintf(" %s:%v", runType, run["outcome"])
		}
	}
	assertEqual := func(subject string, expected, actual any) {
		t.Helper()
		if actual != expected {
			t.Errorf("%s: expected %#v, actual %#v", subject, expected, actual)
		}
	}
	assertEqual("thread count", len(upgradedThreads), len(threads))
	for _, expected := range upgradedThreads {
		name, thread := expected.name, threads[expected.name]
		assertEqual(name+": state", "idle", thread["state"])
		assertEqual(name+": outcome", "succeeded", thread["outcome"])
		assertEqual(name+": branch", "convoy/"+name, thread["branch"])
		assertEqual(name+": runs", expected.runs, oldRuns[name]+"|"+newRuns[name])
		log := session.requireSuccess(`git -C repo log --reverse --format=%x00 --name-only main..convoy/` + name)
		var commits []string
		for _, files := range strings.Split(log, "\x00")[1:] {
			commits = append(commits, strings.Join(strings.Fields(files), "+"))
		}
		assertEqual(name+": commits", expected.commits, strings.Join(commits, " "))

		changeDirectory := fmt.Sprintf("cd '%s'; ", thread["worktreeDir"])
		assertEqual(name+": git status", "", session.requireSuccess(changeDirectory+`git status --porcelain -- ':!setup.txt'`))
		if expected.promptCount == 0 {
			continue
		}
		prompts := strings.Split(strings.TrimSpace(session.requireSuccess(changeDirectory+`cat prompts`)), "\n")
		assertEqual(name+": prompt count", expected.promptCount, len(prompts))
		if actual := prompts[len(prompts)-1]; !strings.Contains(actual, expected.lastPrompt) {
			t.Errorf("%s: expected the last prompt to contain %q, actual %q", name, expected.lastPrompt, actual)
		}
		sessionCount := session.requireSuccess(changeDirectory + `sed -E 's/.*--(session-id|resume)=([^ ]*).*/\2/' args | sort -u | wc -l`)
		assertEqual(name+": agent session count", "1", strings.TrimSpace(sessionCount))
	}
	assertEqual("executions of the recorded step", "executed\n", session.requireSuccess(`git -C repo show convoy/suspended:step.txt`))
	assertEqual("executions of --setup", "executed\n", session.requireSuccess(`cat .local/state/convoy/worktrees/*/setup.txt`))
	assertEqual("commits on main", "1\n", session.requireSuccess(`git -C repo rev-list --count main`))
}

// extractUpgradeFixture extracts an archive into a new home directory, and rewrites its stored paths.
func extractUpgradeFixture(t *testing.T, name string) *shellSession {
	t.Helper()
	requireNoError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("extracting fixture %q: %v", name, err)
		}
	}
	// A path of equal length can be substituted in the SQLite file without opening it.
	parent, err := filepath.EvalSymlinks("/tmp")
	requireNoError(err)
	home := filepath.Join(parent, "convoy-upgrade-"+rand.Text())[:len(upgradeFixtureHome)]
	requireNoError(os.Mkdir(home, 0o700))
	t.Cleanup(func() { requireNoError(os.RemoveAll(home)) })
	replacer := strings.NewReplacer(upgradeFixtureHome, home,
		hex.EncodeToString([]byte(upgradeFixtureHome)), hex.EncodeToString([]byte(home))) // pg_dump writes BYTEA in hex

	decompressed, err := gzip.NewReader(bytes.NewReader(readSourceFile(t, "testdata/format/v1-worktrees/"+name+".tar.gz")))
	requireNoError(err)
	for archive := tar.NewReader(decompressed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return newShellSession(t, home)
		}
		requireNoError(err)
		path, mode := filepath.Join(home, header.Name), header.FileInfo().Mode().Perm()
		requireNoError(os.MkdirAll(filepath.Dir(path), 0o700))
		switch header.Typeflag {
		case tar.TypeDir:
			requireNoError(os.MkdirAll(path, mode))
		case tar.TypeSymlink:
			requireNoError(os.Symlink(header.Linkname, path))
		default:
			data, err := io.ReadAll(archive)
			requireNoError(err)
			requireNoError(os.WriteFile(path, []byte(replacer.Replace(string(data))), mode))
			// A worktree's state file identifies the output of --setup by mode and modification time.
			requireNoError(os.Chmod(path, mode))
			requireNoError(os.Chtimes(path, header.ModTime, header.ModTime))
		}
	}
}

// loadPostgresDump executes the SQL file at path in the empty database at url.
func loadPostgresDump(t *testing.T, url, path string) {
	t.Helper()
	statements, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	connection, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close(t.Context())
	if err := connection.Exec(t.Context(), string(statements)).Close(); err != nil {
		t.Fatalf("loading %s: %v", path, err)
	}
}
