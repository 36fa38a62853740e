package worktree

// This file keeps secrets and large files out of commits, and out of the worktree during a check.

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"convoy/lib/record"
)

// maxFileBytes is the size above which a new file is withheld.
const maxFileBytes = 50 << 20

// withheldDir holds the withheld files while a check runs.
func (t *Tree) withheldDir() string { return t.Dir + ".withheld" }

// readFile returns at most limit bytes of the file at path, or nil unless it is a readable regular file.
func (t *Tree) readFile(path string, limit int64) []byte {
	path = filepath.Join(t.Dir, path)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil // git reports a file that it cannot read
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return content
}

// separateWithheldFiles returns the changes that may be committed, and the paths of the others.
func (t *Tree) separateWithheldFiles(changes []fileChange) (committable []fileChange, withheldPaths []string, err error) {
	for _, change := range changes {
		withheld, err := t.isWithheld(change)
		switch {
		case err != nil:
			return nil, nil, err
		case withheld:
			withheldPaths = append(withheldPaths, change.path)
		default:
			committable = append(committable, change)
		}
	}
	return committable, withheldPaths, nil
}

func (t *Tree) isWithheld(change fileChange) (bool, error) {
	if !change.untracked || change.submodule != "" {
		return false, nil
	}
	info, err := os.Lstat(filepath.Join(t.Dir, change.path))
	if err != nil || !info.Mode().IsRegular() {
		return false, nil
	}
	isLarge := info.Size() > maxFileBytes && !fixtureDirectory().MatchString(change.path)
	isSecret := looksLikeSecret(change.path, t.readFile(change.path, secretProbeBytes))
	if !isLarge && !isSecret {
		return false, nil
	}
	// The repository may have asked to store such a file outside git, or encrypted.
	stdout, err := t.worktreeGit().runCommand("check-attr", "-z", "filter", "--", change.path)
	filter := strings.TrimPrefix(stdout, change.path+"\x00filter\x00")
	return isLarge && filter != "lfs\x00" || isSecret && !strings.HasPrefix(filter, "git-crypt"), err
}

// hideWithheldFiles moves the withheld files among changes into withheldDir.
func (t *Tree) hideWithheldFiles(changes []fileChange) error {
	_, paths, err := t.separateWithheldFiles(changes)
	for _, path := range paths {
		if err := t.moveFileOut(path, t.withheldDir()); err != nil {
			return err
		}
	}
	return err
}

// restoreWithheldFiles moves the files in withheldDir back. A file that has taken the path of one
// of them moves to checkOutputDir. After a SIGKILL, another call completes the work.
func (t *Tree) restoreWithheldFiles() error {
	paths, err := listFiles(t.withheldDir())
	if err != nil {
		return err
	}
	for _, path := range paths {
		if pathExists(filepath.Join(t.Dir, path)) {
			if err := t.moveFileOut(path, filepath.Join(t.checkOutputDir(), record.NewID())); err != nil {
				return err
			}
		}
		if err := moveFile(filepath.Join(t.withheldDir(), path), filepath.Join(t.Dir, path), 0o777); err != nil {
			return err
		}
	}
	return os.RemoveAll(t.withheldDir())
}

// listFiles returns everything under dir except directories, relative to dir. dir need not exist.
func listFiles(dir string) (paths []string, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return paths, err
}

// moveFile renames source to destination, whose missing parents it creates with directoryMode.
func moveFile(source, destination string, directoryMode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(destination), directoryMode); err != nil {
		return err
	}
	return os.Rename(source, destination)
}
