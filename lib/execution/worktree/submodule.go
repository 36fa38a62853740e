package worktree

// This file finds the files in uninitialized submodules, which git status does not report.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listSubmoduleFiles returns the files in the directories of uninitialized submodules. It omits a
// submodule that is among changes, because git then reports its files.
func (t *Tree) listSubmoduleFiles(changes []fileChange) (files []fileChange, err error) {
	stdout, err := t.worktreeGit().runCommand("ls-tree", "-r", "-d", "-z", "HEAD")
	if isExitError(err) { // HEAD is unborn
		return nil, nil
	}
	for _, entry := range splitPaths(stdout) {
		attributes, submodule, _ := strings.Cut(entry, "\t")
		commit, isSubmodule := strings.CutPrefix(attributes, "160000 commit ")
		isListed := func(change fileChange) bool { return change.path == submodule }
		if isSubmodule && t.Sandboxed && t.isNestedRepository(submodule) && !slices.ContainsFunc(changes, isListed) {
			if modified, err := t.isSubmoduleModified(submodule, commit); err != nil {
				return nil, err
			} else if modified {
				files = append(files, fileChange{path: submodule, status: " M"})
			}
		}
		if !isSubmodule || t.isNestedRepository(submodule) {
			continue
		}
		dir := filepath.Join(t.Dir, submodule)
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			continue
		}
		if slices.ContainsFunc(changes, func(change fileChange) bool { return change.path == submodule && change.status[0] == 'D' }) {
			continue
		}
		paths, err := listFiles(dir)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			files = append(files, fileChange{path: submodule + "/" + path, status: "??", untracked: true, submodule: submodule})
		}
	}
	return files, err
}
