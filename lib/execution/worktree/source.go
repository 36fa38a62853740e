package worktree

// This file inspects the checkout from which a thread is sent.

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A Source is a directory in a checkout.
type Source struct {
	Dir          string // as given
	CommonDir    string // the git directory that all checkouts of the repository share
	gitDir       string // the checkout's own git directory
	rootDir      string
	subdirectory string // the path of Dir relative to rootDir, with symbolic links resolved
	git          gitClient
}

// OpenSource returns the Source for dir, for use outside a run.
func OpenSource(ctx context.Context, dir string) (*Source, error) {
	return locateSource(newDirectRunner(ctx), dir)
}

func locateSource(runner Runner, dir string) (*Source, error) {
	git := gitClient{runner: runner, options: []string{"-C", dir}}
	stdout, err := git.runCommand("rev-parse", "--path-format=absolute", "--git-common-dir", "--git-dir", "--show-toplevel", "--show-prefix")
	lines := strings.Split(stdout, "\n")
	switch {
	case isExitError(err):
		return nil, exitcode.Usage.Errorf("--worktree needs a git checkout at %s: %w", dir, errors.Unwrap(err))
	case err != nil:
		return nil, err
	case len(lines) != 4:
		return nil, exitcode.Usage.Errorf("--worktree needs git 2.31 or later, and a path without line breaks")
	}
	return &Source{Dir: dir, CommonDir: lines[0], gitDir: lines[1], rootDir: lines[2], subdirectory: lines[3], git: git}, nil
}

// GetBranch returns the name of the branch that is checked out, or the commit if HEAD is detached.
func (s *Source) GetBranch() (string, error) {
	ref, err := s.git.runQuery("symbolic-ref", "--quiet", "HEAD")
	if err != nil || ref != "" {
		return strings.TrimPrefix(ref, "refs/heads/"), err
	}
	return s.git.resolveCommit("HEAD")
}

// ResolveBase returns the commit that base names. HEAD in it stands for sourceBranch, unless that is "".
func (s *Source) ResolveBase(base, sourceBranch string) (string, error) {
	revisions := []string{base}
	suffix, isRelative := strings.CutPrefix(base, record.DefaultBase)
	if isRelative && sourceBranch != "" && (suffix == "" || suffix[0] == '~' || suffix[0] == '^') {
		base = sourceBranch + suffix
		revisions = []string{"refs/heads/" + base, base} // a tag may have the branch's name
	}
	for _, revision := range revisions {
		if commit, err := s.git.resolveCommit(revision); err != nil || commit != "" {
			return commit, err
		}
	}
	hint := "name another with --worktree=BASE"
	switch {
	case isRelative && suffix == "":
		hint = "make a first commit, or " + hint
	case strings.HasPrefix(base, "convoy/"):
		hint = "if it is the branch of a thread that has not run yet, add --needs THREAD"
	}
	return "", exitcode.Usage.Errorf("--worktree: the repository at %s has no commit %s", s.Dir, textutil.FormatOneLine(base, 200)).
		Hintf("%s", hint)
}

// FindEnclosingWorktree returns the root of the thread's worktree that contains dir, or "" if there
// is none. sourceDir is the directory that corresponds to dir in the checkout from which that
// thread was sent, or dir if it does not exist there.
func FindEnclosingWorktree(dir string) (rootDir, sourceDir string) {
	resolvedDir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", dir
	}
	rootDir = resolvedDir
	for !pathExists(filepath.Join(rootDir, ".git")) && rootDir != filepath.Dir(rootDir) {
		rootDir = filepath.Dir(rootDir)
	}
	t, err := loadTree(nil, rootDir)
	if err != nil || t.Branch == "" || t.CommonDir == "" {
		return "", dir
	}
	sourceDir = filepath.Join(t.SourceDir, strings.TrimPrefix(resolvedDir, rootDir))
	if _, err := os.Stat(sourceDir + "/"); err != nil {
		sourceDir = dir
	}
	return rootDir, sourceDir
}
