package permission

// This file evaluates requests to read, search or edit a path.

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/config"
	"convoy/lib/config/rule"
	"convoy/lib/record"
)

// Linux's limits on the length of a path and on the symbolic links that it traverses.
const (
	maxPathBytes = 4096
	maxSymlinks  = 40
)

// protectedNames lists the files and directories from which git, an agent, an editor, a CI service
// or a shell reads commands. Editing one can run code later, so it needs a rule that names it.
var protectedNames = []string{
	".git", ".gitconfig", ".gitmodules", ".githooks", ".husky", ".pre-commit-config.yaml", ".hg", ".jj",
	".claude", ".claude.json", ".mcp.json", ".codex", ".agents", ".cursor", ".gemini",
	".opencode", "opencode.json", "opencode.jsonc",
	".vscode", ".idea", ".devcontainer", ".github", ".gitlab-ci.yml",
	".envrc", ".profile", ".bashrc", ".bash_profile", ".bash_login", ".zshrc", ".zshenv", ".zprofile",
	".ssh", ".config", ".local",
}

// allowsPath reports whether the mode or a rule allows action on the file at target.
func (e *evaluator) allowsPath(action, target string) bool {
	// An agent may interpret ~ as the home directory, and file:// as the root directory.
	if !filepath.IsAbs(e.workDir) || strings.HasPrefix(target, "~") || strings.Contains(target, "://") {
		return false
	}
	requestedPath := joinUncleaned(e.workDir, target)
	realDir := ResolveSymlinks(e.workDir)
	realPath := ResolveSymlinks(requestedPath)
	// Some programs remove "link/.." before the kernel can follow the link, so both interpretations must agree.
	if realDir == "" || realPath == "" || realPath != ResolveSymlinks(filepath.Clean(requestedPath)) {
		return false
	}
	var protected []string
	if action == record.ActionEdit {
		protected = e.findProtectedNames(requestedPath, realDir, realPath)
	}
	allowedByMode := action != record.ActionEdit || e.mode == record.ModeEdit
	if allowedByMode && isWithinDir(realDir, realPath) && len(protected) == 0 {
		return true
	}
	matchPattern := func(pattern string) bool {
		pattern = strings.TrimSpace(pattern)
		return containsAllComponents(pattern, protected) && matchPath(pattern, realDir, realPath)
	}
	return e.matchRule(action, matchPattern) ||
		action == record.ActionSearch && e.matchRule(record.ActionRead, matchPattern)
}

// findProtectedNames returns the protectedNames that an edit of requestedPath affects.
// realDir and realPath are e.workDir and requestedPath with symbolic links resolved.
func (e *evaluator) findProtectedNames(requestedPath, realDir, realPath string) []string {
	names := listProtectedComponents(realDir, realPath)
	if isWithinDir(e.workDir, requestedPath) {
		names = append(names, listProtectedComponents(e.workDir, requestedPath)...)
	}
	// A protected name in the working directory may be a link to the file or to one of its parents.
	for _, name := range protectedNames {
		linkTarget := ResolveSymlinks(joinUncleaned(realDir, name))
		if linkTarget != "" && isWithinDir(linkTarget, realPath) {
			names = append(names, name)
		}
	}
	return names
}

// listProtectedComponents returns the protectedNames among the components of path relative
// to dir. It ignores case, as some file systems do.
func listProtectedComponents(dir, path string) []string {
	relativePath, _ := filepath.Rel(dir, path) // cannot fail, because both are absolute
	components := strings.Split(strings.ToLower(relativePath), "/")
	return slices.DeleteFunc(components, func(name string) bool { return !slices.Contains(protectedNames, name) })
}

// containsAllComponents reports whether each of the lower-case names is a path component of pattern.
func containsAllComponents(pattern string, names []string) bool {
	components := strings.Split(strings.ToLower(pattern), "/")
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(components, name) })
}

// isWithinDir reports whether path is dir or is lexically below it.
func isWithinDir(dir, path string) bool {
	relativePath, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relativePath)
}

// joinUncleaned returns path if it is absolute, and otherwise dir/path. Unlike filepath.Join, it keeps "..".
func joinUncleaned(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// ResolveSymlinks returns the file that the absolute path refers to, or "" if that cannot be
// determined. Unlike filepath.EvalSymlinks, it accepts files that do not exist yet.
func ResolveSymlinks(path string) string {
	if len(path) > maxPathBytes {
		return ""
	}
	resolved := "/"
	remaining := strings.Split(path, "/")
	linkCount := 0
	for len(remaining) > 0 {
		next := filepath.Join(resolved, remaining[0])
		remaining = remaining[1:]
		// The links in these directories would resolve to this process's files, not the agent's.
		if next == "/proc" || next == "/dev/fd" {
			return ""
		}
		info, err := os.Lstat(next)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return ""
		}
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		linkCount++
		linkTarget, err := os.Readlink(next)
		if err != nil || linkCount > maxSymlinks {
			return ""
		}
		remaining = append(strings.Split(joinUncleaned(resolved, linkTarget), "/"), remaining...)
		resolved = "/"
	}
	return resolved
}

// matchPath reports whether pattern, relative to realDir, matches realPath. * matches within one
// path component, and ** matches any number of components. Symbolic links in pattern are
// followed only outside realDir, because the repository controls those inside it.
func matchPath(pattern, realDir, realPath string) bool {
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	prefix := "/"                    // the resolved components before the first wildcard
	var suffixRegexp strings.Builder // the remaining components
	for component := range strings.SplitSeq(joinUncleaned(rule.Escape(realDir), config.ExpandHome(pattern)), "/") {
		literals := rule.SplitPattern(component)
		switch {
		case component == "**":
			suffixRegexp.WriteString("(/[^/]+)*")
		case component == "":
		case suffixRegexp.Len() > 0 || len(literals) > 1:
			suffixRegexp.WriteString("/" + convertPatternToRegexp(component, "[^/]*"))
		case isWithinDir(realDir, prefix):
			prefix = filepath.Join(prefix, literals[0])
		default:
			prefix = ResolveSymlinks(joinUncleaned(prefix, literals[0]))
			if prefix == "" {
				return false
			}
		}
	}
	suffix, found := strings.CutPrefix(realPath, strings.TrimSuffix(prefix, "/"))
	return found && matchRegexp(suffixRegexp.String(), strings.TrimSuffix(suffix, "/"))
}
