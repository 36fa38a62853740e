package worktree

// This file gives a sandboxed process a private copy of the repository, which is mounted in place
// of the shared one. It has copies of the refs, the configuration and the worktree's own files,
// and reads the shared objects as alternates. sandbox_import.go takes the process's work from it.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"convoy/lib/execution/sandbox"
)

// sharedObjectsPath is where a sandbox sees the objects of the shared repository.
const sharedObjectsPath = "/run/convoy-objects"

// sandboxState is the part of the state that concerns the sandbox.
type sandboxState struct {
	// Sandboxed says that the worktree's files are untrusted, so git must not run them.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// ExportedTip is the branch's tip when the private repository was made. It is empty once that is imported.
	ExportedTip string `json:"exportedTip,omitempty"`
	// HiddenPaths are those of hiddenMounts, for the commands that use the worktree outside a sandboxed run.
	HiddenPaths []string `json:"hiddenPaths,omitempty"`

	// These fields are not stored.
	gitSandbox   *gitSandbox
	keptRefs     []string
	hiddenMounts []sandbox.Mount
}

func (t *Tree) privateGitDir() string { return t.Dir + ".git" }

// privateModulesDir has the repositories of the submodules that were initialized in a sandbox.
func (t *Tree) privateModulesDir() string { return t.Dir + ".modules" }

func (t *Tree) privateAdminDir() string {
	return filepath.Join(t.privateGitDir(), "worktrees", filepath.Base(t.Dir))
}

// ExportRepository creates the private repository for the next process, and returns the mounts of
// the worktree and that repository. FinishJob imports it, or Prepare after a SIGKILL.
func (t *Tree) ExportRepository() ([]sandbox.Mount, error) {
	t.Sandboxed = true
	if err := t.repairWorktree(); err != nil {
		return nil, err
	}
	settings, err := t.worktreeGit().sandbox.loadSettings()
	if err != nil {
		return nil, err
	}
	tip, err := t.worktreeGit().resolveCommit(t.branchRef())
	if err != nil {
		return nil, err
	}
	if err := t.removeDirectory(t.privateGitDir(), ""); err != nil {
		return nil, err
	}
	if err := t.createPrivateRepository(settings.identity); err != nil {
		return nil, fmt.Errorf("copying the repository for the sandbox: %w", err)
	}
	t.ExportedTip = cmp.Or(tip, t.BaseCommit)
	return t.listRepositoryMounts(), t.saveState()
}

func (t *Tree) createPrivateRepository(identity string) error {
	dir := t.privateGitDir()
	err := errors.Join(
		os.MkdirAll(dir+"/objects/info", 0o700),
		os.MkdirAll(dir+"/refs", 0o700),
		os.WriteFile(dir+"/objects/info/alternates", []byte(sharedObjectsPath+"\n"), 0o600),
		// The loose refs are copied first, so that none is missed while git packs them.
		copyEntries(t.CommonDir, dir, "refs", "packed-refs", "reftable", "HEAD", "config", "info", "shallow"),
		os.RemoveAll(dir+"/refs/stash"),
		copyEntries(t.adminDir(), t.privateAdminDir(), slices.Concat(worktreeEntries, []string{"gitdir", "config.worktree", "info", "git-crypt"})...),
		os.WriteFile(t.privateAdminDir()+"/commondir", []byte("../..\n"), 0o600),
	)
	config, readErr := os.ReadFile(dir + "/config")
	// The sandbox has no signing key, and may lack the included file that has the user's identity.
	config = fmt.Appendf(config, "\n[commit]\ngpgSign = false\n[tag]\ngpgSign = false\n[gc]\nauto = 0\n[user]\n%s", identity)
	return errors.Join(err, readErr, os.WriteFile(dir+"/config", config, 0o600))
}

func (t *Tree) listRepositoryMounts() []sandbox.Mount {
	modules := sandbox.Mount{Path: t.adminDir() + "/modules", Source: t.privateModulesDir(), Access: sandbox.Writable}
	if pathExists(modules.Path) { // they were initialized outside a sandbox
		modules.Source, modules.Access = modules.Path, sandbox.ReadOnly
	}
	alternates, _ := os.ReadFile(t.CommonDir + "/objects/info/alternates")
	return append(sandbox.NewMounts(sandbox.Visible, strings.Split(string(alternates), "\n")...),
		sandbox.Mount{Path: t.Dir, Access: sandbox.Writable},
		sandbox.Mount{Path: t.Dir + "/.git", Access: sandbox.ReadOnly},
		sandbox.Mount{Path: t.CommonDir, Source: t.privateGitDir(), Access: sandbox.Writable},
		sandbox.Mount{Path: sharedObjectsPath, Source: t.CommonDir + "/objects", Access: sandbox.ReadOnly},
		modules,
	)
}

// ListCheckoutMounts returns the mounts that hide the user's checkouts of the repository. A setup may read SourceDir.
func (t *Tree) ListCheckoutMounts() (mounts []sandbox.Mount) {
	if filepath.Base(t.CommonDir) == ".git" {
		mounts = sandbox.NewMounts(sandbox.Sealed, filepath.Dir(t.CommonDir))
	}
	entries, _ := os.ReadDir(t.CommonDir + "/worktrees")
	for _, entry := range entries {
		if _, err := ulid.ParseStrict(entry.Name()); err != nil { // the threads' worktrees are hidden with the state directory
			gitFile := sandbox.ReadGitPointer(filepath.Join(t.CommonDir, "worktrees", entry.Name(), "gitdir"))
			mounts = append(mounts, sandbox.Mount{Path: filepath.Dir(gitFile), Access: sandbox.Hidden})
		}
	}
	if t.CurrentJob == JobSetup {
		return append(mounts, sandbox.Mount{Path: t.SourceDir, Access: sandbox.ReadOnly})
	}
	return append(mounts, sandbox.Mount{Path: t.SourceDir, Access: sandbox.Sealed})
}

// listEntries returns the names in dir that match one of patterns, in the order of patterns.
func listEntries(dir string, patterns []string) (names []string) {
	entries, _ := os.ReadDir(dir) // a missing directory has none
	for _, pattern := range patterns {
		for _, entry := range entries {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches && !slices.Contains(names, entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// copyEntries copies the entries of sourceDir that match one of patterns, recursively. It omits lock files and special files.
func copyEntries(sourceDir, destinationDir string, patterns ...string) error {
	err := os.MkdirAll(destinationDir, 0o777)
	for _, name := range listEntries(sourceDir, patterns) {
		err = cmp.Or(err, filepath.WalkDir(filepath.Join(sourceDir, name), func(path string, entry fs.DirEntry, err error) error {
			destination := filepath.Join(destinationDir, strings.TrimPrefix(path, sourceDir))
			switch {
			case err != nil:
			case entry.IsDir():
				err = os.MkdirAll(destination, 0o777)
			case entry.Type().IsRegular() && filepath.Ext(path) != ".lock":
				err = copyFile(path, destination)
			}
			if errors.Is(err, fs.ErrNotExist) { // another git command has removed it
				return nil
			}
			return err
		}))
	}
	return err
}
