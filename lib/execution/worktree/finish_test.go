package worktree

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

const (
	// divergeScript makes main and the thread's branch change the file "other" differently.
	divergeScript = `(cd "$HOME/repo"; echo theirs >other; git commit -qam theirs); echo ours >other; git commit -qam ours; `
	// printMarkers prints a complete conflict.
	printMarkers = `printf '<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n'`
)

func (f *repositoryFixture) assertConflict(err error, expected string) {
	f.Helper()
	if failure, ok := errors.AsType[*record.Failure](err); !ok || failure.Code != record.CodeConflict {
		f.Fatalf("expected a conflict, actual: %v", err)
	}
	f.assertErrorContains(err, expected)
}

func (f *repositoryFixture) assertChanges(tree *Tree, expectedBase string, expected record.Changes) {
	f.Helper()
	actual, err := tree.MeasureBranch()
	f.requireNoError(err)
	if *actual.Changes != expected {
		f.Errorf("expected changes %+v, actual %+v", expected, *actual.Changes)
	}
	f.assertOutput(f.dir, "git rev-parse "+expectedBase+" convoy/login", actual.Base+"\n"+actual.Commit)
}

func TestConflictStaysUntilResolved(t *testing.T) {
	const resolve = "echo both >other"
	for name, testCase := range map[string]struct{ script, expected, fix string }{
		"merge":           {"git merge main", "`git merge` is unfinished; conflict markers remain in other", resolve},
		"staged merge":    {"git merge main || git add other", "markers remain in other", resolve},
		"committed merge": {"git merge main || git commit -qam merged", "markers remain in other", resolve},
		"half resolved":   {"git merge main || sed -i.orig 1d other; rm other.orig", "markers remain in other", resolve},
		"cherry-pick":     {"git cherry-pick main", "`git cherry-pick` is unfinished", resolve},
		"revert":          {"echo again >other; git commit -qam again; git revert HEAD~", "`git revert` is unfinished", resolve},
		"stash":           {"echo a >other; git stash; echo b >other; git commit -qam b; git stash pop", "markers remain", resolve},
		"rebase":          {"git rebase main || " + resolve, "`git rebase` is unfinished", "git add other; GIT_EDITOR=true git rebase --continue"},
		"am":              {"git format-patch -1 main --stdout | git am", "`git am` is unfinished", resolve + "; git add other; git am --continue"},
		"several picks": {
			"git -C ~/repo mv src/tracked moved; git -C ~/repo commit -qm move; git cherry-pick main~ main || " + resolve,
			"`git cherry-pick` is unfinished", "git add other; GIT_EDITOR=true git cherry-pick --continue",
		},
		"deleted": {"git rm -q other; git commit -qm delete; git merge main", "no version was chosen for other", resolve},
		"binary":  {`printf 'a\0' >other; git commit -qam binary; git merge main`, "no version was chosen for other", resolve},
		"written": {printMarkers + " >other", "markers remain in other", resolve},
	} {
		for _, refFormat := range []string{"files", "reftable"} {
			t.Run(name+"/"+refFormat, func(t *testing.T) {
				t.Setenv("GIT_DEFAULT_REF_FORMAT", refFormat)
				f := newRepositoryFixture(t)
				if refFormat == "reftable" && !pathExists(f.dir+"/.git/reftable") {
					t.Skip("reftable needs git 2.45")
				}
				tree := f.startJob(JobTurn, divergeScript+"touch notes; "+testCase.script+" || true")
				f.assertConflict(tree.FinishJob("subject"), testCase.expected)
				f.assertConflict(f.prepareTree().BeginJob(JobCheck), testCase.expected)
				f.requireNoError(f.startJob(JobSetup, "touch prepared").FinishSetup("script", true))

				f.runJob(JobTurn, testCase.fix)
				f.assertOutput(f.dir, "git show convoy/login:other convoy/login:notes", "both")
				f.assertOutput(tree.Dir, "git status --porcelain --branch", "## convoy/login\n?? prepared")
				if heads, err := tree.readHeadState(); err != nil || heads.operation != "" {
					t.Errorf("expected no operation, actual %q, %v", heads.operation, err)
				}
			})
		}
	}
}

func TestQuotedMarkersAreNoConflict(t *testing.T) {
	f := newRepositoryFixture(t)
	f.runShell(f.dir, printMarkers+" >quoted; git add .; git commit -qm quoted")
	f.runJob(JobTurn, "echo more >>quoted; mkdir testdata; "+printMarkers+" | tee testdata/input >merge_test.py; "+
		"{ echo '```'; "+printMarkers+"; echo '```'; } >guide.md; printf 'Heading\n=======\n' >index.rst")
	f.assertBranchDiff("A guide.md A index.rst A merge_test.py M quoted A testdata/input")
}

func TestBaseFollowsUpstream(t *testing.T) {
	const upstream = `(cd "$HOME/repo"; seq 9 >upstream; git add .; git commit -qm upstream); echo own >own; git add own; git commit -qm own; `
	for script, expectedBase := range map[string]string{
		"true":                       "main~",
		"git merge --no-edit main":   "main",
		"git merge --no-commit main": "main",
		"git rebase main":            "main",
		"git update-ref refs/remotes/origin/main HEAD": "main~",
	} {
		t.Run(script, func(t *testing.T) {
			f := newRepositoryFixture(t)
			f.runJob(JobTurn, upstream+script)
			f.assertChanges(f.prepareTree(), expectedBase, record.Changes{Files: 1, Insertions: 1})
		})
	}
}

func TestLooksLikeSecret(t *testing.T) {
	const privateKey = "-----BEGIN RSA PRIVATE KEY-----\nAAAA\n"
	for _, testCase := range []struct {
		path, content string
		expected      bool
	}{
		{".env", "", true},
		{"api/.env.production", "", true},
		{"deploy/id_ed25519", "", true},
		{"config/master.key", "0123", true},
		{"credentials.json", "{}", true},
		{"notes.txt", privateKey, true},
		{"account.json", `{"private_key": "-----BEGIN PRIVATE KEY-----\n"}`, true},
		{".npmrc", "//host/:_authToken=abc", true},
		{".npmrc", "//host/:_authToken=${NPM_TOKEN}", false},
		{".env.test.local", "", true},
		{".env.example", "", false},
		{".env.d.ts", "", false},
		{"id_rsa.pub", "", false},
		{"ca.pem", "-----BEGIN CERTIFICATE-----\n", false},
		{"testdata/server.key", privateKey, false},
		{"src/secrets.py", "", false},
		{"credentials.go", "", false},
	} {
		if actual := looksLikeSecret(testCase.path, []byte(testCase.content)); actual != testCase.expected {
			t.Errorf("%s with %q: expected %v, actual %v", testCase.path, testCase.content, testCase.expected, actual)
		}
	}
}

func TestWithheldFilesSurviveSetupAndKilledCheck(t *testing.T) {
	f := newRepositoryFixture(t)
	tree := f.runJob(JobTurn, `mkdir api; echo secret >api/.env; dd if=/dev/null of=dump bs=1 seek=52428801; touch .env.example .env.staged; git add .env.staged`)
	f.assertBranchDiff("A .env.example A .env.staged")
	if expected, actual := []string{"api/.env", "dump"}, tree.GetWithheldFiles(); !slices.Equal(actual, expected) {
		t.Errorf("expected withheld files %q, actual %q", expected, actual)
	}
	f.requireNoError(f.startJob(JobSetup, "true").FinishSetup("script", true))
	f.runShell(f.dir, "git merge -q convoy/login")
	assertKept := func() {
		_, err := Remove(t.Context(), testThreadID, supervise.GetHostName(), tree.Dir, false)
		f.assertErrorContains(err, "api/.env")
	}
	f.startJob(JobCheck, "test ! -e api; test ! -e dump")
	assertKept()
	f.runJob(JobCheck, "mkdir api; echo other >api/.env")
	assertKept()
	f.assertOutput(tree.Dir, "cat api/.env; test -s dump", "secret")
}

func TestFileInUninitializedSubmoduleIsReported(t *testing.T) {
	f := newRepositoryFixture(t)
	f.runShell(f.dir, `git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),library"; git commit -qm submodule`)
	f.runJob(JobCheck, "touch library/product")
	f.runJob(JobTurn, "test ! -e library/product")
	f.assertBranchDiff("")
	tree := f.startJob(JobTurn, "touch library/patch")
	f.assertErrorContains(tree.FinishJob("subject"), "library/patch is in a submodule that is not initialized")
	_, err := Remove(t.Context(), testThreadID, supervise.GetHostName(), tree.Dir, false)
	f.assertErrorContains(err, "library/patch")
}

func TestRemoveMovesIgnoredFilesToTrash(t *testing.T) {
	f := newRepositoryFixture(t)
	f.requireNoError(f.startJob(JobSetup, "mkdir ignored; touch ignored/dependency").FinishSetup("script", true))
	tree := f.runJob(JobTurn, "mkdir src/ignored; touch ignored/report src/ignored/cache; chmod a-w src/ignored")
	trashDir, err := Remove(t.Context(), testThreadID, supervise.GetHostName(), tree.Dir, false)
	f.requireNoError(err)
	f.requireNoError(DeleteExpiredTrash(t.Context()))
	f.assertOutput(trashDir, "find . -type f | sort", "./ignored/report\n./src/ignored/cache")

	expired := time.Now().Add(-trashRetention - time.Minute)
	f.requireNoError(os.Chtimes(trashDir, expired, expired))
	f.requireNoError(DeleteExpiredTrash(t.Context()))
	f.assertOutput(filepath.Dir(trashDir), "ls", "")
}
