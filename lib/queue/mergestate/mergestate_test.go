package mergestate

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
	"convoy/lib/store"
)

func TestManualMergesAreMarked(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	repository := t.TempDir()
	runShell := func(script string) string {
		t.Helper()
		command := exec.Command("sh", "-ec", script)
		command.Dir = repository
		stdout, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		return strings.TrimSpace(string(stdout))
	}
	base := runShell(`git init -q -b main; git config user.name Test; git config user.email test@example.com
		git commit -q --allow-empty -m base; git rev-parse HEAD`)

	expectedTargets := map[string]string{"merged": "main", "squashed": "main", "unmerged": ""}
	var threads []*store.Thread
	for name := range expectedTargets {
		thread := &store.Thread{ID: name, Outcome: record.Succeeded, Host: supervise.GetHostName(), Branch: name, Base: base}
		thread.Commit = runShell("name=" + name + `; git switch -q -c $name main; echo $name >$name; git add .; git commit -qm $name; git rev-parse HEAD`)
		thread.Changes = &record.Changes{Files: 1, Insertions: 1}
		thread.Settings = record.Settings{Cwd: repository, SourceBranch: "main"}
		thread.CreatedAt = record.TimeOf(time.Now())
		threads = append(threads, thread)
	}
	runShell(`git switch -q main; git merge -q merged; git merge -q --squash squashed; git commit -qm squash`)

	MarkManualMerges(t.Context(), threads)
	for _, thread := range threads {
		if expected := expectedTargets[thread.ID]; thread.MergedInto != expected {
			t.Errorf("thread %s: expected mergedInto %q, actual %q", thread.ID, expected, thread.MergedInto)
		}
	}
}
