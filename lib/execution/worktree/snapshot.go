package worktree

// This file reads the files of commits, for package protect.

import (
	"cmp"
	"slices"
	"strings"
)

// A snapshotReader creates snapshots, and keeps the first error that any of them meets.
type snapshotReader struct {
	git gitClient
	err error
}

func (r *snapshotReader) runCommand(args ...string) string {
	stdout, err := r.git.runCommand(args...)
	r.err = cmp.Or(r.err, err)
	return stdout
}

// A treeEntry is a file of a commit. The zero value is an absent file.
type treeEntry struct{ mode, hash string }

// A snapshot implements protect.Snapshot. It runs git only when it is first read.
type snapshot struct {
	reader   *snapshotReader
	commit   string
	entries  map[string]treeEntry // nil until loadEntries
	paths    []string
	contents map[string][]byte // by hash
}

func (r *snapshotReader) newSnapshot(commit string) *snapshot {
	return &snapshot{reader: r, commit: commit, contents: map[string][]byte{}}
}

func (s *snapshot) loadEntries() map[string]treeEntry {
	if s.entries != nil {
		return s.entries
	}
	s.entries = map[string]treeEntry{}
	for line := range strings.SplitSeq(s.reader.runCommand("ls-tree", "-r", "-z", "--full-tree", s.commit), "\x00") {
		header, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(header); len(fields) == 3 && fields[1] == "blob" {
			s.entries[path] = treeEntry{mode: fields[0], hash: fields[2]}
			s.paths = append(s.paths, path)
		}
	}
	slices.Sort(s.paths)
	return s.entries
}

func (s *snapshot) ListFiles() []string {
	s.loadEntries()
	return s.paths
}

// ReadFile returns the content without its final newline.
func (s *snapshot) ReadFile(path string) []byte {
	hash := s.loadEntries()[path].hash
	if hash != "" && s.contents[hash] == nil {
		s.contents[hash] = append([]byte{}, s.reader.runCommand("cat-file", "blob", hash)...)
	}
	return s.contents[hash]
}
