package worktree

// This file creates the commits of a merge run. It writes only objects.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"convoy/lib/execution/sandbox"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// mergedCommitTrailer names, in each commit of a merge run, the commit of the branch that it merges.
const mergedCommitTrailer = "Convoy-Commit"

// A Merger performs the git operations of a merge run.
type Merger struct {
	// Tree is the worktree in which the merged trees are checked.
	*Tree
	batch *record.MergeBatch
	mergeSandbox

	branchTips map[string]string  // by thread ID; "" for a branch that does not exist
	treeHashes map[string]string  // by commit; "" for a commit that does not exist
	unmerged   map[string]bool    // the candidates' commits that the target does not contain
	sources    map[string]*Source // by the Cwd of a check
}

// OpenMerger returns the Merger of order, which has a batch. It first repairs what a killed merge run has left.
// secretMounts apply to the sandboxes of filters and merge drivers.
func OpenMerger(runner Runner, order *record.Order, secretMounts []sandbox.Mount) (*Merger, error) {
	dir, err := createParentDirectory(order.Scope)
	if err != nil {
		return nil, err
	}
	t := &Tree{Dir: dir, runner: runner}
	if t.source, err = locateSource(runner, order.Cwd); err != nil {
		return nil, err
	}
	t.CommonDir = t.source.CommonDir
	t.SourceDir = t.source.rootDir
	t.Branch = "convoy/merge-" + strings.ToLower(order.Scope)
	if order.Batch.Onto == "" { // the sender could not inspect the repository
		if order.Batch.Onto, err = t.source.GetBranch(); err != nil {
			return nil, err
		}
	}
	m := &Merger{Tree: t, batch: order.Batch, sources: map[string]*Source{order.Cwd: t.source}}
	m.mergeSandbox = mergeSandbox{isSandboxed: order.Sandbox, secretMounts: secretMounts, gitSandboxes: map[sandbox.Mount]*gitSandbox{}}
	return m, m.recoverTargetCheckout()
}

func (m *Merger) targetRef() string { return "refs/heads/" + m.batch.Onto }

// ReadTarget implements policy.MergeRepository. It also reads the state of all candidates, with
// a constant number of git processes.
func (m *Merger) ReadTarget() (string, error) {
	revisions := []string{m.targetRef(), m.targetRef() + "^{tree}"}
	for _, candidate := range m.batch.Candidates {
		branchRef := "refs/heads/" + candidate.Branch
		revisions = append(revisions, branchRef, cmp.Or(candidate.Commit, branchRef)+"^{tree}")
	}
	hashes, err := m.resolveRevisions(revisions)
	if err != nil {
		return "", err
	}
	target := hashes[0]
	if target == "" {
		return "", exitcode.Usage.Errorf("the repository %s has no branch %s", m.SourceDir, m.batch.Onto).Hintf("name the target with --onto")
	}
	m.treeHashes = map[string]string{target: hashes[1]}
	m.branchTips = map[string]string{}
	var commits []string
	for index := range m.batch.Candidates {
		candidate := &m.batch.Candidates[index]
		tip, treeHash := hashes[2+2*index], hashes[3+2*index]
		m.branchTips[candidate.ThreadID] = tip
		candidate.Commit = cmp.Or(candidate.Commit, tip)
		if treeHash != "" {
			m.treeHashes[candidate.Commit] = treeHash
			commits = append(commits, candidate.Commit)
		}
	}
	return target, m.findUnmergedCommits(target, commits)
}

// resolveRevisions returns the hash of each revision, or "" for one that does not exist.
func (m *Merger) resolveRevisions(revisions []string) ([]string, error) {
	stdout, err := m.runWithLines(revisions, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	hashes := strings.Split(stdout, "\n")
	if len(hashes) != len(revisions) {
		return nil, fmt.Errorf("git cat-file printed %d lines for %d revisions", len(hashes), len(revisions))
	}
	for index, hash := range hashes {
		if strings.Contains(hash, " ") { // "REVISION missing"
			hashes[index] = ""
		}
	}
	return hashes, nil
}

// runWithLines runs a subcommand in the repository with lines as its stdin.
func (m *Merger) runWithLines(lines []string, args ...string) (string, error) {
	git := m.repositoryGit()
	git.stdin = []byte(strings.Join(lines, "\n") + "\n")
	return git.runCommand(args...)
}

// findUnmergedCommits sets m.unmerged to those of commits that are neither ancestors of target
// nor named by a trailer in its history.
func (m *Merger) findUnmergedCommits(target string, commits []string) error {
	stdout, err := m.runWithLines(append(commits, "^"+target), "rev-list", "--boundary", "--stdin")
	if err != nil {
		return err
	}
	m.unmerged = map[string]bool{}
	var forkPoints []string
	for line := range strings.FieldsSeq(stdout) {
		if commit, isBoundary := strings.CutPrefix(line, "-"); isBoundary {
			forkPoints = append(forkPoints, commit)
		} else {
			m.unmerged[line] = true
		}
	}
	if len(forkPoints) == 0 {
		return nil
	}
	slices.Sort(forkPoints)
	oldest, err := m.repositoryGit().runQuery(slices.Concat([]string{"merge-base", "--octopus"}, slices.Compact(forkPoints))...)
	if err != nil {
		return err
	}
	revisions := []string{target}
	if oldest != "" {
		revisions = append(revisions, "^"+oldest)
	}
	stdout, err = m.runWithLines(revisions, "rev-list", "--no-commit-header", "--format=%(trailers:key="+mergedCommitTrailer+",valueonly)", "--stdin")
	for commit := range strings.FieldsSeq(stdout) {
		delete(m.unmerged, commit)
	}
	return err
}

// MergeCandidate implements policy.MergeRepository.
func (m *Merger) MergeCandidate(parent string, candidate *record.MergeCandidate) (policy.MergeAttempt, error) {
	switch {
	case m.treeHashes[candidate.Commit] == "":
		return policy.MergeAttempt{SkipReason: fmt.Sprintf("its work is no longer in the repository %s", m.SourceDir)}, nil
	case !m.unmerged[candidate.Commit]:
		return policy.MergeAttempt{Commit: parent}, nil
	}
	treeHash, conflictedPaths, err := m.mergeCandidateTree(parent, candidate)
	if err != nil {
		return policy.MergeAttempt{}, err
	}
	isMerged := treeHash == m.treeHashes[parent]
	if len(conflictedPaths) > 0 {
		if isMerged, err = m.hasEquivalentCommits(parent, candidate); err != nil {
			return policy.MergeAttempt{}, err
		}
	}
	switch tip := m.branchTips[candidate.ThreadID]; {
	case isMerged:
		return policy.MergeAttempt{Commit: parent}, nil
	case tip != "" && tip != candidate.Commit:
		return policy.MergeAttempt{Unverified: true}, nil
	case len(conflictedPaths) > 0:
		return policy.MergeAttempt{ConflictedPaths: conflictedPaths}, nil
	}
	commit, err := m.commitMerge(treeHash, parent, candidate)
	return policy.MergeAttempt{Commit: commit}, err
}

// mergeCandidateTree returns the tree of parent merged with candidate, and the paths that conflict.
func (m *Merger) mergeCandidateTree(parent string, candidate *record.MergeCandidate) (treeHash string, conflictedPaths []string, err error) {
	if !m.batch.Squash || candidate.Base == "" {
		treeHash, conflictedPaths, err = m.mergeTreeGit().mergeTrees(parent, candidate.Commit)
		// If a prerequisite was squashed, its commits in this branch can conflict with their own copy.
		if len(conflictedPaths) == 0 || !candidate.Stacked || candidate.Base == "" {
			return treeHash, conflictedPaths, err
		}
	}
	// git before 2.40 has no --merge-base. A child of the base with parent's tree has the same effect.
	sibling, err := m.source.git.createCommit(m.treeHashes[parent], "target", candidate.Base)
	if err != nil {
		return "", nil, err
	}
	return m.mergeTreeGit().mergeTrees(sibling, candidate.Commit)
}

// hasEquivalentCommits reports whether parent's history has the patches of candidate, as a user's
// cherry-pick or squash leaves them. Later commits may have changed the same lines again.
func (m *Merger) hasEquivalentCommits(parent string, candidate *record.MergeCandidate) (bool, error) {
	if candidate.Base == "" {
		return false, nil
	}
	squashed, err := m.source.git.createCommit(m.treeHashes[candidate.Commit], "squashed", candidate.Base)
	if err != nil {
		return false, err
	}
	for _, commit := range []string{squashed, candidate.Commit} {
		stdout, err := m.repositoryGit().runCommand("rev-list", "--cherry-pick", "--right-only", parent+"..."+commit, "--")
		if err != nil || stdout == "" {
			return err == nil, err
		}
	}
	return false, nil
}

// commitMerge creates the commit that adds candidate to parent.
func (m *Merger) commitMerge(treeHash, parent string, candidate *record.MergeCandidate) (string, error) {
	subject := cmp.Or(candidate.Title, candidate.Name)
	parents := []string{parent}
	if !m.batch.Squash {
		subject = fmt.Sprintf("Merge %s: %s", candidate.Name, subject)
		parents = append(parents, candidate.Commit)
	}
	message := fmt.Sprintf("%s\n\nConvoy-Thread: %s\n%s: %s", subject, candidate.Name, mergedCommitTrailer, candidate.Commit)
	commit, err := m.source.git.createCommit(treeHash, message, parents...)
	m.treeHashes[commit] = treeHash
	return commit, err
}
