package sandbox

// This file protects the git repository of a run that has no worktree of its own.

import (
	"os"
	"path/filepath"
	"strings"
)

// ListCheckoutMounts returns the mounts that show the checkout that contains dir, if any, and keep its
// git directories read-only. It reads files instead of running git, which would slow every run.
func ListCheckoutMounts(dir string) []Mount {
	for root, _ := resolvePath(dir); !ContainsPath(root, GetHomeDir()); root = filepath.Dir(root) {
		gitDir := filepath.Join(root, ".git")
		if _, err := os.Lstat(gitDir); err != nil {
			continue
		}
		mounts := []Mount{{Path: root, Access: Visible}, {Path: gitDir, Access: ReadOnly}}
		// A sandboxed process can write a .git file, so its target must name this checkout in turn.
		linkedDir := ReadGitPointer(gitDir)
		commonDir := filepath.Dir(filepath.Dir(linkedDir))
		isRegistered := filepath.Base(filepath.Dir(linkedDir)) == "worktrees"
		if isRegistered && !ContainsPath(root, linkedDir) && ReadGitPointer(filepath.Join(linkedDir, "gitdir")) == gitDir {
			mounts = append(mounts, Mount{Path: commonDir, Access: ReadOnly})
		}
		return mounts
	}
	return nil
}

// ReadGitPointer returns the absolute path in a file such as .git or gitdir, or "" if file is not a regular file.
func ReadGitPointer(file string) string {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	data, _ := os.ReadFile(file)
	path := strings.TrimSuffix(strings.TrimPrefix(string(data), "gitdir: "), "\n")
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(file), path)
}
