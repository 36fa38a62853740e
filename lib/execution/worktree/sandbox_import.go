package worktree

// This file imports a sandboxed process's work from its private repository, which is untrusted.
//
// git reads that repository only after its configuration has been replaced and its links removed,
// and every object is hashed again. Of the user's refs, only the thread's branch moves. Each step
// can be repeated after a SIGKILL.

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// worktreeEntries are the patterns of the entries of adminDir that hold HEAD, the index and an unfinished operation.
var worktreeEntries = []string{
	"HEAD", "*_HEAD", "MERGE_*", "AUTO_MERGE", "SQUASH_MSG", "sharedindex.*", "index", "logs", "reftable",
	"rebase-merge", "rebase-apply", "sequencer",
}

// GetKeptRefs returns the refs that were created for the commits and stashes that a sandboxed process left off the branch.
func (t *Tree) GetKeptRefs() []string { return t.keptRefs }

// importRepository imports and removes the private repository, if there is one.
func (t *Tree) importRepository() error {
	if t.ExportedTip == "" {
		return nil
	}
	if err := t.sanitizePrivateRepository(); err != nil {
		return fmt.Errorf("reading the sandbox's repository: %w", err)
	}
	privateGit := gitClient{runner: t.runner, options: []string{"-C", "/", "--git-dir=" + t.privateAdminDir()}}
	newObjects, err := t.importObjects(privateGit)
	if err == nil {
		privateGit.env = []string{"GIT_OBJECT_DIRECTORY=" + t.CommonDir + "/objects"}
		err = t.importRefs(privateGit, newObjects)
	}
	if err != nil {
		return err
	}
	t.ExportedTip = ""
	if err := t.saveState(); err != nil {
		return err
	}
	return os.RemoveAll(t.privateGitDir())
}

// sanitizePrivateRepository removes whatever would make git run a program, or read outside the private repository.
func (t *Tree) sanitizePrivateRepository() error {
	dir, adminDir := t.privateGitDir(), t.privateAdminDir()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Chmod(path, 0o700)
		case !entry.Type().IsRegular() || filepath.Ext(path) == ".lock":
			return os.Remove(path)
		}
		return nil
	})
	if err != nil && pathExists(dir) {
		return err
	}
	err = errors.Join(
		removeEntries(dir, "config*", "info", "commondir", "shallow"),
		removeEntries(dir+"/objects", "info"),
		removeEntries(dir+"/refs", "replace"),
		removeEntries(adminDir, "config*", "commondir"),
		copyEntries(t.CommonDir, dir, "config", "shallow"),
		os.MkdirAll(dir+"/objects", 0o700),
		os.MkdirAll(dir+"/refs", 0o700),
		os.MkdirAll(adminDir, 0o700),
		os.WriteFile(adminDir+"/commondir", []byte("../..\n"), 0o600),
	)
	head, _ := os.ReadFile(adminDir + "/HEAD")
	if !validHead().Match(head) { // git would not recognize the repository
		err = errors.Join(err, removeEntries(adminDir, "HEAD"), copyEntries(t.adminDir(), adminDir, "HEAD"))
	}
	return err
}

var validHead = compileLazily(`^(ref: refs/\S+|[0-9a-f]{40}|[0-9a-f]{64})\n?$`)

// removeEntries removes the entries of dir that match one of patterns.
func removeEntries(dir string, patterns ...string) (err error) {
	for _, name := range listEntries(dir, patterns) {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}

// importObjects copies the private objects to the shared repository, and returns their hashes.
func (t *Tree) importObjects(privateGit gitClient) ([]string, error) {
	if files, err := listFiles(t.privateGitDir() + "/objects"); err != nil || len(files) == 0 {
		return nil, err
	}
	hashes, err := privateGit.runCommand("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
	if err != nil || hashes == "" {
		return nil, err
	}
	// If the first command fails, the second fails on the incomplete pack.
	const script = `git --git-dir="$0" pack-objects -q --stdout --window=0 | git -c core.fsync=added -c core.fsyncMethod=batch --git-dir="$1" unpack-objects -q`
	_, err = t.runner(Command{
		Args:  []string{"/bin/sh", "-c", script, t.privateAdminDir(), t.CommonDir},
		Env:   buildGitEnvironment(),
		Stdin: []byte(hashes + "\n"),
	})
	return strings.Fields(hashes), cmp.Or(err, t.importLargeFiles())
}

// importLargeFiles copies the objects of Git LFS whose content has the hash in their name.
func (t *Tree) importLargeFiles() error {
	sourceDir := t.privateGitDir() + "/lfs/objects"
	paths, err := listFiles(sourceDir)
	for _, path := range paths {
		file, err := os.Open(filepath.Join(sourceDir, path))
		if err != nil {
			return err
		}
		digest := sha256.New()
		_, err = io.Copy(digest, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		hash := fmt.Sprintf("%x", digest.Sum(nil))
		if destination := filepath.Join(t.CommonDir, "lfs/objects", hash[:2], hash[2:4], hash); filepath.Base(path) == hash && !pathExists(destination) {
			temporary := t.adminDir() + "/convoy-lfs-object"
			if err := cmp.Or(copyFile(file.Name(), temporary), moveFile(temporary, destination, 0o777)); err != nil {
				return err
			}
		}
	}
	return err
}

// importRefs gives the shared repository the private one's branch, HEAD, index and unfinished operation.
func (t *Tree) importRefs(privateGit gitClient, newObjects []string) error {
	tip, tipErr := privateGit.resolveCommit(t.branchRef())
	headRef, headErr := privateGit.runQuery("symbolic-ref", "--quiet", "HEAD")
	if err := cmp.Or(tipErr, headErr); err != nil {
		return err
	}
	tip = cmp.Or(tip, t.ExportedTip)
	head := tip
	isOnBranch := headRef == t.branchRef()
	if !isOnBranch {
		commit, err := privateGit.resolveCommit("HEAD")
		if err != nil {
			return err
		}
		head = cmp.Or(commit, tip)
	}
	if len(newObjects) > 0 {
		if _, err := t.worktreeGit().runCommand("rev-list", "--quiet", "--objects", tip, head, "^"+t.ExportedTip, "--"); err != nil {
			return err
		}
		if err := t.keepOtherCommits(privateGit, newObjects, tip, head); err != nil {
			return err
		}
	}
	if tip != t.ExportedTip {
		moved, err := t.importBranch(tip)
		if err != nil {
			return err
		}
		isOnBranch = isOnBranch && moved
	}
	if !isOnBranch { // the next commit descends from head, and returns HEAD to the branch
		if _, err := privateGit.runCommand("update-ref", "--no-deref", "HEAD", head); err != nil {
			return err
		}
	}
	return t.importWorktreeEntries(privateGit)
}

// importBranch moves the branch to tip. It reports false if a user has moved the branch since the export.
func (t *Tree) importBranch(tip string) (bool, error) {
	git := t.repositoryGit()
	current, err := git.resolveCommit(t.branchRef())
	if err != nil || current != t.ExportedTip {
		return current == tip, err
	}
	_, err = git.runCommand("update-ref", "-m", "convoy: commits from the sandbox", t.branchRef(), tip, current)
	return true, err
}

// keepOtherCommits creates a ref for each new commit of a stash or another ref that tip and head do not contain.
func (t *Tree) keepOtherCommits(privateGit gitClient, newObjects []string, tip, head string) error {
	refTips, err := privateGit.runCommand("rev-list", "--no-walk", "--ignore-missing", "--glob=refs/*")
	if err != nil {
		return err
	}
	stashes, err := privateGit.runCommand("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
	if err != nil && !isExitError(err) { // it fails if there is no stash
		return err
	}
	commits := slices.DeleteFunc(strings.Fields(refTips+"\n"+stashes), func(hash string) bool {
		_, isNew := slices.BinarySearch(newObjects, hash)
		return !isNew || hash == tip || hash == head
	})
	if len(commits) == 0 {
		return nil
	}
	git := t.worktreeGit()
	independent, err := git.runCommand(append([]string{"merge-base", "--independent", tip, head}, commits...)...)
	if err != nil {
		return err
	}
	for _, commit := range listDistinct(commits) {
		if strings.Contains(independent, commit) {
			ref := "refs/convoy/sandbox/" + commit[:12]
			t.keptRefs = append(t.keptRefs, ref)
			git.stdin = fmt.Appendf(git.stdin, "update %s %s\n", ref, commit)
		}
	}
	_, err = git.runCommand("update-ref", "--stdin")
	return err
}

// importWorktreeEntries replaces the worktreeEntries of adminDir with the private ones. It keeps
// the index if the private one is unchanged, unreadable, or has a path outside the worktree.
func (t *Tree) importWorktreeEntries(privateGit gitClient) error {
	patterns := worktreeEntries
	oldIndex, _ := os.ReadFile(t.adminDir() + "/index")
	newIndex, _ := os.ReadFile(t.privateAdminDir() + "/index")
	isUsable := len(newIndex) > 0 && !bytes.Equal(oldIndex, newIndex)
	if isUsable {
		paths, err := privateGit.runCommand("ls-files", "-z")
		if err != nil && !isExitError(err) {
			return err
		}
		isUsable = err == nil && !slices.ContainsFunc(splitPaths(paths), func(path string) bool {
			return !fs.ValidPath(strings.ToValidUTF8(path, "?")) || strings.Contains("/"+strings.ToLower(path)+"/", "/.git/")
		})
	}
	if !isUsable {
		patterns = slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return strings.Contains(pattern, "index") })
	}
	// The entries are staged and renamed, so that git never finds the worktree without its HEAD.
	stagingDir := t.adminDir() + "/convoy-import"
	if err := cmp.Or(os.RemoveAll(stagingDir), copyEntries(t.privateAdminDir(), stagingDir, patterns...)); err != nil {
		return err
	}
	var err error
	names := listEntries(stagingDir, patterns)
	for _, name := range listEntries(t.adminDir(), patterns) {
		if name != "HEAD" {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(t.adminDir(), name)))
		}
	}
	for _, name := range names {
		err = cmp.Or(err, os.Rename(filepath.Join(stagingDir, name), filepath.Join(t.adminDir(), name)))
	}
	return cmp.Or(err, os.Remove(stagingDir))
}
