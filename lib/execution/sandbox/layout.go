package sandbox

// This file turns a list of mounts into arguments for bwrap.

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An Access says what a sandbox sees at a path, and below it up to the next mount.
type Access int

// The values of Access.
const (
	Visible  Access = iota // the host's files, read-only unless they are inside a Writable directory
	ReadOnly               // the host's files, read-only
	Writable               // the host's files; a missing path is created as a directory
	Hidden                 // an empty directory, an unreadable file, or nothing
	Reserved               // like Hidden, for a file that the host may create later
	Private                // an empty directory, whose files are discarded
	Sealed                 // an empty, read-only directory
	Copied                 // a copy of the host's file, which is discarded
	Synced                 // a copy of the host's JSON file, whose changes are written back even if it is replaced
)

func (a Access) showsHost() bool { return a <= Writable }

// A Mount gives a path an Access. It has no effect if Path is not absolute, or does not exist.
type Mount struct {
	Path   string
	Access Access
	Source string // if not empty, the host's directory that appears at Path, which need not exist
}

// NewMounts returns a mount with access for each of paths.
func NewMounts(access Access, paths ...string) (mounts []Mount) {
	for _, path := range paths {
		mounts = append(mounts, Mount{Path: path, Access: access})
	}
	return mounts
}

// NewMountsIn returns a mount with access for each of names in dir.
func NewMountsIn(dir string, access Access, names ...string) (mounts []Mount) {
	for _, name := range names {
		if dir != "" {
			mounts = append(mounts, Mount{Path: filepath.Join(dir, name), Access: access})
		}
	}
	return mounts
}

// A Layout is the file system of a sandbox.
type Layout struct {
	mounts    map[string]Mount // those that take effect, by their paths without symbolic links
	arguments []string
	copies    []*fileCopy
}

// A symlink is a symbolic link on the host. The directories of its path are not links.
type symlink struct{ path, target string }

// maxSymlinks is the number of links in one path that Linux follows.
const maxSymlinks = 40

// resolvePath returns path without symbolic links, and the links that it has followed. The components
// after a missing one are kept as they are.
func resolvePath(path string) (resolved string, links []symlink) {
	resolved = "/"
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxSymlinks {
			resolved = next
			continue
		}
		links = append(links, symlink{next, target})
		path = target + "/" + path
		if filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, links
}

// ContainsPath reports whether path is dir or is below it, after resolving their symbolic links.
func ContainsPath(dir, path string) bool {
	dir, _ = resolvePath(dir)
	path, _ = resolvePath(path)
	return hasPathPrefix(path, dir)
}

func hasPathPrefix(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// NewLayout returns the layout of mounts. Of two mounts for the same path, the later one applies.
func NewLayout(mounts []Mount) (*Layout, error) {
	selected, links := resolveMounts(mounts)
	l := &Layout{mounts: map[string]Mount{}}
	var finalArguments []string
	for _, path := range slices.Sorted(maps.Keys(selected)) { // a directory precedes its contents
		if err := l.addMount(selected[path]); err != nil {
			return nil, fmt.Errorf("sandbox: %w", err)
		}
		if l.mounts[path].Access == Sealed {
			finalArguments = append(finalArguments, "--remount-ro", path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(links)) {
		if !l.findMount(path).Access.showsHost() {
			l.arguments = append(l.arguments, "--symlink", links[path], path)
		}
	}
	for _, file := range l.copies {
		option := "--ro-bind"
		if file.IsSynced {
			option = "--bind"
		}
		l.arguments = append(l.arguments, option, file.Path, file.Original)
	}
	l.arguments = append(l.arguments, finalArguments...)
	return l, nil
}

// resolveMounts returns mounts by their resolved paths, and the targets of the links that lead to
// them. It omits a mount that would show the target of a link that a sandboxed process could have made.
func resolveMounts(mounts []Mount) (selected map[string]Mount, targets map[string]string) {
	var writableDirs []string
	for _, mount := range mounts {
		if mount.Access == Writable && filepath.IsAbs(mount.Path) {
			dir, _ := resolvePath(mount.Path)
			writableDirs = append(writableDirs, dir)
		}
	}
	isUntrusted := func(link symlink) bool {
		return slices.ContainsFunc(writableDirs, func(dir string) bool { return hasPathPrefix(link.path, dir) })
	}
	selected, targets = map[string]Mount{}, map[string]string{}
	for _, mount := range mounts {
		if !filepath.IsAbs(mount.Path) {
			continue
		}
		if _, err := os.Stat(cmp.Or(mount.Source, mount.Path)); err != nil && mount.Access != Writable && mount.Access != Reserved {
			continue
		}
		var links []symlink
		mount.Path, links = resolvePath(mount.Path)
		isHiding := mount.Access == Hidden || mount.Access == Reserved
		if mount.Path == "/" || !isHiding && slices.ContainsFunc(links, isUntrusted) {
			continue
		}
		selected[mount.Path] = mount
		for _, link := range links {
			if !isHiding {
				targets[link.path] = link.target
			}
		}
	}
	return selected, targets
}

// findMount returns the mount that determines what is at path, which has no symbolic links.
func (l *Layout) findMount(path string) Mount {
	for ; path != "/"; path = filepath.Dir(path) {
		if mount, ok := l.mounts[path]; ok {
			return mount
		}
	}
	return Mount{Path: "/", Access: ReadOnly}
}

// addMount adds the arguments for mount, unless the enclosing mount has the same effect.
func (l *Layout) addMount(mount Mount) error {
	path, source := mount.Path, cmp.Or(mount.Source, mount.Path)
	parent := l.findMount(path)
	isShown := parent.Access.showsHost() && parent.Source == ""
	var args []string
	switch mount.Access {
	case Visible, ReadOnly:
		if mount.Access == Visible && isShown {
			return nil
		}
		args = []string{"--ro-bind", source, path}
	case Writable:
		if _, err := os.Stat(source); err != nil {
			if err := os.MkdirAll(source, 0o700); err != nil {
				return err
			}
		}
		args = []string{"--bind", source, path}
	case Hidden, Reserved:
		if !isShown {
			return nil
		}
		info, err := os.Stat(path)
		if err != nil && createEmptyFile(path) != nil { // then no process of this user can create it
			return nil
		}
		args = []string{"--ro-bind", os.DevNull, path}
		if err == nil && info.IsDir() {
			args = []string{"--tmpfs", path}
		}
	case Private, Sealed:
		args = []string{"--tmpfs", path}
	case Copied, Synced:
		if !isShown {
			original := "/run/convoy-original-" + strconv.Itoa(len(l.copies))
			l.copies = append(l.copies, &fileCopy{Original: original, Path: path, IsSynced: mount.Access == Synced})
		}
		return nil
	}
	if isShown && parent.Access == Writable {
		l.pinDirectories(parent.Path, filepath.Dir(path))
	}
	l.mounts[path] = mount
	l.arguments = append(l.arguments, args...)
	return nil
}

// createEmptyFile does not open an existing file, because closing it would release this process's locks on it.
func createEmptyFile(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if os.IsExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// pinDirectories makes dir and its ancestors below root mount points, which cannot be renamed.
// Renaming one would move the mounts below it away from the paths that they protect.
func (l *Layout) pinDirectories(root, dir string) {
	if dir != root {
		l.pinDirectories(root, filepath.Dir(dir))
		l.mounts[dir] = Mount{Path: dir, Access: Writable}
		l.arguments = append(l.arguments, "--bind", dir, dir)
	}
}
