package worktree

// This file compares the branch's protected files with the base's, and reverts them for a
// base-check. The reversions are changes of a JobCheck, so FinishJob undoes them, or Prepare
// after a SIGKILL. The branch never moves.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"convoy/lib/execution/protect"
	"convoy/lib/record"
)

// A Protection is the result of comparing the branch's protected files with the base's.
type Protection struct {
	Commit          string   // the branch's tip
	Files           []string // the protected files that it changes
	UnacceptedFiles []string // those that also differ from the order's AcceptedCommit

	comparison   protect.Comparison
	reader       *snapshotReader
	base, branch *snapshot
}

// CompareProtectedFiles compares the branch with its base, for an order whose Cwd is in the
// worktree and whose check command is check.
func (t *Tree) CompareProtectedFiles(order *record.Order, check string) (*Protection, error) {
	directory, err := filepath.Rel(t.Dir, order.Cwd)
	if err != nil {
		return nil, err
	}
	reader := &snapshotReader{git: t.worktreeGit()}
	tip := reader.runCommand("rev-parse", "--verify", t.branchRef())
	p := &Protection{Commit: tip, reader: reader, base: reader.newSnapshot(t.BaseCommit), branch: reader.newSnapshot(tip)}
	p.comparison = protect.Comparison{Base: p.base, Branch: p.branch, Check: check, Directory: directory, Patterns: order.Protect}
	if tip == t.BaseCommit || reader.err != nil {
		return p, reader.err
	}
	fields := strings.Split(reader.runCommand("diff-tree", "-r", "-z", "--name-status", "--no-renames", "--ignore-submodules", t.BaseCommit, tip), "\x00")
	for ; len(fields) >= 2; fields = fields[2:] {
		p.comparison.Changes = append(p.comparison.Changes, protect.Change{Path: fields[1], IsAdded: fields[0] == "A"})
	}
	if err := t.resolveBaseConflicts(p.base, p.branch); err != nil {
		return nil, err
	}
	p.Files = p.comparison.FindProtectedFiles()
	p.UnacceptedFiles = p.Files
	if order.AcceptedCommit != "" && len(p.Files) > 0 {
		err = p.applyAcceptance(order.AcceptedCommit)
	}
	return p, cmp.Or(reader.err, err)
}

// applyAcceptance makes the accepted versions of the changed files part of the base.
func (p *Protection) applyAcceptance(acceptedCommit string) error {
	commit, err := p.reader.git.resolveCommit(acceptedCommit)
	if commit == "" { // the branch was rewritten, and git has pruned the commit
		return err
	}
	accepted := p.reader.newSnapshot(commit)
	var changes []protect.Change
	for _, change := range p.comparison.Changes {
		if entry := accepted.loadEntries()[change.Path]; entry != p.branch.loadEntries()[change.Path] {
			// A file that the branch itself added does not become protected by the acceptance of others.
			changes = append(changes, protect.Change{Path: change.Path, IsAdded: change.IsAdded || entry == treeEntry{}})
		}
	}
	p.base = accepted
	p.comparison.Base = accepted
	p.comparison.Changes = changes
	p.UnacceptedFiles = p.comparison.FindProtectedFiles()
	return nil
}

// RevertProtectedFiles makes the unaccepted files as the base has them, and returns the command
// of the base-check. The current job must be JobCheck.
func (t *Tree) RevertProtectedFiles(p *Protection) (check string, err error) {
	check, reversions := p.comparison.PlanBaseCheck(p.UnacceptedFiles)
	var indexInfo, writtenPaths, removedPaths, restoredPaths []string
	for _, reversion := range reversions {
		path := reversion.Path
		entry, branchEntry := p.base.loadEntries()[path], p.branch.loadEntries()[path]
		if reversion.Content != nil {
			git := t.worktreeGit()
			git.stdin = append(reversion.Content, '\n')
			entry.mode = cmp.Or(entry.mode, branchEntry.mode)
			if entry.hash, err = git.runCommand("hash-object", "-w", "--stdin"); err != nil {
				return "", err
			}
		}
		if entry.hash == "" {
			removedPaths = append(removedPaths, path)
			continue
		}
		if branchEntry.hash == "" {
			restoredPaths = append(restoredPaths, path)
		}
		writtenPaths = append(writtenPaths, path)
		indexInfo = append(indexInfo, fmt.Sprintf("%s %s\t%s\x00", entry.mode, entry.hash, path))
	}
	if p.reader.err != nil || len(reversions) == 0 {
		return check, p.reader.err
	}
	if err := t.recordReversions(reversions, restoredPaths); err != nil {
		return "", err
	}
	if err := t.removeFiles(removedPaths); err != nil {
		return "", err
	}
	git := t.worktreeGit()
	if err := git.runWithPaths(removedPaths, "update-index", "--force-remove"); err != nil {
		return "", err
	}
	git.stdin = []byte(strings.Join(indexInfo, ""))
	if _, err := git.runCommand("update-index", "--replace", "-z", "--index-info"); err != nil {
		return "", err
	}
	if err := git.runWithPaths(writtenPaths, "checkout-index", "--force", "--index"); err != nil {
		return "", err
	}
	t.invalidateBytecode(writtenPaths)
	return check, t.detachHeadAtIndex(p.Commit)
}

// restoredPathsFile lists the files that a base-check has created and the branch does not have.
func (t *Tree) restoredPathsFile() string { return filepath.Join(t.adminDir(), "convoy-restored") }

// recordReversions stores what is needed to undo reversions, before any of them is made.
func (t *Tree) recordReversions(reversions []protect.Reversion, restoredPaths []string) error {
	backupDir := filepath.Join(t.checkOutputDir(), record.NewID())
	for _, path := range restoredPaths {
		if t.getFingerprint(path) != "" { // the branch ignores this file, so git could not restore it
			if err := t.moveFileOut(path, backupDir); err != nil {
				return err
			}
		}
	}
	for _, reversion := range reversions {
		if _, ok := t.SetupFiles[strconv.Quote(reversion.Path)]; ok {
			delete(t.SetupFiles, strconv.Quote(reversion.Path))
			t.CompletedSetup = "" // the next run repeats the setup's change to the file
		}
	}
	return cmp.Or(t.saveState(), os.WriteFile(t.restoredPathsFile(), []byte(strings.Join(restoredPaths, "\x00")), 0o600))
}

// RemoveRestoredFiles removes the files that a base-check has created, which FinishJob would miss
// if the branch ignores them. It must precede FinishJob and Prepare.
func (t *Tree) RemoveRestoredFiles() error {
	data, err := os.ReadFile(t.restoredPathsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && t.CurrentJob == JobCheck && len(data) > 0 && pathExists(t.Dir) {
		err = t.removeFiles(strings.Split(string(data), "\x00"))
	}
	if err != nil {
		return err
	}
	return os.Remove(t.restoredPathsFile())
}

// removeFiles removes those of paths that are files inside the worktree, and the directories that become empty.
func (t *Tree) removeFiles(paths []string) error {
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range paths {
		if info, err := root.Lstat(path); err != nil || info.IsDir() {
			continue
		}
		if err := root.Remove(path); err != nil {
			return err
		}
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			if info, err := root.Lstat(dir); err != nil || !info.IsDir() || root.Remove(dir) != nil {
				break
			}
		}
	}
	return nil
}

// invalidateBytecode gives the Python files in paths a time that the branch's versions do not
// have. Python reuses cached bytecode if a file's size and its time in seconds are unchanged.
func (t *Tree) invalidateBytecode(paths []string) {
	past := time.Now().AddDate(-1, 0, 0)
	for _, path := range paths {
		path = filepath.Join(t.Dir, path)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && filepath.Ext(path) == ".py" {
			_ = os.Chtimes(path, past, past) // the owner of a file that git has just written may always do this
		}
	}
}

// detachHeadAtIndex points HEAD at a temporary commit of the index, for checks that require a clean worktree.
func (t *Tree) detachHeadAtIndex(parent string) error {
	git := t.worktreeGit()
	treeHash, err := git.runCommand("write-tree")
	if err != nil {
		return err
	}
	commit, err := git.createCommit(treeHash, "Revert the protected files", parent)
	if err != nil {
		return err
	}
	_, err = git.runCommand("update-ref", "--no-deref", "HEAD", commit)
	return err
}
