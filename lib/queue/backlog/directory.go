package backlog

// This file reads a directory in which each Markdown file is one task.

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/exitcode"
)

// finishedDirectoryNames are the subdirectories whose tasks are finished, whatever their status.
var finishedDirectoryNames = []string{"completed", "done", "archive", "archived"}

func (b *Backlog) readDirectory(directory string) error {
	root := findBacklogRoot(directory)
	if root == "" {
		b.source = identifySource(directory, b.options.Source)
		err := b.readTaskFiles(directory, ".")
		if err == nil && len(b.tasks) == 0 {
			return exitcode.Usage.Errorf("%s has no Markdown files with tasks", directory)
		}
		return err
	}
	b.source = identifySource(filepath.Join(root, "tasks"), b.options.Source)
	for _, subdirectory := range []string{"tasks", "completed", "archive/tasks"} {
		if isDirectory(filepath.Join(root, subdirectory)) {
			if err := b.readTaskFiles(root, subdirectory); err != nil {
				return err
			}
		}
	}
	return nil
}

// findBacklogRoot returns the directory of Backlog.md if directory is that one, its tasks directory or its project, or else "".
func findBacklogRoot(directory string) string {
	candidates := []string{directory, filepath.Join(directory, "backlog"), filepath.Join(directory, ".backlog")}
	if filepath.Base(resolvePath(directory)) == "tasks" {
		candidates = append(candidates, filepath.Join(directory, ".."))
	}
	for _, root := range candidates {
		config, _ := os.ReadFile(filepath.Join(root, "config.yml")) // the file is optional
		isBacklog := strings.TrimPrefix(filepath.Base(resolvePath(root)), ".") == "backlog" || strings.Contains(string(config), "project_name")
		if isBacklog && isDirectory(filepath.Join(root, "tasks")) {
			return root
		}
	}
	return ""
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readTaskFiles reads the Markdown files below subdirectory of root, except hidden files and READMEs.
func (b *Backlog) readTaskFiles(root, subdirectory string) error {
	// With the final separator, WalkDir follows a symbolic link at its start.
	start := filepath.Join(root, subdirectory) + string(filepath.Separator)
	return filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == start {
			return err
		}
		name := strings.ToLower(entry.Name())
		extension := filepath.Ext(name)
		isHidden := strings.HasPrefix(name, ".")
		if isHidden && entry.IsDir() {
			return fs.SkipDir
		}
		if isHidden || entry.IsDir() || name == "readme.md" || extension != ".md" && extension != ".markdown" {
			return nil
		}
		t := &task{location: location{path, 1}, idKind: idFileName}
		if !entry.Type().IsRegular() { // a link could put any file of the user's into a prompt
			b.warnOnce(path, t.location, "not a regular file, so it is skipped")
			return nil
		}
		relativePath, err := filepath.Rel(root, path)
		if err != nil {
			return err
		}
		t.id = normalizeID(relativePath[:len(relativePath)-len(extension)])
		if topDirectory, _, _ := strings.Cut(strings.ToLower(relativePath), "/"); slices.Contains(finishedDirectoryNames, topDirectory) {
			t.state = stateFinished
			t.isArchived = subdirectory == "archive/tasks"
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return b.readTaskFile(decodeText(path, file), t)
	})
}

// readTaskFile adds t with the front matter and the body of in.
func (b *Backlog) readTaskFile(in io.Reader, t *task) error {
	data, err := io.ReadAll(io.LimitReader(in, maxTaskBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxTaskBytes {
		return t.errorf("the task is longer than %d MiB", maxTaskBytes>>20)
	}
	frontMatter, body := splitFrontMatter(string(data))
	values, err := parseFrontMatter(t.location, frontMatter)
	if err != nil {
		return err
	}
	if values == nil {
		values, body = fields{}, string(data)
	}
	delete(values, "subtasks") // Backlog.md lists the ids of other files there
	firstLine, rest, _ := strings.Cut(strings.TrimSpace(body), "\n")
	if heading, isHeading := strings.CutPrefix(firstLine, "# "); isHeading {
		if title := values.getText(titleNames...); title == "" || title == strings.TrimSpace(heading) {
			values["title"], body = []any{heading}, rest
		}
	}
	values.addValue("text", body)
	if values.formatPrompt() == "" && t.state != stateFinished {
		b.warnOnce(t.file, t.location, "the file has no text, so it is skipped")
		return nil
	}
	return b.addFields(t, values)
}
