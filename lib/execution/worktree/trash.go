package worktree

// This file keeps the ignored files of a removed worktree for trashRetention.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/config"
	"convoy/lib/record"
)

// TrashDays is the number of days for which the trash keeps a file.
const TrashDays = 7

const trashRetention = TrashDays * 24 * time.Hour

func getTrashRoot() string { return filepath.Join(config.StateDir(), "trash") }

// A period is an interval in nanoseconds since the Unix epoch.
type period struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// moveIgnoredFilesToTrash moves the checks' output, and the ignored files that no setup made, into
// a new directory. It returns that directory, or "" if there were no such files.
func (t *Tree) moveIgnoredFilesToTrash() (trashDir string, err error) {
	trashDir = filepath.Join(getTrashRoot(), filepath.Base(t.Dir)+"-"+record.NewID())
	paths, err := t.listIgnoredOutput()
	for _, path := range paths {
		if err == nil {
			err = t.moveToTrash(filepath.Join(t.Dir, path), filepath.Join(trashDir, path))
		}
	}
	if err == nil && pathExists(t.checkOutputDir()) {
		err = t.moveToTrash(t.checkOutputDir(), filepath.Join(trashDir, filepath.Base(t.checkOutputDir())))
	}
	if !pathExists(trashDir) {
		trashDir = ""
	}
	return trashDir, err
}

// listIgnoredOutput returns the ignored files that no setup made. It returns a directory instead of
// its files if none of them is a setup's.
func (t *Tree) listIgnoredOutput() (paths []string, err error) {
	if !t.CheckedOut || !pathExists(t.Dir) || !pathExists(t.adminDir()) {
		return nil, nil
	}
	stdout, err := t.worktreeGit().runCommand("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
	if err != nil {
		return nil, err
	}
	for _, entry := range splitPaths(stdout) {
		path, isIgnored := strings.CutPrefix(entry, "!! ")
		if !isIgnored {
			continue
		}
		var outputPaths []string
		hasSetupFile := false
		err := filepath.WalkDir(filepath.Join(t.Dir, path), func(file string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir():
				if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o700 != 0o700 {
					_ = os.Chmod(file, info.Mode()|0o700) // build tools make directories read-only; a failure shows when the files move
				}
			case t.isMadeBySetup(file):
				hasSetupFile = true
			default:
				outputPaths = append(outputPaths, strings.TrimPrefix(file, t.Dir+"/"))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if !hasSetupFile && len(outputPaths) > 0 {
			outputPaths = []string{path}
		}
		paths = append(paths, outputPaths...)
	}
	return paths, nil
}

// isMadeBySetup reports whether file last changed while a setup ran. It uses the inode's change
// time, which tools that unpack archives cannot set.
func (t *Tree) isMadeBySetup(file string) bool {
	var info unix.Stat_t
	if len(t.SetupPeriods) == 0 || unix.Lstat(file, &info) != nil {
		return false
	}
	changedAt := info.Ctim.Nano()
	return slices.ContainsFunc(t.SetupPeriods, func(p period) bool { return p.Start <= changedAt && changedAt <= p.End })
}

func (t *Tree) moveToTrash(source, destination string) error {
	err := moveFile(source, destination, 0o700)
	if errors.Is(err, syscall.EXDEV) {
		_, err = t.runner(Command{Args: []string{"mv", source, destination}, Env: os.Environ()})
	}
	return err
}

// DeleteExpiredTrash deletes what has been in the trash for more than TrashDays.
func DeleteExpiredTrash(ctx context.Context) error {
	entries, err := os.ReadDir(getTrashRoot())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	t := &Tree{runner: newDirectRunner(ctx)}
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > trashRetention {
			err = errors.Join(err, t.removeDirectory(filepath.Join(getTrashRoot(), entry.Name()), ""))
		}
	}
	return err
}
