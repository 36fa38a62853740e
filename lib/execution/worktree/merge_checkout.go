package worktree

// This file manages the worktree in which a merge run checks merged trees.

import (
	"os"
	"path/filepath"
)

// CheckOutCommit replaces the worktree with a new checkout of commit, so that no output of an
// earlier check remains. It returns the directory in it that corresponds to sourceDir.
func (m *Merger) CheckOutCommit(commit, sourceDir string) (cwd string, err error) {
	if m.sources[sourceDir] == nil {
		if m.sources[sourceDir], err = locateSource(m.runner, sourceDir); err != nil {
			return "", err
		}
	}
	m.source = m.sources[sourceDir]
	m.state = state{CommonDir: m.CommonDir, SourceDir: m.source.rootDir, Branch: m.Branch, BaseCommit: commit}
	if m.isSandboxed {
		m.EnableSandbox(m.secretMounts)
	}
	if err := m.saveState(); err != nil { // RemoveCheckWorktree finds the branch by the state file
		return "", err
	}
	_ = os.Remove(filepath.Join(m.CommonDir, m.branchRef()+".lock")) // a killed git may have left it
	if _, err := m.repositoryGit().runCommand("update-ref", m.branchRef(), commit); err != nil {
		return "", err
	}
	cwd = filepath.Join(m.Dir, m.source.subdirectory)
	return cwd, m.Prepare(cwd)
}

// RemoveCheckWorktree removes the worktree and its branch, if this run or a killed one has created them.
func (m *Merger) RemoveCheckWorktree() error {
	if !pathExists(m.stateFile()) {
		return nil
	}
	return m.removeAll(true)
}
