package schedule

// This file reads a schedule from a Markdown file.

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/store"
)

// A File is a schedule in Markdown: YAML front matter, followed by the prompt.
type File struct {
	Name        string `json:"name"` // defaults to the file name without its extension
	Description string `json:"description"`
	Spec
	Prompt string `json:"-"`
}

const (
	maxFileBytes        = 1 << 20
	maxFrontMatterBytes = 64 << 10
)

// ReadFile reads and parses the file at path.
func ReadFile(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, exitcode.Usage.Errorf("%w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, exitcode.Usage.Errorf("%w", err)
	}
	return Parse(path, data)
}

// Parse parses data as a schedule, which must have a valid cron expression and a prompt.
// path provides the default name, and the base directory for a relative cwd or file.
func Parse(path string, data []byte) (*File, error) {
	if len(data) > maxFileBytes {
		return nil, exitcode.Usage.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || slices.Contains(data, 0) {
		return nil, exitcode.Usage.Errorf("%s is not text in UTF-8, or contains a NUL byte", path).Hintf("save it as UTF-8")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	frontMatter, body, found := splitFrontMatter(text)
	if !found {
		return nil, exitcode.Usage.Errorf("%s does not begin with front matter of up to %d KiB", path, maxFrontMatterBytes>>10).
			Hintf("begin it with three lines: ---, then cron: 0 6 * * *, then ---")
	}
	fileName := filepath.Base(path)
	file := &File{
		Name:   strings.TrimSuffix(fileName, filepath.Ext(fileName)),
		Prompt: strings.TrimSpace(body),
	}
	if err := file.decodeFrontMatter(path, frontMatter); err != nil {
		return nil, err
	}
	file.Cwd = resolvePath(filepath.Dir(path), file.Cwd)
	for i, attachment := range file.File {
		file.File[i] = resolvePath(filepath.Dir(path), attachment)
	}
	for _, paths := range [][]string{file.SandboxRead, file.SandboxWrite} {
		for i := range paths {
			paths[i] = resolvePath(filepath.Dir(path), paths[i])
		}
	}
	switch {
	case file.Cron == "":
		return nil, exitcode.Usage.Errorf("%s has no cron in its front matter", path).Hintf("add a line such as cron: 0 6 * * *")
	case file.Prompt == "":
		return nil, exitcode.Usage.Errorf("%s has no prompt", path).Hintf("write it below the front matter")
	}
	_, err = store.ParseCron(file.Cron, cmp.Or(file.Timezone, getPlaceholderTimezone(file.Cron)))
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok {
		return nil, exitcode.Usage.Errorf("%s: %w", path, commandErr.Err).Hintf("%s", commandErr.Hint)
	}
	return file, err
}

// splitFrontMatter separates the front matter of text from its body. The front matter is padded
// with empty lines, so that the line numbers in YAML errors are those of the file.
func splitFrontMatter(text string) (frontMatter, body string, found bool) {
	match := regexp.MustCompile(`\A(\s*)---[ \t]*(\n(?s:.*?))(?m:^(?:---|\.\.\.)[ \t]*$)`).FindStringSubmatch(text)
	if match == nil || len(match[0]) > maxFrontMatterBytes {
		return "", "", false
	}
	padding := strings.Repeat("\n", strings.Count(match[1], "\n"))
	return padding + match[2], text[len(match[0]):], true
}

// resolvePath expands ~ in path, and joins a relative path to baseDirectory. An empty path stays empty.
func resolvePath(baseDirectory, path string) string {
	path = config.ExpandHome(path)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(baseDirectory, path)
}

// getPlaceholderTimezone returns a time zone with which cron can be validated before the real
// one is known. It returns "" if cron names its own zone, as in TZ=ZONE.
func getPlaceholderTimezone(cron string) string {
	if strings.Contains(cron, "=") {
		return ""
	}
	return "UTC"
}
