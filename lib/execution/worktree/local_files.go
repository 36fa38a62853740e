package worktree

// This file gives a new worktree the files of the source checkout that git does not track.

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// includeFileName is the file, in the root of the source checkout, whose patterns select the ignored files to copy.
const includeFileName = ".worktreeinclude"

// copyEncryptionKeys unlocks the worktree if the source is unlocked. git-crypt looks for its keys
// in each checkout's own git directory.
func (t *Tree) copyEncryptionKeys() error {
	for _, gitDir := range []string{t.source.gitDir, t.CommonDir} {
		keyDir := filepath.Join(gitDir, "git-crypt", "keys")
		if !pathExists(keyDir) {
			continue
		}
		destination := filepath.Join(t.adminDir(), "git-crypt")
		if err := os.Mkdir(destination, 0o700); err != nil {
			return err
		}
		return os.CopyFS(filepath.Join(destination, "keys"), os.DirFS(keyDir))
	}
	return nil
}

// copyIncludedFiles copies the ignored files that match includeFileName, and keeps them out of commits.
func (t *Tree) copyIncludedFiles() error {
	patternFile := filepath.Join(t.SourceDir, includeFileName)
	if _, err := os.Stat(patternFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	git := gitClient{runner: t.runner, options: []string{"-C", t.SourceDir}}
	matches, err := git.runCommand("ls-files", "-z", "--others", "--ignored", "--exclude-from="+patternFile)
	if err != nil || matches == "" {
		return err
	}
	// The prefix keeps git from reading a leading colon as pathspec magic.
	git.stdin = []byte("./" + strings.Join(splitPaths(matches), "\x00./") + "\x00")
	ignored, err := git.runQuery("check-ignore", "-z", "--stdin")
	if err != nil {
		return err
	}
	var paths []string
	for _, path := range splitPaths(ignored) {
		path = filepath.Clean(path)
		if !pathExists(filepath.Join(t.Dir, path)) && !t.hasNonDirectoryAncestor(path) {
			paths = append(paths, path)
		}
	}
	if err := t.copyFromSource(paths); err != nil {
		return err
	}
	for _, path := range paths {
		t.markSetupFile(path)
	}
	return nil
}

// hasNonDirectoryAncestor reports whether the branch has a file or a symbolic link where path needs a directory.
func (t *Tree) hasNonDirectoryAncestor(path string) bool {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(t.Dir, dir)); err == nil && !info.IsDir() {
			return true
		}
	}
	return false
}

// copyFromSource copies paths with their modes, and symbolic links as links. It uses the runner,
// because copying can take long enough to need heartbeats.
func (t *Tree) copyFromSource(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	const script = `tar -c -f - -C "$0" --null -T - | tar -x -p -f - -C "$1"`
	stdin := []byte("./" + strings.Join(paths, "\x00./") + "\x00")
	if _, err := t.runner(Command{Args: []string{"/bin/sh", "-c", script, t.SourceDir, t.Dir}, Env: os.Environ(), Stdin: stdin}); err != nil {
		return err
	}
	for _, path := range paths {
		if err := t.repairSymlink(path); err != nil {
			return err
		}
	}
	return nil
}

// repairSymlink makes the copy at path absolute if it is a relative link that leaves the checkout.
// It also fails if the copy is missing, because the status of a shell pipeline is that of its last command.
func (t *Tree) repairSymlink(path string) error {
	link := filepath.Join(t.Dir, path)
	info, err := os.Lstat(link)
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return err
	}
	target, err := os.Readlink(link)
	relativeTarget := filepath.Join(filepath.Dir(path), target)
	if err != nil || filepath.IsAbs(target) || filepath.IsLocal(relativeTarget) {
		return err
	}
	return errors.Join(os.Remove(link), os.Symlink(filepath.Join(t.SourceDir, relativeTarget), link))
}

// markCheckoutChanges keeps the files out of commits that git reports as changed directly after
// the checkout, such as those whose blobs predate a line-ending attribute or a filter.
func (t *Tree) markCheckoutChanges() error {
	changes, err := t.listChanges()
	for _, change := range changes {
		t.markSetupFile(change.path)
	}
	return err
}

// copyFile copies a file with its modification time, which git needs to detect racily clean entries of an index.
func copyFile(source, destination string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.Create(destination)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close(), os.Chtimes(destination, time.Time{}, info.ModTime()))
}
