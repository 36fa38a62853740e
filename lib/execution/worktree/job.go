package worktree

// This file decides what happens to the changes of a turn, a setup or a check.
//
// Between two jobs the worktree is on its branch, and differs from it only in ignored files,
// files that the setup changed, and withheld files, which are absent during a check. A check
// therefore tests exactly what the branch contains. The one exception is an unresolved conflict,
// which stays for the next turn, and with which no check starts.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A Job is a kind of process that changes a worktree. Its value is stored in the state file.
type Job string

// The jobs, and what happens to their changes.
const (
	JobTurn  Job = ""      // they are committed
	JobSetup Job = "setup" // they stay uncommitted until a turn changes the same file
	JobCheck Job = "check" // they are moved out of the worktree
)

// jobState is the part of the state that passes from one job to the next.
type jobState struct {
	// EarlierChanges has the quoted paths that were uncommitted when the current setup began.
	EarlierChanges map[string]bool `json:"earlierChanges,omitempty"`
	// SetupInConflict says that the current setup began during an unfinished git operation or conflict.
	SetupInConflict bool     `json:"setupInConflict,omitempty"`
	SetupPeriods    []period `json:"setupPeriods,omitempty"` // when the setups ran
	// ReviewedTip is the commit that the current job reviews, or "".
	ReviewedTip string `json:"reviewedTip,omitempty"`

	// These fields are not stored.
	upstreamBranches []string
	setupStartedAt   time.Time
	conflict         *record.Failure // what the last turn left unresolved
	withheldPaths    []string        // what the last turn's commit omitted
}

// BeginJob records that job makes the changes that follow.
func (t *Tree) BeginJob(job Job) error {
	if t.CurrentJob == job {
		return nil
	}
	var err error
	switch job {
	case JobTurn:
		t.EarlierChanges, t.SetupInConflict = nil, false
	case JobSetup:
		err = t.prepareSetup()
	case JobCheck:
		err = t.prepareCheck()
	}
	if err != nil {
		return err
	}
	t.CurrentJob = job
	return t.saveState()
}

// prepareSetup records the work that is uncommitted, so that it is not taken for the setup's.
func (t *Tree) prepareSetup() error {
	t.setupStartedAt = time.Now()
	heads, err := t.readHeadState()
	if err != nil {
		return err
	}
	t.SetupInConflict = t.conflict != nil || heads.operation != ""
	changes, err := t.listChanges()
	t.EarlierChanges = map[string]bool{}
	for _, change := range changes {
		t.EarlierChanges[strconv.Quote(change.path)] = true
	}
	return err
}

// prepareCheck fails if a conflict is unresolved, and otherwise hides the withheld files.
func (t *Tree) prepareCheck() error {
	if t.conflict != nil {
		return t.conflict
	}
	changes, err := t.listChanges()
	if err != nil {
		return err
	}
	return t.hideWithheldFiles(changes)
}

// FinishJob finalizes the changes of the current job, all of whose processes must have exited.
// commitMessage is used only for a turn. The error for an unresolved conflict is a *record.Failure.
func (t *Tree) FinishJob(commitMessage string) error {
	isTurn := t.CurrentJob == JobTurn
	omitted, err := t.finalizeChanges(commitMessage)
	switch {
	case err != nil || !isTurn:
		return err
	case t.conflict != nil:
		return t.conflict
	case len(omitted) == 0:
		return nil
	}
	path := textutil.FormatOneLine(omitted[0].path, 200)
	if omitted[0].submodule != "" {
		return exitcode.Usage.Errorf("%s is in a submodule that is not initialized, so this branch cannot hold it", path).
			Hintf("move it elsewhere, or initialize the submodule with --setup and commit it there")
	}
	return exitcode.Usage.Errorf("%s is a git repository of its own, whose changes this branch cannot hold", path).
		Hintf("remove it, ignore it, or commit them there and add it as a submodule")
}

// GetWithheldFiles returns the secrets and large files that the last turn left uncommitted.
func (t *Tree) GetWithheldFiles() []string { return t.withheldPaths }

// FinishSetup is FinishJob for a setup. If succeeded is set, script becomes the CompletedSetup.
func (t *Tree) FinishSetup(script string, succeeded bool) error {
	if succeeded {
		t.CompletedSetup = script
	}
	t.SetupPeriods = append(t.SetupPeriods, period{Start: t.setupStartedAt.UnixNano(), End: time.Now().UnixNano()})
	return t.FinishJob("")
}

// finalizeChanges commits, keeps or reverts the changes, according to the current job. It returns
// the changes that a commit had to omit because they belong to another repository.
func (t *Tree) finalizeChanges(commitMessage string) (omitted []fileChange, err error) {
	if err := t.repairWorktree(); err != nil {
		return nil, err
	}
	if err := t.restoreReviewedTip(); err != nil {
		return nil, err
	}
	heads, err := t.readHeadState()
	if err != nil {
		return nil, err
	}
	if t.CurrentJob == JobTurn {
		return t.finalizeTurn(heads, commitMessage)
	}
	if !t.SetupInConflict {
		if err := t.resetToBranch(heads); err != nil {
			return nil, err
		}
	}
	changes, err := t.listChanges()
	if err != nil {
		return nil, err
	}
	switch t.CurrentJob {
	case JobCheck:
		if err := t.revertChanges(changes); err != nil {
			return nil, err
		}
	case JobSetup:
		for _, change := range changes {
			if !t.EarlierChanges[strconv.Quote(change.path)] {
				t.markSetupFile(change.path)
			}
		}
	}
	// The state is saved first, so that the run after a SIGKILL takes no withheld file for a check's.
	if err := t.BeginJob(JobTurn); err != nil {
		return nil, err
	}
	return nil, t.restoreWithheldFiles()
}

// finalizeTurn commits a turn's changes, unless it has left a conflict.
func (t *Tree) finalizeTurn(heads headState, commitMessage string) (omitted []fileChange, err error) {
	if err := t.restoreWithheldFiles(); err != nil {
		return nil, err
	}
	if !heads.needsContinue {
		if err := t.advanceBase(heads.head); err != nil {
			return nil, err
		}
	}
	changes, err := t.listChanges()
	if err != nil {
		return nil, err
	}
	changes, t.withheldPaths, err = t.separateWithheldFiles(changes)
	if err != nil {
		return nil, err
	}
	t.conflict, err = t.findConflict(heads, changes)
	if err != nil || t.conflict != nil {
		return nil, err
	}
	return t.commitChanges(changes, heads, commitMessage)
}

// repairWorktree restores a deleted .git file, and removes the lock files that a killed git leaves.
// It then imports the repository of the last sandbox.
func (t *Tree) repairWorktree() error {
	gitFile := t.Dir + "/.git"
	switch {
	case !pathExists(t.Dir):
		return fmt.Errorf("the worktree %s has been deleted", t.Dir)
	case !pathExists(t.adminDir()):
		return exitcode.Usage.Errorf("the worktree %s is no longer registered in the repository %s", t.Dir, t.CommonDir).
			Hintf("save what you need from that directory and delete it")
	case !pathExists(gitFile):
		if err := os.WriteFile(gitFile, []byte("gitdir: "+t.adminDir()+"\n"), 0o666); err != nil {
			return err
		}
	}
	for _, path := range []string{t.adminDir() + "/index", t.adminDir() + "/HEAD", t.adminDir() + "/reftable/tables.list", filepath.Join(t.CommonDir, t.branchRef())} {
		_ = os.Remove(path + ".lock") // git reports a lock file that could not be removed
	}
	return t.importRepository()
}

// resetToBranch resets HEAD and the index to the branch, and discards any operation. It changes no file.
func (t *Tree) resetToBranch(heads headState) error {
	if err := t.updateBranchAndHead(heads.tip, heads.tip); err != nil {
		return err
	}
	if err := t.clearOperation(heads); err != nil {
		return err
	}
	_, err := t.worktreeGit().runCommand("read-tree", "--reset", t.branchRef())
	return err
}

// A fileChange is one entry of git status, or a file in an uninitialized submodule.
type fileChange struct {
	path      string
	status    string // the two letters of git status
	untracked bool
	deleted   bool
	staged    bool   // the file matches the index, which differs from HEAD
	submodule string // the uninitialized submodule that contains the file, if any
}

func (c fileChange) isUnmerged() bool {
	return strings.Contains(c.status, "U") || c.status == "AA" || c.status == "DD"
}

// splitPaths splits the output of a git command that was given -z.
func splitPaths(stdout string) []string {
	return strings.FieldsFunc(stdout, func(character rune) bool { return character == 0 })
}

// listChanges returns the changed files, except those that are still as the setup left them.
func (t *Tree) listChanges() (changes []fileChange, err error) {
	stdout, err := t.worktreeGit().runCommand("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	for _, entry := range splitPaths(stdout) {
		indexStatus, fileStatus := entry[0], entry[1]
		changes = append(changes, fileChange{
			path:      entry[3:],
			status:    entry[:2],
			untracked: indexStatus == '?',
			deleted:   fileStatus == 'D' && indexStatus != 'U',
			staged:    fileStatus == ' ',
		})
	}
	submoduleFiles, err := t.listSubmoduleFiles(changes)
	return slices.DeleteFunc(append(changes, submoduleFiles...), func(change fileChange) bool {
		fingerprint, isSetupFile := t.SetupFiles[strconv.Quote(change.path)]
		return isSetupFile && fingerprint == t.getFingerprint(change.path)
	}), err
}

// getFingerprint returns the mode, size and modification time of the file at path, or "" if
// there is no such file. The format is stored in the state file.
func (t *Tree) getFingerprint(path string) string {
	info, err := os.Lstat(filepath.Join(t.Dir, path))
	if err != nil || info.IsDir() {
		return ""
	}
	return fmt.Sprintf("%o %d %d", info.Mode(), info.Size(), info.ModTime().UnixNano())
}

// markSetupFile excludes the file at path from commits until its fingerprint changes.
func (t *Tree) markSetupFile(path string) {
	if t.SetupFiles == nil {
		t.SetupFiles = map[string]string{}
	}
	t.SetupFiles[strconv.Quote(path)] = t.getFingerprint(path)
}

func (t *Tree) isNestedRepository(path string) bool {
	info, err := os.Lstat(filepath.Join(t.Dir, path))
	return err == nil && info.IsDir() && pathExists(filepath.Join(t.Dir, path, ".git"))
}

// revertChanges restores the files that a check changed. It moves their changed versions into
// checkOutputDir rather than deleting them, because a user may have edited them too.
func (t *Tree) revertChanges(changes []fileChange) error {
	backupDir := filepath.Join(t.checkOutputDir(), record.NewID())
	var trackedPaths []string
	for _, change := range changes {
		_, isSetupFile := t.SetupFiles[strconv.Quote(change.path)]
		if isSetupFile || !change.untracked && t.isNestedRepository(change.path) {
			t.markSetupFile(change.path)
			continue
		}
		if !change.untracked {
			trackedPaths = append(trackedPaths, change.path)
		}
		if !change.deleted {
			if err := t.moveFileOut(change.path, backupDir); err != nil {
				return err
			}
		}
		if change.submodule != "" { // without its directory, the submodule would count as deleted
			if err := os.MkdirAll(filepath.Join(t.Dir, change.submodule), 0o777); err != nil {
				return err
			}
		}
	}
	return t.worktreeGit().runWithPaths(trackedPaths, "checkout-index", "--force", "--index")
}

// moveFileOut moves the file at path to the same path under backupDir. It also removes the
// directories that become empty, so that a check that runs mkdir can be repeated.
func (t *Tree) moveFileOut(path, backupDir string) error {
	if err := moveFile(filepath.Join(t.Dir, path), filepath.Join(backupDir, path), 0o700); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := filepath.Dir(filepath.Clean(path)); dir != "."; dir = filepath.Dir(dir) {
		if os.Remove(filepath.Join(t.Dir, dir)) != nil {
			break
		}
	}
	return nil
}
