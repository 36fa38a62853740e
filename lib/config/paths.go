package config

import (
	"os"
	"path/filepath"
	"strings"
)

// StateDir returns the default directory of the database and the lock files.
func StateDir() string { return getXDGDir("XDG_STATE_HOME", "~/.local/state") }

// getXDGDir returns Convoy's subdirectory of the base directory in the environment variable
// called variable, or of defaultDir if its value is not an absolute path.
func getXDGDir(variable, defaultDir string) string {
	dir := os.Getenv(variable)
	if !filepath.IsAbs(dir) {
		dir = ExpandHome(defaultDir)
	}
	return filepath.Join(dir, "convoy")
}

// ExpandHome replaces a leading ~ in path with the home directory, as a shell does.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// containsWorkDir reports whether the working directory is dir or is below it.
func containsWorkDir(dir string) bool {
	relativePath, err := filepath.Rel(resolvePath(dir), resolvePath("."))
	return err == nil && filepath.IsLocal(relativePath)
}

// resolvePath makes path absolute and, if it exists, resolves its symbolic links.
func resolvePath(path string) string {
	path, _ = filepath.Abs(ExpandHome(path))
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
