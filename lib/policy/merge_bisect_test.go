package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/record"
)

// A modelRepository is a MergeRepository in which a commit is the space-separated list of the threads that it contains.
type modelRepository struct {
	target     string
	conflicts  [][2]string // pairs of threads that conflict
	failures   [][2]string // pairs of threads that fail the check together; a thread may be paired with itself
	passed     map[string]bool
	results    map[string]string
	checkCount int
	afterCheck func()
	fatalf     func(string, ...any)
}

func newModelRepository(fatalf func(string, ...any)) *modelRepository {
	return &modelRepository{target: "root", passed: map[string]bool{}, results: map[string]string{}, afterCheck: func() {}, fatalf: fatalf}
}

func containsPair(commit string, pairs [][2]string) bool {
	names := strings.Fields(commit)
	return slices.ContainsFunc(pairs, func(pair [2]string) bool { return slices.Contains(names, pair[0]) && slices.Contains(names, pair[1]) })
}

func (m *modelRepository) ReadTarget() (string, error) { return m.target, nil }

func (m *modelRepository) MergeCandidate(parent string, candidate *record.MergeCandidate) (MergeAttempt, error) {
	commit := parent + " " + candidate.Name
	if containsPair(commit, m.conflicts) {
		return MergeAttempt{ConflictedPaths: []string{"file"}}, nil
	}
	return MergeAttempt{Commit: commit}, nil
}

func (m *modelRepository) RunCheck(commit string, _ int) (*CheckFailure, error) {
	m.checkCount++
	defer m.afterCheck()
	if containsPair(commit, m.failures) {
		return &CheckFailure{Cause: "exit status 1"}, nil
	}
	m.passed[commit] = true
	return nil, nil
}

func (m *modelRepository) MoveTarget(oldCommit, newCommit string) (bool, error) {
	if m.target != oldCommit {
		return false, nil
	}
	if newCommit != oldCommit && !m.passed[newCommit] {
		m.fatalf("expected the target to move to a commit that has passed, actual %q", newCommit)
	}
	m.target = newCommit
	return true, nil
}

func (m *modelRepository) ReportResults(results []record.MergeResult) error {
	for _, result := range results {
		if m.results[result.ThreadID] != "" {
			m.fatalf("expected one result for %s, actual a second: %+v", result.ThreadID, result)
		}
		m.results[result.ThreadID] = result.Result
	}
	return nil
}

func newMergeSources(count int) []MergeSource {
	sources := make([]MergeSource, count)
	for index := range sources {
		name := fmt.Sprintf("t%02d", index)
		sources[index] = MergeSource{ThreadID: name, Name: name, Settings: record.Settings{Check: "check"}}
	}
	return sources
}

func TestMergeCheckCount(t *testing.T) {
	sources := newMergeSources(30)
	countChecks := func(bad ...int) int {
		repository := newModelRepository(t.Fatalf)
		for _, index := range bad {
			repository.failures = append(repository.failures, [2]string{sources[index].Name, sources[index].Name})
		}
		if err := RunMerge(repository, BuildMergeBatch(record.MergeOptions{}, sources)); err != nil {
			t.Fatal(err)
		}
		if actual := len(strings.Fields(repository.target)) - 1; actual != 30-len(bad) {
			t.Fatalf("bad branches %v: expected %d merged, actual %d", bad, 30-len(bad), actual)
		}
		return repository.checkCount
	}
	if actual := countChecks(); actual != 1 {
		t.Errorf("30 good branches: expected 1 check run, actual %d", actual)
	}
	for second := range sources {
		for first := range second {
			if actual := countChecks(first, second); actual > 16 {
				t.Errorf("bad branches %d and %d: expected at most 16 check runs, actual %d", first, second, actual)
			}
		}
	}
}

// The result must equal that of merging and checking the threads one at a time.
func TestTargetOnlyMovesToCommitsThatPassed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sources := newMergeSources(rapid.IntRange(2, 20).Draw(t, "count"))
		nameGenerator := rapid.Map(rapid.SampledFrom(sources), func(source MergeSource) string { return source.Name })
		pairGenerator := rapid.Custom(func(t *rapid.T) [2]string { return [2]string{nameGenerator.Draw(t, "a"), nameGenerator.Draw(t, "b")} })
		repository := newModelRepository(t.Fatalf)
		repository.conflicts = rapid.SliceOfN(pairGenerator, 0, 4).Draw(t, "conflicts")
		repository.failures = rapid.SliceOfN(pairGenerator, 0, 4).Draw(t, "failures")
		shuffled := rapid.Permutation(sources).Draw(t, "dependency order")
		for index := 1; index < len(shuffled); index++ {
			for _, needed := range rapid.SliceOfN(rapid.IntRange(0, index-1), 0, 1).Draw(t, "needs") {
				shuffled[index].Prerequisites = append(shuffled[index].Prerequisites, shuffled[needed].Name)
			}
		}
		userCommitChecks := rapid.SliceOfN(rapid.IntRange(1, 20), 0, 5).Draw(t, "user commits")
		repository.afterCheck = func() {
			if slices.Contains(userCommitChecks, repository.checkCount) {
				repository.target += " user"
			}
		}
		batch := BuildMergeBatch(record.MergeOptions{}, shuffled)
		if err := RunMerge(repository, batch); err != nil {
			t.Fatal(err)
		}

		expectedTarget := "root"
		for _, candidate := range batch.Candidates {
			commit := expectedTarget + " " + candidate.Name
			expected := record.MergeMerged
			switch {
			case slices.ContainsFunc(candidate.Prerequisites, func(name string) bool { return repository.results[name] != record.MergeMerged }):
				expected = record.MergeSkipped
			case containsPair(commit, repository.conflicts):
				expected = record.MergeConflict
			case containsPair(commit, repository.failures):
				expected = record.MergeFailed
			default:
				expectedTarget = commit
			}
			if actual := repository.results[candidate.Name]; actual != expected {
				t.Fatalf("%s: expected the result %q, actual %q", candidate.Name, expected, actual)
			}
		}
		if actual := strings.ReplaceAll(repository.target, " user", ""); actual != expectedTarget {
			t.Fatalf("expected the target %q, actual %q", expectedTarget, actual)
		}
	})
}
