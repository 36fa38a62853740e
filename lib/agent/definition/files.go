package definition

// This file reads a definition from a directory and writes one to a directory.

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"convoy/lib/exitcode"
)

// The paths that make up a definition. Other files in an agent's directory are ignored.
const (
	InstructionsFile = "instructions.md"
	SettingsFile     = "agent.toml"
	ToolsDir         = "tools/"
	SchedulesDir     = "schedules/"
)

// The size limits of a definition.
const (
	maxFileCount  = 1000
	maxTotalBytes = 16 << 20
)

var errTooLarge = errors.New("a definition may have 1000 files and 16 MiB at most; let a tool call programs that are installed")

// Files is the stored form of a definition: file contents by slash-separated path.
type Files map[string][]byte

//go:embed starter
var starterFS embed.FS

// StarterFiles returns the working definition that "convoy-agent init" writes.
func StarterFiles() Files {
	// Reading an embedded file system cannot fail.
	root, _ := fs.Sub(starterFS, "starter")
	files, _ := readFiles(root)
	return files
}

// Read reads the files of the definition in directory.
func Read(directory string) (Files, error) {
	if _, err := os.Stat(filepath.Join(directory, InstructionsFile)); err != nil {
		return nil, exitcode.Usage.Errorf("%s is not an agent directory: %w", directory, err).Hintf("convoy-agent init DIR writes one")
	}
	files, err := readFiles(os.DirFS(directory))
	if err != nil {
		return nil, exitcode.Usage.Errorf("%s: %w", directory, err)
	}
	return files, nil
}

// readFiles reads the definition's files under root, following symbolic links.
func readFiles(root fs.FS) (Files, error) {
	files := Files{}
	var totalBytes int64
	var visitEntry fs.WalkDirFunc
	visitEntry = func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if !isDefinitionPath(path) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := fs.Stat(root, path)
		switch {
		case err != nil || entry.IsDir():
			return err
		case info.IsDir(): // The entry is a link to a directory. A cycle of links ends with ELOOP.
			return fs.WalkDir(root, path, visitEntry)
		case !info.Mode().IsRegular():
			return errors.New(path + " is not a regular file")
		}
		totalBytes += info.Size()
		if totalBytes > maxTotalBytes || len(files) == maxFileCount {
			return errTooLarge
		}
		files[path], err = fs.ReadFile(root, path)
		return err
	}
	return files, fs.WalkDir(root, ".", visitEntry)
}

// isDefinitionPath reports whether path can be part of a definition. Hidden files are excluded,
// because they often contain secrets.
func isDefinitionPath(path string) bool {
	if path == InstructionsFile || path == SettingsFile {
		return true
	}
	if !fs.ValidPath(path) || strings.Contains(path, "/.") {
		return false
	}
	return strings.HasPrefix(path+"/", ToolsDir) || strings.HasPrefix(path+"/", SchedulesDir)
}

// Write creates the files in directory. If any of them exists, it fails without writing anything.
func (f Files) Write(directory string) error {
	for path := range f {
		target := filepath.Join(directory, path)
		if _, err := os.Lstat(target); err == nil {
			return exitcode.Conflict.Errorf("%s exists", target).Hintf("choose a new directory")
		}
	}
	for path, data := range f {
		mode := fs.FileMode(0o666)
		if strings.HasPrefix(path, ToolsDir) && !strings.HasSuffix(path, ".json") {
			mode = 0o777
		}
		if script := normalizeText(data); strings.HasPrefix(script, "#!") {
			data = []byte(script)
		}
		target := filepath.Join(directory, path)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, data, mode); err != nil {
			return err
		}
	}
	return nil
}

// normalizeText removes a byte order mark and converts CRLF line endings to LF.
func normalizeText(data []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}
