package worktree

// This file moves the target branch of a merge run.
//
// Where the target is checked out, git updates the files before the branch, and a SIGKILL can
// separate the two. A journal file therefore names the update while it is in progress, and the
// next merge run restores the files of an update that did not reach the branch.

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"convoy/lib/execution/sandbox"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// staleGitLockAge is how long a lock file must have existed before it is attributed to a killed git.
const staleGitLockAge = 2 * time.Second

// A targetUpdate is the content of the journal file.
type targetUpdate struct {
	CheckoutDir string `json:"checkout,omitempty"` // "" if the target is not checked out
	OldCommit   string `json:"old"`
	NewCommit   string `json:"new"`
	Sandboxed   bool   `json:"sandboxed,omitempty"` // NewCommit has the work of a sandboxed run
}

func (m *Merger) journalFile() string { return m.Dir + ".update" }

func (m *Merger) checkoutGit(update targetUpdate) gitClient {
	git := gitClient{
		runner:    m.runner,
		options:   []string{"-C", update.CheckoutDir, "--literal-pathspecs", "--no-optional-locks"},
		lockScope: "checkout " + update.CheckoutDir,
	}
	if update.Sandboxed {
		return m.confineCheckoutGit(git, sandbox.Mount{Path: update.CheckoutDir, Access: sandbox.ReadOnly})
	}
	return git
}

// MoveTarget implements policy.MergeRepository.
func (m *Merger) MoveTarget(oldCommit, newCommit string) (bool, error) {
	update := targetUpdate{OldCommit: oldCommit, NewCommit: newCommit, Sandboxed: m.isSandboxed}
	var err error
	if oldCommit != newCommit {
		err = m.applyUpdate(update)
	}
	commit, readErr := m.repositoryGit().resolveCommit(m.targetRef())
	switch {
	case readErr != nil:
		return false, cmp.Or(err, readErr)
	case commit == newCommit, err == nil && oldCommit != newCommit:
		return true, nil
	case commit != oldCommit:
		return false, nil
	}
	return false, err
}

// applyUpdate moves the target, and its checkout if it has one. It fails if the target is not at update.OldCommit.
func (m *Merger) applyUpdate(update targetUpdate) (err error) {
	if update.CheckoutDir, err = m.findTargetCheckout(); err != nil {
		return err
	}
	if update.CheckoutDir != "" {
		if err := m.checkCheckoutAccepts(update); err != nil {
			return err
		}
	}
	if err := writeFileAtomically(m.journalFile(), record.Marshal(&update)); err != nil {
		return err
	}
	if update.CheckoutDir == "" {
		_, err = m.repositoryGit().runCommand("update-ref", "-m", "convoy: merge", m.targetRef(), update.NewCommit, update.OldCommit)
	} else {
		git := m.checkoutGit(update).withOptions("-c", "branch."+m.batch.Onto+".mergeOptions=", "-c", "maintenance.auto=false")
		_, err = git.runCommand("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", update.NewCommit)
	}
	switch {
	case err == nil:
		return os.Remove(m.journalFile())
	case isExitError(err): // git has released its locks
		return cmp.Or(m.rollBackUpdate(update), err)
	}
	return cmp.Or(m.recoverTargetCheckout(), err)
}

// findTargetCheckout returns the directory in which the target is checked out, or "".
func (m *Merger) findTargetCheckout() (string, error) {
	linkedDirs, _ := os.ReadDir(filepath.Join(m.CommonDir, "worktrees")) // it exists only if there are linked worktrees
	adminDirs := []string{m.CommonDir}
	for _, entry := range linkedDirs {
		adminDirs = append(adminDirs, filepath.Join(m.CommonDir, "worktrees", entry.Name()))
	}
	for _, dir := range adminDirs {
		for _, name := range []string{"rebase-merge/head-name", "rebase-apply/head-name"} {
			if data, _ := os.ReadFile(filepath.Join(dir, name)); strings.TrimSpace(string(data)) == m.targetRef() {
				return "", exitcode.Conflict.Errorf("%s is being rebased", m.batch.Onto).Hintf("finish or abort the rebase")
			}
		}
	}
	dir, err := m.repositoryGit().runCommand("for-each-ref", "--format=%(worktreepath)", m.targetRef())
	if dir == "" || !pathExists(dir) {
		return "", err
	}
	return dir, err
}

// checkCheckoutAccepts fails if update would change a path that has an uncommitted change, or if
// the checkout is no longer at update.OldCommit. After it, every change to such a path is the update's own.
func (m *Merger) checkCheckoutAccepts(update targetUpdate) error {
	git := m.checkoutGit(update)
	updatedPaths, err := collectDiffPaths(git, "diff-tree", "-r", update.OldCommit, update.NewCommit)
	if err != nil {
		return err
	}
	addedPaths, err := collectDiffPaths(git, "diff-tree", "-r", "--diff-filter=A", update.OldCommit, update.NewCommit)
	if err != nil {
		return err
	}
	stdout, err := git.runCommand("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=all")
	if err != nil {
		return err
	}
	var changedPaths []string
	for _, entry := range splitPaths(stdout) {
		if updatedPaths[entry[3:]] {
			changedPaths = append(changedPaths, entry[3:])
		}
	}
	for path := range addedPaths { // this finds untracked and ignored files
		if info, err := os.Lstat(filepath.Join(update.CheckoutDir, path)); err == nil && !info.IsDir() {
			changedPaths = append(changedPaths, path)
		}
	}
	if len(changedPaths) > 0 {
		path := textutil.FormatOneLine(slices.Min(changedPaths), 200)
		return exitcode.Conflict.Errorf("the merge would overwrite an uncommitted change to %s in %s", path, update.CheckoutDir).
			Hintf("commit or stash it")
	}
	head, err := git.runCommand("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
	if err == nil && head != update.OldCommit+"\n"+m.targetRef() {
		err = exitcode.Conflict.Errorf("HEAD has changed in %s during the merge", update.CheckoutDir)
	}
	return err
}

// collectDiffPaths returns the paths that a diff subcommand lists.
func collectDiffPaths(git gitClient, subcommand string, args ...string) (map[string]bool, error) {
	stdout, err := git.runCommand(slices.Concat([]string{subcommand, "--name-only", "--no-renames", "-z"}, args)...)
	paths := map[string]bool{}
	for _, path := range splitPaths(stdout) {
		paths[path] = true
	}
	return paths, err
}

// recoverTargetCheckout undoes the update in the journal file, if there is one.
func (m *Merger) recoverTargetCheckout() error {
	journalInfo, err := os.Stat(m.journalFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	data, err := os.ReadFile(m.journalFile())
	if err != nil {
		return err
	}
	var update targetUpdate
	if err := record.Unmarshal(data, &update); err != nil {
		return err
	}
	lockedFiles := []string{filepath.Join(m.CommonDir, m.targetRef())}
	if update.CheckoutDir != "" && pathExists(update.CheckoutDir) {
		// This also waits, on the checkout's lock, for the git process of a killed run.
		adminDir, err := m.checkoutGit(update).runCommand("rev-parse", "--absolute-git-dir")
		if err != nil {
			return err
		}
		lockedFiles = append(lockedFiles, adminDir+"/index", adminDir+"/HEAD", adminDir+"/ORIG_HEAD")
	}
	for _, path := range lockedFiles {
		removeStaleGitLock(path+".lock", journalInfo.ModTime())
	}
	return m.rollBackUpdate(update)
}

// removeStaleGitLock removes the lock file at path if it was written just after startedAt, and outlasts staleGitLockAge.
func removeStaleGitLock(path string, startedAt time.Time) {
	info, err := os.Stat(path)
	if err != nil || info.ModTime().Before(startedAt) || info.ModTime().Sub(startedAt) > time.Minute {
		return
	}
	time.Sleep(time.Until(info.ModTime().Add(staleGitLockAge)))
	if current, err := os.Stat(path); err == nil && current.ModTime().Equal(info.ModTime()) {
		_ = os.Remove(path) // git reports a lock file that could not be removed
	}
}

// rollBackUpdate restores the files that update has written, unless HEAD has them too, and removes the journal file.
func (m *Merger) rollBackUpdate(update targetUpdate) error {
	if update.CheckoutDir == "" || !pathExists(update.CheckoutDir) {
		return os.Remove(m.journalFile())
	}
	git := m.checkoutGit(update)
	paths, err := m.listUncommittedUpdatePaths(update)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return os.Remove(m.journalFile())
	}
	// The index gets the files that the update has added, so that restore can delete them.
	git.stdin = []byte(strings.Join(paths, "\x00"))
	pathspecArgs := []string{"--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"}
	for _, args := range [][]string{{"reset", update.NewCommit}, {"restore", "--source=HEAD", "--staged", "--worktree"}} {
		if _, err := git.runCommand(slices.Concat(args[:1], pathspecArgs, args[1:])...); err != nil {
			return err
		}
	}
	return os.Remove(m.journalFile())
}

// listUncommittedUpdatePaths returns the paths that update changes, whose version in HEAD is not
// the new one, and whose file is the new version, or is empty or missing as during a write.
func (m *Merger) listUncommittedUpdatePaths(update targetUpdate) (paths []string, err error) {
	git := m.checkoutGit(update)
	// A branch that contains the new commit has had a complete update.
	if missing, err := git.runCommand("rev-list", "-1", update.NewCommit, "^HEAD", "--"); err != nil || missing == "" {
		return nil, err
	}
	updatedPaths, err := collectDiffPaths(git, "diff-tree", "-r", update.OldCommit, update.NewCommit)
	if err != nil {
		return nil, err
	}
	uncommittedPaths, err := collectDiffPaths(git, "diff-tree", "-r", "HEAD", update.NewCommit)
	if err != nil {
		return nil, err
	}
	// The files are compared with a temporary index, which has the new commit.
	indexFile := m.Dir + ".index"
	defer os.Remove(indexFile)
	_ = os.Remove(indexFile + ".lock") // a killed git may have left it
	git.runner = useIndexFile(m.runner, indexFile)
	for _, args := range [][]string{{"read-tree", update.NewCommit}, {"update-index", "-q", "--refresh"}} {
		if _, err := git.runCommand(args...); err != nil {
			return nil, err
		}
	}
	differingPaths, err := collectDiffPaths(git, "diff-files")
	if err != nil {
		return nil, err
	}
	deletedPaths, err := collectDiffPaths(git, "diff-tree", "-r", "--diff-filter=D", update.OldCommit, update.NewCommit)
	for path := range updatedPaths {
		info, statErr := os.Lstat(filepath.Join(update.CheckoutDir, path))
		isIncomplete := statErr != nil || info.Mode().IsRegular() && info.Size() == 0
		if uncommittedPaths[path] && (isIncomplete || !differingPaths[path] && !deletedPaths[path]) {
			paths = append(paths, path)
		}
	}
	return paths, err
}
